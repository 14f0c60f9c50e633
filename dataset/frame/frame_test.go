package frame_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/csv"
	"gputrain/dataset/frame"
	"gputrain/matrix"
)

func read(t *testing.T, table *frame.Table) (*dataset.Dataset, error) {
	t.Helper()
	return dataset.ReadAll(t.Context(), dataset.Options{}, func(o dataset.Options) (dataset.Stream, error) { return table.Open(t.Context(), o) })
}

func TestATableIsReadAsItsText(t *testing.T) {
	const text = `size,ripe,colour,picked,kind
1.5,true,red,1969-12-31 23:59:59.25,pear
,false,,2024-03-01 12:00:00,apple
-2,true,green,,pear
`
	want, err := csv.Read(t.Context(), strings.NewReader(text), "text", dataset.Options{})
	require.NoError(t, err)
	got, err := read(t, &frame.Table{Rows: 3, Columns: []frame.Column{
		{Name: "size", Kind: frame.Number, Values: []float64{1.5, math.NaN(), -2}},
		{Name: "ripe", Kind: frame.Boolean, Values: []uint8{1, 0, 1}},
		{Name: "colour", Kind: frame.String, Values: []string{"green", "red"}, Codes: []int32{1, -1, 0}},
		{Name: "picked", Kind: frame.Timestamp, Values: []int64{-750, 1_709_294_400_000, math.MinInt64}, PerSecond: 1000},
	}, Labels: &frame.Column{Name: "kind", Kind: frame.String, Values: []string{"pear", "apple", "pear"}}})
	require.NoError(t, err)
	for j, column := range want.Schema.Columns[:4] {
		require.Equal(t, column.Role, got.Schema.Columns[j].Role)
		require.Equal(t, column.Categories, got.Schema.Columns[j].Categories)
	}
	for row := range 3 {
		require.Equal(t, want.Labels.Text(row), got.Labels.Text(row))
		for column := range 4 {
			require.Equal(t, want.X.At(row, column), got.X.At(row, column))
			require.Equal(t, want.Missing.At(row, column), got.Missing.At(row, column))
		}
	}
}

func TestColumnsWhosePartsDoNotFitAreRefused(t *testing.T) {
	for message, column := range map[string]frame.Column{
		"1 cells for 2 rows": {Kind: frame.Number, Values: []float64{1}},
		"stands for no":      {Kind: frame.String, Values: []string{"a"}, Codes: []int32{0, 1}},
		"need ticks":         {Kind: frame.Duration, Values: []int64{1, 2}},
		"no kind of column":  {Kind: "colour", Values: []int64{1, 2}},
	} {
		_, err := read(t, &frame.Table{Rows: 2, Columns: []frame.Column{column}})
		require.ErrorContains(t, err, message)
	}
}

func TestChunksOfAnArrayShareItsRows(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5, 6}
	x, err := matrix.FromValues(3, 2, values)
	require.NoError(t, err)
	array := frame.Array{X: x, Labels: &frame.Column{Kind: frame.Number, Values: []int32{7, 8, 9}}}
	stream, err := array.Open(t.Context(), dataset.Options{ChunkBytes: 32})
	require.NoError(t, err)
	for k, labels := range [][]float64{{7, 8}, {9}} {
		chunk, err := stream.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, labels, chunk.Labels.Values)
		require.Same(t, &values[4*k], &chunk.X.Doubles()[0])
	}
}
