package linear_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/internal/proptest"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/linear"
)

var kernel = kernels.Kernel{Kind: kernels.Linear}

func solve(ctx context.Context, t require.TestingT, threads int, rows *matrix.Matrix, problems ...*qp.Problem) []*qp.Solution {
	pool := parallel.NewPool(threads)
	solutions, err := qptest.Solve(ctx, func(ctx context.Context, job *qp.Job) error {
		defer func() { require.Zero(t, job.Gram.Entries(), "kernel values were computed") }()
		return linear.Solver(pool)(ctx, job)
	}, cpu.New(pool), rows, problems...)
	require.NoError(t, err)
	return solutions
}

func everyForm(random *rand.Rand, rows *matrix.Matrix, cost float64) (problems []*qp.Problem) {
	for _, form := range qptest.Forms() {
		problems = append(problems, qptest.NewProblem(random, form, rows, kernel, cost))
	}
	return problems
}

func matrixOf(t require.TestingT, columns int, values ...float64) *matrix.Matrix {
	rows, err := matrix.FromValues(len(values)/columns, columns, values)
	require.NoError(t, err)
	return rows
}

// reshaped returns normal rows with each value passed through a function of it and its column.
func reshaped(t require.TestingT, random *rand.Rand, rows, columns int, change func(x float64, column int) float64) *matrix.Matrix {
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = change(random.NormFloat64(), i%columns)
	}
	return matrixOf(t, columns, values...)
}

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		n, columns := rapid.IntRange(2, 120).Draw(r, "rows"), rapid.SampledFrom([]int{1, 5, 40, 150}).Draw(r, "columns")
		var rows *matrix.Matrix
		switch rapid.SampledFrom([]string{"dense", "sparse", "unscaled", "ties"}).Draw(r, "shape") {
		case "dense":
			rows = backendtest.DenseRows(random, n, columns, 3)
		case "sparse":
			rows = backendtest.SparseRows(random, n, 40*columns, columns/4+3)
		case "unscaled":
			rows = reshaped(r, random, n, columns, func(x float64, j int) float64 { return x * math.Pow10(j%5-3) })
		case "ties":
			rows = reshaped(r, random, n, columns, func(x float64, _ int) float64 { return max(0, math.Floor(x)) })
		}
		problems := everyForm(random, rows, rapid.SampledFrom([]float64{0.001, 1, 1000}).Draw(r, "cost"))
		for k, solution := range solve(t.Context(), r, 0, rows, problems...) {
			qptest.RequireOptimal(r, rows, problems[k], solution)
		}
	})
}

// requireSmallDualityGap checks a solution in time linear in the data: at w = Σβx and the reported bias,
// the primal objective must meet the dual.
func requireSmallDualityGap(t *testing.T, rows *matrix.Matrix, p *qp.Problem, s *qp.Solution) {
	require.NoError(t, s.Unfinished)
	qptest.RequireFeasible(t, p, s)
	w := make([]float64, rows.Columns())
	for i := range p.Rows {
		columns, values := rows.Row(i, nil)
		for k, column := range columns {
			w[column] += p.Coefficient(s.Beta, i) * values[k]
		}
	}
	var objective, gap, worst float64
	for v, beta := range s.Beta {
		output := 0.0
		columns, values := rows.Row(v%len(p.Rows), nil)
		for k, column := range columns {
			output += w[column] * values[k]
		}
		r := p.Linear[v] - output - s.Bias[p.GroupOf(v)]
		loss := max(r*(p.Upper[v]-beta), r*(p.Lower[v]-beta))
		objective, gap = objective+beta*(output/2-p.Linear[v]), gap+loss
		if loss > 0 {
			worst = max(worst, math.Abs(r))
		}
	}
	require.Less(t, worst, p.Tolerance)
	require.InEpsilon(t, objective, s.Objective, 1e-6)
	require.Less(t, gap, 1e-3*math.Abs(objective))
}

func TestLargeProblems(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		rows *matrix.Matrix
		cost float64
	}{
		"many rows at large C": {backendtest.DenseRows(random, 30000, 6, 0), 1e4},
		"unscaled":             {reshaped(t, random, 5000, 6, func(x float64, j int) float64 { return (x + 2) * math.Pow10(j-2) }), 1},
		"degenerate":           {reshaped(t, random, 8000, 60, func(x float64, _ int) float64 { return max(0, math.Floor(x-0.7)) }), 100},
		"too wide to factor":   {backendtest.SparseRows(random, 2000, 60000, 16), 10},
	} {
		t.Run(name, func(t *testing.T) {
			for _, form := range []qptest.Form{qptest.Classify, qptest.Regress} {
				problem := qptest.NewProblem(rand.New(rand.NewPCG(3, 4)), form, c.rows, kernel, c.cost)
				solution := solve(t.Context(), t, 3, c.rows, problem)[0]
				requireSmallDualityGap(t, c.rows, problem, solution)
				if form == qptest.Classify {
					require.Equal(t, solution, solve(t.Context(), t, 1, c.rows, problem)[0], "the threads changed the result")
				}
			}
		})
	}
}

func pair(cost float64) *qp.Problem {
	return &qp.Problem{
		Kernel: kernel, Rows: []int32{0, 1}, Tolerance: 1e-6,
		Linear: []float64{1, -1}, Lower: []float64{0, -cost}, Upper: []float64{cost, 0},
	}
}

func TestAnOffsetCostsNoDigits(t *testing.T) {
	solution := solve(t.Context(), t, 0, matrixOf(t, 2, 2, 1.7e9, 1, 1.7e9), pair(100))[0]
	require.NoError(t, solution.Unfinished)
	require.InDeltaSlice(t, []float64{2, -2}, solution.Beta, 1e-5)
	require.InDelta(t, -3, solution.Bias[0], 1e-5)
}

func TestWithNoFreeVariableTheBiasIsTheMidpoint(t *testing.T) {
	for _, x := range []float64{1, 2} {
		solution := solve(t.Context(), t, 0, matrixOf(t, 1, x, 1), pair(0.25))[0]
		require.NoError(t, solution.Unfinished)
		require.Equal(t, []float64{0.25, -0.25}, solution.Beta)
		require.InDelta(t, -0.25*(x-1)*(x+1)/2, solution.Bias[0], 1e-12)
	}
}

func TestBeyondFloat64ItSaysSo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, scale := range []float64{1e10, 1e37} {
		rows := reshaped(t, random, 200, 3, func(x float64, _ int) float64 { return x * scale })
		problem := qptest.NewProblem(random, qptest.Classify, rows, kernel, 1e3)
		solution := solve(t.Context(), t, 0, rows, problem)[0]
		require.ErrorIs(t, solution.Unfinished, linear.ErrPrecision)
		qptest.RequireFeasible(t, problem, solution)
		require.Zero(t, 0*(solution.Objective+solution.Gap+solution.Bias[0]), "the figures are finite")
	}
}

func TestCancellationLeavesFeasibleSolutions(t *testing.T) {
	qptest.CancelFeasibly(t, linear.Solver(parallel.NewPool(1)), kernel)
}

// Rows that use all their columns are read in place. Here one column is full, and so is centred, and each row
// has a near copy, which holds up coordinate descent.
func TestRowsThatAreReadInPlaceStayAsTheyAre(t *testing.T) {
	const rows, columns, length = 600, 900, 12
	random, csr := rand.New(rand.NewPCG(5, 6)), matrix.CSR{Start: []int{0}}
	for range rows / 2 {
		used := random.Perm(columns - 1)[:length]
		slices.Sort(used)
		for range 2 {
			for _, column := range append(used, columns-1) {
				csr.Index, csr.Values = append(csr.Index, int32(column)), append(csr.Values, 1+random.Float64()/100)
			}
			csr.Start = append(csr.Start, len(csr.Index))
		}
	}
	before := slices.Clone(csr.Values)
	x, err := matrix.NewSparse(columns, csr)
	require.NoError(t, err)
	problem := qptest.NewProblem(random, qptest.Classify, x, kernel, 1)
	requireSmallDualityGap(t, x, problem, solve(t.Context(), t, 2, x, problem)[0])
	require.Equal(t, before, x.Sparse().Values)
}
