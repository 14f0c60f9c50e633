package matrix

import (
	"hash/maphash"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// spelledOut returns a matrix's values by row, having checked that Row and At agree.
func spelledOut(t *testing.T, m *Matrix) (rows [][]float64) {
	var scratch []float64
	for i := range m.Rows() {
		row := make([]float64, m.Columns())
		columns, values := m.Row(i, &scratch)
		for k, column := range columns {
			row[column] = values[k]
		}
		for column, value := range row {
			require.Equal(t, value, m.At(i, column))
		}
		rows = append(rows, row)
	}
	return rows
}

func TestEveryStorageGivesTheSameRows(t *testing.T) {
	want := [][]float64{{1, 0, 2}, {0, 0, 0}, {1, 0, 2}}
	wider := tensor.New(tensor.WithShape(3, 4), tensor.WithBacking([]float64{1, 0, 2, 9, 0, 0, 0, 9, 1, 0, 2, 9}))
	for name, m := range map[string]*Matrix{
		"float32": must(FromValues(3, 3, []float32{1, 0, 2, 0, 0, 0, 1, 0, 2})),
		"float64": must(FromValues(3, 3, []float64{1, 0, 2, 0, 0, 0, 1, 0, 2})),
		"view":    must(NewDense(must(wider.Slice(nil, tensor.S(0, 3))).(*tensor.Dense))),
		"sparse":  must(NewSparse(3, CSR{[]int{0, 2, 2, 4}, []int32{0, 2, 0, 2}, []float64{1, 2, 1, 2}})),
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, want, spelledOut(t, m))
			require.Zero(t, m.At(0, 3))
			require.True(t, m.EqualRows(0, 2))
			require.False(t, m.EqualRows(0, 1))
			require.Equal(t, [][]float64{want[1], want[0], want[0]}, spelledOut(t, m.Take([]int32{1, 0, 0})))
			seed := maphash.MakeSeed()
			require.Equal(t, m.HashRow(seed, 0), m.HashRow(seed, 2))
			require.NotEqual(t, m.HashRow(seed, 0), m.HashRow(seed, 1))
			require.Zero(t, m.Take(nil).Rows())
		})
	}
}

func TestBadMatricesAreRefused(t *testing.T) {
	refusal := func(_ *Matrix, err error) error { return err }
	for want, err := range map[string]error{
		"row 1, column 0":   refusal(FromValues(2, 2, []float64{1, 2, math.NaN(), 4})),
		"row 0, column 5":   refusal(NewSparse(6, CSR{[]int{0, 1}, []int32{5}, []float64{math.Inf(1)}})),
		"do not make":       refusal(FromValues(2, 2, []float32{1})),
		"two dimensions":    refusal(NewDense(nil)),
		"float32 or":        refusal(NewDense(tensor.New(tensor.WithShape(1, 2), tensor.WithBacking([]int{1, 2})))),
		"Start must run":    refusal(NewSparse(1, CSR{})),
		"order at row 0":    refusal(NewSparse(1, CSR{[]int{0, 2, 1}, []int32{0}, []float64{1}})),
		"column 1 is out":   refusal(NewSparse(3, CSR{[]int{0, 2}, []int32{1, 1}, []float64{1, 1}})),
		"or not below 1000": refusal(NewSparse(1000, CSR{[]int{0, 1}, []int32{1000}, []float64{1}})),
	} {
		require.ErrorContains(t, err, want)
	}
}
