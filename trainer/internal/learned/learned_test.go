package learned

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/internal/proptest"
)

// randomExamples returns rows in which about a share of the values are not zero.
func randomExamples(random *rand.Rand, rows, columns, outputs int, share float64) *examples {
	e := &examples{columns: columns}
	e.x.Start = []int{0}
	for range rows {
		for column := range int32(columns) {
			if random.Float64() < share {
				e.x.Index, e.x.Values = append(e.x.Index, column), append(e.x.Values, random.NormFloat64()/3)
			}
		}
		targets := make([]float64, outputs)
		for output := range targets {
			targets[output] = random.NormFloat64()
		}
		e.x.Start = append(e.x.Start, len(e.x.Index))
		e.targets, e.weights = append(e.targets, targets), append(e.weights, 0.2+2*random.Float64())
	}
	return e
}

func (e *examples) denseRow(row int) []float64 {
	dense := make([]float64, e.columns)
	columns, values := e.x.Row(row)
	for k, column := range columns {
		dense[column] = values[k]
	}
	return dense
}

// exactRidge is the fit to one output, in float64 and with no graph.
func exactRidge(t require.TestingT, e *examples, output int) func(x []float64) float64 {
	kernel := func(x []float64, row int) float64 {
		return math.Exp(-math.Hypot(floats.Distance(x, e.denseRow(row), 2), math.Sqrt(smoothing)))
	}
	n, mean := e.rows(), 0.0
	for i, weight := range e.weights {
		mean += weight * e.targets[i][output] / floats.Sum(e.weights)
	}
	system, centred := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil)
	for i := range n {
		for j := range n {
			system.Set(i, j, kernel(e.denseRow(i), j))
		}
		system.Set(i, i, system.At(i, i)+penalty/e.weights[i])
		centred.SetVec(i, e.targets[i][output]-mean)
	}
	var coefficients mat.VecDense
	require.NoError(t, coefficients.SolveVec(system, centred))
	return func(x []float64) float64 {
		value := mean
		for i := range n {
			value += coefficients.AtVec(i) * kernel(x, i)
		}
		return value
	}
}

func TestErrorsAndSlopesAreThoseOfAnExactFit(t *testing.T) {
	pool := parallel.NewPool(2)
	proptest.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		rows, columns := rapid.IntRange(5, 30).Draw(t, "rows"), rapid.IntRange(1, 12).Draw(t, "columns")
		outputs, share := rapid.IntRange(1, 3).Draw(t, "outputs"), rapid.SampledFrom([]float64{0.2, 1}).Draw(t, "share")
		fitted, queries := randomExamples(random, rows, columns, outputs, share), randomExamples(random, 5, columns, outputs, share)

		r, err := newRidge(pool, cpu.New(pool), rows)
		require.NoError(t, err)
		f, squaredErrors, err := r.fit(t.Context(), fitted, queries)
		require.NoError(t, err)
		squares, err := r.meanSquaredSlopes(t.Context(), f, queries)
		require.NoError(t, err)

		wantErrors, wantSquares := make([]float64, queries.rows()), make([]float64, columns)
		for output := range outputs {
			exact := exactRidge(t, fitted, output)
			for row, weight := range queries.weights {
				x := queries.denseRow(row)
				wantErrors[row] += math.Pow(exact(x)-queries.targets[row][output], 2)
				for column := range columns {
					const step = 1e-6
					below, above := slices.Clone(x), slices.Clone(x)
					below[column], above[column] = x[column]-step, x[column]+step
					slope := (exact(above) - exact(below)) / (2 * step)
					wantSquares[column] += weight * slope * slope / floats.Sum(queries.weights)
				}
			}
		}
		require.InDeltaSlice(t, wantErrors, squaredErrors, 1e-3*floats.Max(wantErrors))
		require.InDeltaSlice(t, wantSquares, squares, 2e-3*floats.Max(wantSquares)+1e-9)
	})
}

func TestDrawnRowsStandForAllRows(t *testing.T) {
	// A tenth of the rows are 9 times as important as the others, so they have half of the total.
	importances := slices.Repeat([]float64{9, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 2000)
	for _, count := range []int{2000, 10_000, 30_000} {
		rows, weights := drawRows(importances, count, rand.New(rand.NewPCG(1, 0)))
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(rows))), min(count, len(importances)))
		heavy := 0.0
		for i, row := range rows {
			if row%10 == 0 {
				heavy += weights[i]
			}
		}
		require.InDelta(t, 0.5, heavy/floats.Sum(weights), 0.03)
	}
}
