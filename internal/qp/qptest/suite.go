package qptest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/proptest"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Check judges a solution, as RequireOptimal does.
type Check func(t require.TestingT, rows *matrix.Matrix, p *qp.Problem, s *qp.Solution)

// RandomProblems has a solver solve small problems of the given forms, over every kind of rows, kernel
// and plan.
func RandomProblems(t *testing.T, solver qp.Solver, check Check, forms ...Form) {
	kinds := slices.DeleteFunc(kernels.Kinds(), func(kind kernels.Kind) bool { return kind == kernels.Precomputed })
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		n, columns := rapid.IntRange(2, 150).Draw(r, "rows"), rapid.SampledFrom([]int{1, 5, 260}).Draw(r, "columns")
		rows := backendtest.DenseRows(random, n, columns, 0)
		if rapid.Bool().Draw(r, "sparse") {
			rows = backendtest.SparseRows(random, n, 40*columns, columns+3)
		}
		kernel := kernels.Kernel{Kind: rapid.SampledFrom(kinds).Draw(r, "kind"), Gamma: 1 / float64(columns), Degree: 2}
		cost := rapid.SampledFrom([]float64{0.01, 1, 30}).Draw(r, "cost")
		plan := backend.Plan{Lanes: rapid.IntRange(1, 2).Draw(r, "lanes"), Slots: rapid.IntRange(1, 3).Draw(r, "slots")}
		plan.WorkingSet = rapid.SampledFrom([]int{32, 64, 1024}).Draw(r, "working set")

		var problems []*qp.Problem
		for _, form := range forms {
			problems = append(problems, NewProblem(random, form, rows, kernel, cost))
		}
		solutions, err := Solve(t.Context(), solver, &Device{Plan: plan}, rows, problems...)
		require.NoError(r, err)
		for k, problem := range problems {
			check(r, rows, problem, solutions[k])
		}
	})
}

// Cancel stops a solver at its first report of progress. It checks that the first problem keeps the steps
// taken so far and that all are handed back, and returns them with their solutions.
func Cancel(t *testing.T, solver qp.Solver, kernel kernels.Kernel, forms ...Form) ([]*qp.Problem, []*qp.Solution) {
	random := rand.New(rand.NewPCG(11, 12))
	rows := backendtest.DenseRows(random, 600, 4, 0)
	var problems []*qp.Problem
	for _, form := range forms {
		problems = append(problems, NewProblem(random, form, rows, kernel, 10))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := func(ctx context.Context, job *qp.Job) error {
		job.Progress = func(int, float64) { cancel() }
		return solver(ctx, job)
	}
	solutions, err := Solve(ctx, interrupted, &Device{Plan: backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 64}}, rows, problems...)
	require.NoError(t, err)
	require.Negative(t, solutions[0].Objective, "the steps taken so far are kept")
	for _, solution := range solutions {
		require.ErrorIs(t, solution.Unfinished, context.Canceled)
		require.False(t, math.IsNaN(solution.Bias[0]+solution.Bias[1]+solution.Gap))
	}
	return problems, solutions
}

// CancelFeasibly is Cancel on every form, for a solver that keeps the bounds and the sums.
func CancelFeasibly(t *testing.T, solver qp.Solver, kernel kernels.Kernel) {
	problems, solutions := Cancel(t, solver, kernel, Forms()...)
	for k, solution := range solutions {
		RequireFeasible(t, problems[k], solution)
	}
}

// RBF returns a radial kernel.
func RBF(gamma float64) kernels.Kernel { return kernels.Kernel{Kind: kernels.RBF, Gamma: gamma} }
