package smo_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/solver/smo"
)

func device() backend.Device { return cpu.New(parallel.NewPool(0)) }

func solveOne(t *testing.T, rows *matrix.Matrix, problem *qp.Problem) *qp.Solution {
	solutions, err := qptest.Solve(t.Context(), smo.Solve, device(), rows, problem)
	require.NoError(t, err)
	return solutions[0]
}

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	qptest.RandomProblems(t, smo.Solve, qptest.RequireOptimal, qptest.Forms()...)
}

func TestLargeProblemsAreSampledAndShrunk(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	rows := backendtest.DenseRows(random, 5000, 3, 0)
	for _, form := range []qptest.Form{qptest.Classify, qptest.Regress, qptest.NuClassify} {
		problem := qptest.NewProblem(random, form, rows, qptest.RBF(2), 3)
		qptest.RequireOptimal(t, rows, problem, solveOne(t, rows, problem))
	}
}

func TestPassesSharedAmongThreadsGiveOneAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rows := backendtest.DenseRows(random, 20_000, 2, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(1), 1)
	for v := range problem.Linear { // A clean boundary keeps the support vectors few.
		y := math.Copysign(1, rows.At(int(problem.Rows[v]), 0))
		problem.Linear[v], problem.Lower[v], problem.Upper[v] = y, min(0, y), max(0, y)
	}
	solveOn := func(threads int) *qp.Solution {
		solver := func(ctx context.Context, job *qp.Job) error {
			job.Pool = parallel.NewPool(threads)
			return smo.Solve(ctx, job)
		}
		solutions, err := qptest.Solve(t.Context(), solver, device(), rows, problem)
		require.NoError(t, err)
		return solutions[0]
	}
	alone := solveOn(1)
	qptest.RequireOptimal(t, rows, problem, alone)
	require.Equal(t, alone, solveOn(5))
}

func TestAWideProblemOfManySupportVectorsIsOneBlock(t *testing.T) {
	const n = 2100
	random := rand.New(rand.NewPCG(5, 6))
	rows := backendtest.DenseRows(random, n, 300, 0)
	problem := qptest.NewProblem(random, qptest.Regress, rows, qptest.RBF(0.003), 1)
	solution, entries := solveCounting(t, rows, problem)
	qptest.RequireOptimal(t, rows, problem, solution)
	require.Less(t, entries, 0.6*n*n)
}

func TestOneBlockMayExceedTheWorkingSet(t *testing.T) {
	const n = 2100
	random := rand.New(rand.NewPCG(5, 6))
	rows := backendtest.DenseRows(random, n, 140, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.01), 4)
	solver := func(ctx context.Context, job *qp.Job) error {
		job.Gram = smallWorkingSet{job.Gram}
		err := smo.Solve(ctx, job)
		require.Less(t, float64(job.Gram.Entries()), 0.6*n*n)
		return err
	}
	solutions, err := qptest.Solve(t.Context(), solver, cpu.New(parallel.NewPool(1)), rows, problem)
	require.NoError(t, err)
	qptest.RequireOptimal(t, rows, problem, solutions[0])
}

func TestStagesFinishALargeBlockThatIsIllConditioned(t *testing.T) {
	const n, rank = 2100, 7
	random := rand.New(rand.NewPCG(5, 6))
	independent := backendtest.DenseRows(random, n, 140, 0)
	rows := changed(t, independent, func(row, column int, _ float64) float64 { return independent.At(row, column%rank) })
	problem := qptest.NewProblem(random, qptest.Regress, rows, qptest.RBF(0.005), 100)
	var sizes []int // of the blocks in float32: a finish in float64 uses stages in any case
	watched := &qptest.Device{
		Plan: backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 1024, Rows: n, WholeRows: n},
		Watch: func(round qptest.Round) {
			if round.Precision == backend.Single {
				sizes = append(sizes, len(round.Working))
			}
		},
	}
	solutions, err := qptest.Solve(t.Context(), smo.Solve, watched, rows, problem)
	require.NoError(t, err)
	qptest.RequireOptimal(t, rows, problem, solutions[0])
	require.Contains(t, sizes, n)
	require.Less(t, sizes[len(sizes)-1], n)
}

type smallWorkingSet struct{ backend.Gram }

func (g smallWorkingSet) Plan(problems, rows int) backend.Plan {
	plan := g.Gram.Plan(problems, rows)
	plan.WorkingSet = 1024
	return plan
}

// solveCounting solves on one thread, and also returns the number of kernel values computed.
func solveCounting(t *testing.T, rows *matrix.Matrix, problem *qp.Problem) (solution *qp.Solution, entries float64) {
	counting := func(ctx context.Context, job *qp.Job) error {
		defer func() { entries = float64(job.Gram.Entries()) }()
		return smo.Solve(ctx, job)
	}
	solutions, err := qptest.Solve(t.Context(), counting, cpu.New(parallel.NewPool(1)), rows, problem)
	require.NoError(t, err)
	return solutions[0], entries
}

func TestACrowdOfFreeRowsIsSolvedByNeighbourhoods(t *testing.T) {
	const n = 3500
	random := rand.New(rand.NewPCG(25, 26))
	rows := backendtest.DenseRows(random, n, 8, 0)
	problem := qptest.NewProblem(random, qptest.Regress, rows, qptest.RBF(0.2), 30)
	solution, entries := solveCounting(t, rows, problem)
	qptest.RequireOptimal(t, rows, problem, solution)
	require.Less(t, entries, 12.0*n*n, "violators from all over take 16 n² values")
}

func TestFloat64SparesTheRowsFarFromTheMargin(t *testing.T) {
	const n = 6000
	random := rand.New(rand.NewPCG(27, 28))
	rows := backendtest.DenseRows(random, n, 2, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.5), 1)
	for v := range problem.Linear {
		y := math.Copysign(1, rows.At(int(problem.Rows[v]), 0))
		problem.Linear[v], problem.Lower[v], problem.Upper[v] = y, min(0, 1e3*y), max(0, 1e3*y)
	}
	problem.Tolerance = 1e-6
	solution := solveOne(t, rows, problem)
	require.Equal(t, backend.Double, solution.Precision)
	require.Nil(t, solution.Outputs, "some outputs are never recomputed")
	qptest.RequireOptimal(t, rows, problem, solution)
}

func TestAStartThatLooksSolvedOnlyInFloat32IsFinished(t *testing.T) {
	finished := 0
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 28))
		rows := backendtest.DenseRows(random, 400, 2, 0)
		problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.5), 1)
		for v := range problem.Linear {
			y := math.Copysign(1, rows.At(int(problem.Rows[v]), 0))
			problem.Linear[v], problem.Lower[v], problem.Upper[v] = y, min(0, 1e3*y), max(0, 1e3*y)
		}
		problem.Tolerance = 3e-4
		first := solveOne(t, rows, problem)
		problem.Start = first.Beta
		for share := 0.7; share < 1; share += 0.02 {
			problem.Tolerance = share * first.Gap
			solution := solveOne(t, rows, problem)
			qptest.RequireOptimal(t, rows, problem, solution)
			if solution.Precision == backend.Double && solution.Steps > 0 {
				finished++
			}
		}
	}
	require.Positive(t, finished)
}

func TestPrecisionFollowsTheProblem(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	rows := backendtest.DenseRows(random, 200, 13, 0)
	for name, c := range map[string]struct {
		kernel          kernels.Kernel
		cost, tolerance float64
		want            backend.Precision
	}{
		"usual":           {qptest.RBF(0.1), 1, 1e-3, backend.Single},
		"large C":         {qptest.RBF(0.0005), 1e5, 1e-3, backend.Double},
		"tight tolerance": {qptest.RBF(0.1), 1, 1e-9, backend.Double},
		"beyond float32":  {kernels.Kernel{Kind: kernels.Polynomial, Gamma: 10, Degree: 20}, 1, 1e-3, backend.Double},
	} {
		t.Run(name, func(t *testing.T) {
			problem := qptest.NewProblem(rand.New(rand.NewPCG(9, 10)), qptest.Classify, rows, c.kernel, c.cost)
			problem.Tolerance = c.tolerance
			solution := solveOne(t, rows, problem)
			require.Equal(t, c.want, solution.Precision)
			qptest.RequireOptimal(t, rows, problem, solution)
		})
	}
}

func TestAnObjectiveInDoubtIsCorrectedWithoutSolvingAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	rows := backendtest.DenseRows(random, 200, 13, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.0005), 1e4)
	problem.Tolerance = 0.2 // The gradient can bear float32's errors, though they put the objective off.
	solution := solveOne(t, rows, problem)
	require.Equal(t, backend.Single, solution.Precision)
	qptest.RequireOptimal(t, rows, problem, solution)

	objective := -floats.Dot(problem.Linear, solution.Beta)
	for i, x := range problem.Rows {
		for j, z := range problem.Rows {
			objective += solution.Beta[i] * solution.Beta[j] * backendtest.KernelValue(problem.Kernel, rows, int(x), rows, int(z)) / 2
		}
	}
	require.InEpsilon(t, objective, solution.Objective, 1e-9)
}

func TestNearlyEqualRowsUnderAHugeKernel(t *testing.T) {
	rows, err := matrix.FromValues(2, 2, []float64{1, 99999, 2, 99999})
	require.NoError(t, err)
	problem := &qp.Problem{
		Kernel: kernels.Kernel{Kind: kernels.Polynomial, Gamma: 0.5, Degree: 2}, Rows: []int32{0, 1},
		Linear: []float64{1, -1}, Lower: []float64{0, -1}, Upper: []float64{1, 0}, Tolerance: 1e-3,
	}
	solution := solveOne(t, rows, problem)
	require.NoError(t, solution.Unfinished)
	curvature := (9 + 2*99999.0*99999) / 4 // K₁₁ + K₂₂ − 2K₁₂
	require.InEpsilon(t, -2/curvature, solution.Objective, 1e-4)
}

func TestOverflowIsAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	rows := backendtest.DenseRows(random, 20, 3, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, kernels.Kernel{Kind: kernels.Polynomial, Gamma: 1e12, Degree: 30}, 1)
	_, err := qptest.Solve(t.Context(), smo.Solve, device(), rows, problem)
	require.ErrorIs(t, err, decompose.ErrOverflow)
}

func TestCancellationLeavesFeasibleSolutions(t *testing.T) {
	qptest.CancelFeasibly(t, smo.Solve, qptest.RBF(1))
}

func changed(t *testing.T, rows *matrix.Matrix, change func(row, column int, x float64) float64) *matrix.Matrix {
	var values []float64
	for row := range rows.Rows() {
		for column := range rows.Columns() {
			values = append(values, change(row, column, rows.At(row, column)))
		}
	}
	m, err := matrix.FromValues(rows.Rows(), rows.Columns(), values)
	require.NoError(t, err)
	return m
}

func TestAFewDistantRowsAreSolvedAsWellAsTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 16))
	rows := changed(t, backendtest.DenseRows(random, 900, 8, 0), func(row, column int, x float64) float64 {
		if column == 0 && row > 890 { // as when a code stands for a missing value
			return 850
		}
		return x
	})
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.125), 5)
	qptest.RequireOptimal(t, rows, problem, solveOne(t, rows, problem))
}

func TestFeaturesBeyondFloat32(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 18))
	for _, unit := range []float64{1e-60, 1e-22, 1e39, 1e100} {
		rows := changed(t, backendtest.DenseRows(random, 60, 6, 0), func(_, _ int, x float64) float64 { return x * unit })
		for _, kind := range []kernels.Kind{kernels.RBF, kernels.Polynomial, kernels.Sigmoid} {
			problem := qptest.NewProblem(random, qptest.Classify, rows, kernels.Kernel{Kind: kind, Gamma: 0.1 / unit / unit, Degree: 2}, 1)
			qptest.RequireOptimal(t, rows, problem, solveOne(t, rows, problem))
		}
	}
}

func TestGradientsBeyondFloat32(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 20))
	rows := backendtest.DenseRows(random, 40, 3, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(1), 1e40)
	floats.Scale(1e40, problem.Linear)
	problem.Tolerance *= 1e40
	qptest.RequireOptimal(t, rows, problem, solveOne(t, rows, problem))
}

func TestOneRowAgainstThousands(t *testing.T) {
	random := rand.New(rand.NewPCG(21, 22))
	rows := backendtest.DenseRows(random, 9000, 3, 0)
	for _, cost := range []float64{1e-6, 100} { // The first leaves few variables free, or none.
		problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(1), cost)
		for v := 1; v < rows.Rows(); v++ {
			problem.Linear[v], problem.Lower[v], problem.Upper[v] = -1, -cost, 0
		}
		solution := solveOne(t, rows, problem)
		qptest.RequireOptimal(t, rows, problem, solution)
		require.Equal(t, backend.Single, solution.Precision)
	}
}

func TestACacheBudgetBeyondTheMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(23, 24))
	rows := backendtest.DenseRows(random, 2500, 260, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.004), 1)
	solutions, err := qptest.Solve(t.Context(), smo.Solve, lavish{device()}, rows, problem)
	require.NoError(t, err)
	require.InEpsilon(t, solveOne(t, rows, problem).Objective, solutions[0].Objective, 1e-6)
}

// lavish opens every space with a petabyte for its caches.
type lavish struct{ backend.Device }

func (l lavish) Open(ctx context.Context, space *backend.Space, _ int64) (backend.Gram, error) {
	return l.Device.Open(ctx, space, 1<<50)
}
