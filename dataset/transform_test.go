package dataset_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"gputrain/dataset"
	"gputrain/dataset/internal/datatest"
	"gputrain/internal/buffer"
	"gputrain/internal/proptest"
	"gputrain/matrix"
)

func fromRows(t testing.TB, sparse bool, rows [][]float64) *dataset.Dataset {
	d, err := dataset.FromRows(rows, nil)
	require.NoError(t, err)
	if sparse {
		c := matrix.CSR{Start: []int{0}}
		for _, row := range rows {
			for j, v := range row {
				if v != 0 {
					c.Index, c.Values = append(c.Index, int32(j)), append(c.Values, v)
				}
			}
			c.Start = append(c.Start, len(c.Index))
		}
		d.X, err = matrix.NewSparse(len(rows[0]), c)
		require.NoError(t, err)
	}
	return d
}

// fit returns a Transform that has been saved and loaded.
func fit(t testing.TB, d *dataset.Dataset, scale dataset.Scale) *dataset.Transform {
	fitted, err := dataset.Fit(t.Context(), d, scale, 0)
	require.NoError(t, err)
	text, err := json.Marshal(fitted)
	require.NoError(t, err)
	var loaded dataset.Transform
	require.NoError(t, json.Unmarshal(text, &loaded))
	require.Equal(t, fitted.Scaling(), loaded.Scaling())
	return &loaded
}

func apply(t testing.TB, transform *dataset.Transform, d *dataset.Dataset) *matrix.Matrix {
	x, _, err := transform.Apply(t.Context(), d, 0)
	require.NoError(t, err)
	return x
}

// scaledColumn applies a rule as its documentation states it.
func scaledColumn(scale dataset.Scale, column []float64) []float64 {
	centre, spread := stat.PopMeanStdDev(column, nil)
	low, high := slices.Min(column), slices.Max(column)
	nonZeros := len(slices.DeleteFunc(slices.Clone(column), func(v float64) bool { return v == 0 }))
	switch {
	case low == high:
		return make([]float64, len(column))
	case scale == dataset.ScaleMinMax:
		centre, spread = low, high-low
	case scale == dataset.ScaleAuto && 2*nonZeros < len(column):
		centre, spread = 0, max(-low, high)
	}
	scaled := make([]float64, len(column))
	for i, v := range column {
		scaled[i] = (v - centre) / spread
	}
	return scaled
}

func columnOf(rows [][]float64, j int) (column []float64) {
	for _, row := range rows {
		column = append(column, row[j])
	}
	return column
}

func randomRows(random *rand.Rand, count, columns int) [][]float64 {
	rows := make([][]float64, count)
	for i := range rows {
		rows[i] = make([]float64, columns)
	}
	for j := range columns {
		share, offset := []float64{0, 0.2, 0.7, 1}[random.IntN(4)], []float64{0, 5, -1e6}[random.IntN(3)]
		for _, row := range rows {
			if random.Float64() < share {
				row[j] = offset + 10*random.NormFloat64()
			}
		}
	}
	rows[0][0] = 3 // outside [-1, 1]
	return rows
}

func TestScalingFollowsItsRule(t *testing.T) {
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		scale := rapid.SampledFrom([]dataset.Scale{dataset.ScaleAuto, dataset.ScaleStandard, dataset.ScaleMinMax}).Draw(r, "scale")
		rows := randomRows(random, 4+random.IntN(40), 1+random.IntN(8))
		d := fromRows(t, rapid.Bool().Draw(r, "sparse"), rows)

		fitter, all := dataset.NewFitter(dataset.Rule{Scale: scale}, 0), buffer.Sequence(len(rows))
		for chunk := range slices.Chunk(all, 1+random.IntN(len(rows))) {
			require.NoError(r, fitter.Add(t.Context(), d.Take(chunk)))
		}
		streamed, err := fitter.Transform()
		require.NoError(r, err)

		for _, transform := range []*dataset.Transform{fit(t, d, scale), streamed} {
			got := datatest.Cells(apply(t, transform, d))
			for j := range rows[0] {
				isClipped := func(c dataset.Clip) bool { return int(c.Column) == j }
				if scale != dataset.ScaleAuto || !slices.ContainsFunc(transform.Scaling().Clips, isClipped) {
					require.InDeltaSlice(r, scaledColumn(scale, columnOf(rows, j)), columnOf(got, j), 1e-9)
				}
			}
			_, values, err := transform.Row(nil, rows[1], &dataset.RowBuffer{})
			require.NoError(r, err)
			require.Equal(r, got[1], values)
		}

		want := 0.0
		for j := range rows[0] {
			want += stat.PopVariance(columnOf(rows, j), nil)
		}
		total, err := dataset.TotalVariance(t.Context(), d.X, 0)
		require.NoError(r, err)
		require.InEpsilon(r, want, total, 1e-9)
	})
}

func TestThreadsDoNotChangeTheScaling(t *testing.T) {
	d := fromRows(t, false, randomRows(rand.New(rand.NewPCG(1, 2)), 20_000, 30))
	one, err := dataset.Fit(t.Context(), d, dataset.ScaleStandard, 1)
	require.NoError(t, err)
	many, err := dataset.Fit(t.Context(), d, dataset.ScaleStandard, 7)
	require.NoError(t, err)
	require.Equal(t, one.Scaling(), many.Scaling())
}

func TestAnIdentityMakesNoCopy(t *testing.T) {
	small, large := fromRows(t, false, [][]float64{{-1, 0.9}, {1, 0.2}}), fromRows(t, true, [][]float64{{7}, {9}})
	require.Same(t, small.X, apply(t, fit(t, small, dataset.ScaleAuto), small))
	require.Same(t, large.X, apply(t, fit(t, large, dataset.ScaleNone), large))
	require.Same(t, large.X, apply(t, dataset.Identity(), large))
}

func TestExtremeMagnitudesAreScaled(t *testing.T) {
	for _, pair := range [][2]float64{{1.7e9, 1.7e9 + 2}, {1e200, 3e200}, {1e-200, 3e-200}, {-1e308, 1e308}} {
		d := fromRows(t, false, [][]float64{{pair[0]}, {pair[1]}})
		got := datatest.Cells(apply(t, fit(t, d, dataset.ScaleStandard), d))
		require.InDeltaSlice(t, []float64{-1, 1}, columnOf(got, 0), 1e-12)
	}
}

func TestLaterRowsMayBeWiderOrNarrower(t *testing.T) {
	transform := fit(t, fromRows(t, false, [][]float64{{1, 0, 10}, {3, 0, 30}}), dataset.ScaleAuto)
	for _, sparse := range []bool{false, true} {
		require.Equal(t, [][]float64{{0, 0, -2, 0}}, datatest.Cells(apply(t, transform, fromRows(t, sparse, [][]float64{{2, 7, 0, 9}}))))
		require.Equal(t, [][]float64{{1, 0, -2}}, datatest.Cells(apply(t, transform, fromRows(t, sparse, [][]float64{{3}}))))
	}
}

func TestWideDataStaysSparse(t *testing.T) {
	rows := make([][]float64, 600)
	for i := range rows {
		rows[i] = make([]float64, len(rows))
		rows[i][i] = -5
	}
	d := fromRows(t, true, rows)
	for _, scale := range []dataset.Scale{dataset.ScaleAuto, dataset.ScaleStandard, dataset.ScaleMinMax} {
		require.Equal(t, len(rows), apply(t, fit(t, d, scale), d).Stored())
	}
}

func TestWildCellsAreClippedInEveryWayOfFitting(t *testing.T) {
	var cells [][]any
	for i := range 200 {
		cells = append(cells, []any{fmt.Sprint("c", i/50), 1990 + i%21})
	}
	cells[3][1], cells[77][1], cells[150][1], cells[151][1] = 99999, 0, nil, nil
	d, all := table(t, []string{"kind", "year"}, cells...), buffer.Sequence(len(cells))
	whole, err := dataset.Fit(t.Context(), d, dataset.ScaleAuto, 0)
	require.NoError(t, err)
	fitter := dataset.NewFitter(dataset.Rule{}, 0)
	for chunk := range slices.Chunk(all, 7) {
		require.NoError(t, fitter.Add(t.Context(), d.Take(chunk)))
	}
	streamed, err := fitter.Transform()
	require.NoError(t, err)
	fold, err := whole.Refit(t.Context(), d.Take(all[100:]), 0) // It has no wild cell, and fewer categories.
	require.NoError(t, err)
	tame := fit(t, d.Take(all[100:]), dataset.ScaleAuto)
	require.Empty(t, tame.Scaling().Clips)
	require.Equal(t, tame.Scaling().Centre, fold.Scaling().Centre)
	extended, err := fitter.Extend(tame)
	require.NoError(t, err)

	for _, transform := range []*dataset.Transform{fit(t, d, dataset.ScaleAuto), streamed, fold, extended} {
		require.Contains(t, transform.Describe(), "wild cells, clipped: year (2 cells such as 99999, to the range from 1990 to 2010)")
		centre, spread := transform.Scaling().Centre[0], transform.Scaling().Spread[0]
		require.InDelta(t, 2000, centre, 1)
		require.InDelta(t, 6, spread, 0.5)
		x := datatest.Cells(apply(t, transform, d))
		require.InDelta(t, 1990, centre+spread*x[77][len(x[77])-1], 1e-9)
		for year, want := range map[float64]float64{99999: 2010, -5: 1990, 2030: 2030} {
			_, values, err := transform.Row(nil, []float64{math.NaN(), year}, &dataset.RowBuffer{})
			require.NoError(t, err)
			require.InDelta(t, want, centre+spread*values[0], 1e-9)
		}
	}
}

func TestTextKeepsItsCommonUnit(t *testing.T) {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([][]float64, 300)
	for i := range rows {
		rows[i] = make([]float64, 600)
		rows[i][0] = 0.05 * random.Float64() // a word that every row has
		for range 20 {
			rows[i][1+random.IntN(599)] = 0.3 * random.Float64()
		}
	}
	require.False(t, fit(t, fromRows(t, true, rows), dataset.ScaleAuto).Rescales())
	rows[5][7] = 99999
	require.Equal(t, []int32{7}, fit(t, fromRows(t, true, rows), dataset.ScaleAuto).Scaling().Columns)
}

func TestOnlyRoundingCountsAsConstant(t *testing.T) {
	d := fromRows(t, false, [][]float64{
		{0.3, 0.3, 1.7e9, 1e-30, 1000.0000123},
		{math.Nextafter(0.3, 1), float64(float32(0.3)), 1.7e9 + 1, 2e-30, 1000.0000246},
	})
	require.Equal(t, []int32{0, 1}, fit(t, d, dataset.ScaleAuto).Scaling().Dropped)
}

// table returns a Dataset of numbers (as int), categories and missing cells (nil).
func table(t *testing.T, names []string, rows ...[]any) *dataset.Dataset {
	schema := &dataset.Schema{Named: true}
	for _, name := range names {
		schema.Columns = append(schema.Columns, dataset.Column{Name: name, Role: dataset.Numeric})
	}
	var cells, missing [][]float64
	for i, row := range rows {
		cells, missing = append(cells, make([]float64, len(row))), append(missing, make([]float64, len(row)))
		for j, cell := range row {
			switch column := &schema.Columns[j]; cell := cell.(type) {
			case int:
				cells[i][j] = float64(cell)
			case string:
				if !slices.Contains(column.Categories, cell) {
					column.Role, column.Categories = dataset.Categorical, append(column.Categories, cell)
				}
				cells[i][j] = float64(slices.Index(column.Categories, cell))
			default:
				missing[i][j] = 1
			}
		}
	}
	d := fromRows(t, false, cells)
	d.Schema, d.Missing = schema, fromRows(t, true, missing).X
	return d
}

func training(t *testing.T) *dataset.Dataset {
	return table(t, []string{"colour", "size"}, []any{"red", 10}, []any{"blue", nil}, []any{nil, 30}, []any{"red", 20})
}

func TestATableIsEncodedAndFilled(t *testing.T) {
	d := training(t)
	transform := fit(t, d, dataset.ScaleMinMax)
	require.Equal(t, [][]float64{{0, 1, 0}, {1, 0, 0.5}, {0, 0, 1}, {0, 1, 0.5}}, datatest.Cells(apply(t, transform, d)))
	require.Equal(t, []string{"colour=blue", "colour=red", "size"}, []string{transform.Name(0), transform.Name(1), transform.Name(2)})
	require.True(t, transform.Encodes())
	require.Equal(t, []string{
		"encoded, a column for each category: colour (2)",
		"filled: colour (1 cell with no category), size (1 cell with the mean, 20)",
		"scaled: 1 column mapped onto [0, 1]",
	}, transform.Describe())
}

func TestSpellingsOfAWordAreOneCategory(t *testing.T) {
	d := table(t, []string{"colour", "gene"}, []any{"red", "Aa"}, []any{"Red.", "AA"}, []any{"red", "aa"})
	transform := fit(t, d, dataset.ScaleNone)
	require.Equal(t, [][]float64{{1, 0, 1, 0}, {1, 1, 0, 0}, {1, 0, 0, 1}}, datatest.Cells(apply(t, transform, d)))
	require.Contains(t, transform.Describe(), `categories read alike: "Red." as "red"`)
	require.Zero(t, transform.Category(0, "RED"))
}

func TestAFoldLearnsNothingFromOtherRows(t *testing.T) {
	d := training(t)
	transform := fit(t, d.Take([]int32{0, 3}), dataset.ScaleNone)
	x, unseen, err := transform.Apply(t.Context(), d.Take([]int32{1}), 0)
	require.NoError(t, err)
	require.Equal(t, [][]float64{{0, 15}}, datatest.Cells(x))
	require.Equal(t, dataset.Unseen{"colour": {Cells: 1, Examples: []string{"blue"}}}, unseen)
}

func TestColumnsAreMatchedByName(t *testing.T) {
	transform := fit(t, training(t), dataset.ScaleNone)
	later := table(t, []string{"extra", "Size", "colour"}, []any{1, 5, "green"}, []any{2, 6, "red"})
	x, unseen, err := transform.Apply(t.Context(), later, 0)
	require.NoError(t, err)
	require.Equal(t, [][]float64{{0, 0, 5}, {0, 1, 6}}, datatest.Cells(x))
	var total dataset.Unseen
	total.Add(unseen)
	total.Add(unseen)
	require.Equal(t, []string{`colour: 2 rows with a category that training never had ("green"), treated as missing`}, total.Notices())

	_, _, err = transform.Apply(t.Context(), table(t, []string{"colour", "weight"}, []any{"red", 1}), 0)
	require.ErrorContains(t, err, `"size"`)
	numbered := fromRows(t, false, [][]float64{{0, 1}})
	numbered.Format = dataset.FormatLIBSVM
	_, _, err = transform.Apply(t.Context(), numbered, 0)
	require.ErrorContains(t, err, "trained on a table")
}

func TestOneRowAllocatesNothing(t *testing.T) {
	transform := fit(t, training(t), dataset.ScaleMinMax)
	row := []float64{transform.Category(0, "red"), math.NaN()}
	var buffer dataset.RowBuffer
	columns, values, err := transform.Row(nil, row, &buffer)
	require.NoError(t, err)
	require.Equal(t, []int32{1, 2}, columns)
	require.Equal(t, []float64{1, 0.5}, values)
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _, _ = transform.Row(nil, row, &buffer) }))

	_, _, err = transform.Row(nil, row[:1], &buffer)
	require.ErrorContains(t, err, "the model has 2 features")
	_, _, err = dataset.Identity().Row(nil, row, &buffer)
	require.ErrorContains(t, err, "not a finite number")
	_, _, err = dataset.Identity().Row([]int32{3, 2}, []float64{1, 1}, &buffer)
	require.ErrorContains(t, err, "out of order")
}

// Saved models hold this form, so it must keep its meaning.
const savedTransform = `{"scale":"auto","width":2,"schema":{"columns":[{"name":"c","role":"categorical","categories":["a","b"]},` +
	`{"name":"y","role":"label"},{"name":"x","role":"numeric"}],"named":true},"fill":[0,4],"filled":[0,1],` +
	`"scaling":{"columns":[2],"centre":[3],"spread":[2]}}`

func TestTheSavedFormKeepsItsMeaning(t *testing.T) {
	var transform dataset.Transform
	require.NoError(t, json.Unmarshal([]byte(savedTransform), &transform))
	require.Equal(t, [][]float64{{0, 1, 0.5}}, datatest.Cells(apply(t, &transform, table(t, []string{"x", "c"}, []any{nil, "b"}))))
}

func FuzzLoadTransform(f *testing.F) {
	f.Add(savedTransform)
	f.Add(`{"filled":[1]}`)
	f.Add(`{"scaling":{"columns":[2000000000],"centre":[1],"spread":[2]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		d := table(t, []string{"x", "c"}, []any{nil, "b"})
		allocated := datatest.Allocated(func() {
			var transform dataset.Transform
			if json.Unmarshal([]byte(text), &transform) == nil {
				transform.Describe()
				_, _, _ = transform.Row(nil, []float64{1, 2}, &dataset.RowBuffer{})
				_, _, _ = transform.Apply(t.Context(), d, 1)
			}
		})
		require.Less(t, allocated, 1<<20+2000*len(text))
	})
}

func BenchmarkFitAndApply(b *testing.B) {
	rows := randomRows(rand.New(rand.NewPCG(1, 2)), 20_000, 100)
	for _, sparse := range []bool{false, true} {
		d := fromRows(b, sparse, rows)
		b.Run(fmt.Sprint("sparse=", sparse), func(b *testing.B) {
			b.SetBytes(int64(8 * d.X.Stored()))
			for b.Loop() {
				apply(b, fit(b, d, dataset.ScaleAuto), d)
			}
		})
	}
}

func ExampleFit() {
	ctx := context.Background()
	d, err := dataset.FromRows([][]float64{{150, 1}, {170, 3}}, dataset.Words([]string{"short", "tall"}))
	if err != nil {
		panic(err)
	}
	transform, err := dataset.Fit(ctx, d, dataset.ScaleAuto, 0)
	if err != nil {
		panic(err)
	}
	_, values, err := transform.Row(nil, []float64{180, 2}, &dataset.RowBuffer{})
	fmt.Println(values, err, transform.Describe())
	// Output: [2 0] <nil> [scaled: 2 columns standardised]
}
