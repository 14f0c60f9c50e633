package smo_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/qp"
	"gputrain/trainer/qp/qptest"
	"gputrain/trainer/smo"
)

// planned is the CPU under another plan, such as a GPU might give.
type planned struct {
	backend.Device
	plan backend.Plan
}

type plannedGram struct {
	backend.Gram
	plan backend.Plan
}

func (p planned) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	gram, err := p.Device.Open(ctx, space, cacheBytes)
	return plannedGram{gram, p.plan}, err
}

func (p plannedGram) Plan(int, int) backend.Plan { return p.plan }

func device() backend.Device { return cpu.New(parallel.NewPool(0)) }

func rbf(gamma float64) kernels.Kernel { return kernels.Kernel{Kind: kernels.RBF, Gamma: gamma} }

func solveOne(t *testing.T, rows *backend.Matrix, problem *qp.Problem) *qp.Solution {
	solutions, err := qptest.Solve(t.Context(), smo.Solve, device(), rows, problem)
	require.NoError(t, err)
	return solutions[0]
}

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		n, columns := rapid.IntRange(2, 150).Draw(r, "rows"), rapid.SampledFrom([]int{1, 5, 260}).Draw(r, "columns")
		rows := backendtest.DenseRows(random, n, columns, 0)
		if rapid.Bool().Draw(r, "sparse") {
			rows = backendtest.SparseRows(random, n, 40*columns, columns+3)
		}
		kernel := kernels.Kernel{Kind: rapid.SampledFrom(kernels.Kinds()[:4]).Draw(r, "kind"), Gamma: 1 / float64(columns), Degree: 2}
		cost := rapid.SampledFrom([]float64{0.01, 1, 30}).Draw(r, "cost")
		plan := backend.Plan{Lanes: rapid.IntRange(1, 2).Draw(r, "lanes"), Slots: rapid.IntRange(1, 3).Draw(r, "slots")}
		plan.WorkingSet = rapid.SampledFrom([]int{32, 64, 1024}).Draw(r, "working set")

		var problems []*qp.Problem
		for _, form := range qptest.Forms() {
			problems = append(problems, qptest.NewProblem(random, form, rows, kernel, cost))
		}
		solutions, err := qptest.Solve(t.Context(), smo.Solve, planned{device(), plan}, rows, problems...)
		require.NoError(r, err)
		for k, problem := range problems {
			qptest.RequireOptimal(r, rows, problem, solutions[k])
		}
	})
}

func TestLargeProblemsAreSampledAndShrunk(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	rows := backendtest.DenseRows(random, 5000, 3, 0)
	for _, form := range []qptest.Form{qptest.Classify, qptest.Regress, qptest.NuClassify} {
		problem := qptest.NewProblem(random, form, rows, rbf(2), 3)
		qptest.RequireOptimal(t, rows, problem, solveOne(t, rows, problem))
	}
}

func TestPrecisionFollowsTheProblem(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	rows := backendtest.DenseRows(random, 200, 13, 0)
	for name, c := range map[string]struct {
		kernel          kernels.Kernel
		cost, tolerance float64
		want            backend.Precision
	}{
		"usual":           {rbf(0.1), 1, 1e-3, backend.Single},
		"large C":         {rbf(0.0005), 1e5, 1e-3, backend.Double},
		"tight tolerance": {rbf(0.1), 1, 1e-9, backend.Double},
		"beyond float32":  {kernels.Kernel{Kind: kernels.Polynomial, Gamma: 10, Degree: 20}, 1, 1e-3, backend.Double},
	} {
		t.Run(name, func(t *testing.T) {
			problem := qptest.NewProblem(random, qptest.Classify, rows, c.kernel, c.cost)
			problem.Tolerance = c.tolerance
			solution := solveOne(t, rows, problem)
			require.Equal(t, c.want, solution.Precision)
			qptest.RequireOptimal(t, rows, problem, solution)
		})
	}
}

func TestNearlyEqualRowsUnderAHugeKernel(t *testing.T) {
	rows, err := backend.FromValues(2, 2, []float64{1, 99999, 2, 99999})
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
	random := rand.New(rand.NewPCG(11, 12))
	rows := backendtest.DenseRows(random, 600, 4, 0)
	var problems []*qp.Problem
	for _, form := range qptest.Forms() {
		problems = append(problems, qptest.NewProblem(random, form, rows, rbf(1), 10))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := func(ctx context.Context, job *qp.Job) error {
		job.Progress = func(int, float64) { cancel() }
		return smo.Solve(ctx, job)
	}
	solutions, err := qptest.Solve(ctx, interrupted, planned{device(), backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 64}}, rows, problems...)
	require.NoError(t, err)
	require.Negative(t, solutions[0].Objective, "the steps taken so far are kept")
	for k, solution := range solutions {
		require.ErrorIs(t, solution.Unfinished, context.Canceled)
		require.False(t, math.IsNaN(solution.Bias[0]+solution.Bias[1]+solution.Gap))
		qptest.RequireFeasible(t, problems[k], solution)
	}
}
