package bsvm_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/bsvm"
)

// requireOptimal checks the conditions of the bound-constrained problem. They are those of the usual
// one from where the solution stands, with the bias at Σβ, and an objective larger by b²/2.
func requireOptimal(t require.TestingT, rows *matrix.Matrix, p *qp.Problem, s *qp.Solution) {
	bias := floats.Sum(s.Beta)
	require.InDelta(t, bias, s.Bias[0], 1e-13*floats.Norm(s.Beta, 1))
	usual, solution := *p, *s
	usual.Start, solution.Objective = s.Beta, s.Objective-bias*bias/2
	qptest.RequireOptimal(t, rows, &usual, &solution)
}

func solve(t *testing.T, rows *matrix.Matrix, problem *qp.Problem) *qp.Solution {
	solutions, err := qptest.Solve(t.Context(), bsvm.Solver(0), &qptest.Device{Plan: backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 1024}}, rows, problem)
	require.NoError(t, err)
	return solutions[0]
}

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	qptest.RandomProblems(t, bsvm.Solver(0), requireOptimal, qptest.Classify, qptest.Regress)
}

func TestOneRowMovesWithoutAPartner(t *testing.T) {
	rows, err := matrix.FromValues(1, 1, []float64{3})
	require.NoError(t, err)
	solution := solve(t, rows, &qp.Problem{
		Kernel: qptest.RBF(1), Rows: []int32{0}, Linear: []float64{1}, Lower: []float64{0}, Upper: []float64{9}, Tolerance: 1e-3,
	})
	require.InDeltaSlice(t, []float64{0.5, 0.5, -0.25}, []float64{solution.Beta[0], solution.Bias[0], solution.Objective}, 1e-6)
}

func TestNearlySingularKernelAtLargeC(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := backendtest.DenseRows(random, 250, 10, 0)
	problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(0.0005), 1e5)
	requireOptimal(t, rows, problem, solve(t, rows, problem))
}

func TestHsuAndLinsWorkingSet(t *testing.T) {
	const q, rounding = 20, 1e-4
	crowded := 0
	qptest.Replay(t, bsvm.Solver(q), 1024, func(round qptest.Round, before, _ qptest.Point) {
		require.LessOrEqual(t, len(round.Working), q)
		bias := floats.Sum(before.Beta)
		calmLeftOut, worstLeftOut, free := math.Inf(1), 0.0, 0
		violation := func(row int32) float64 {
			if g := before.Gradient[row] - bias; g > 0 && before.CanRise(row) || g < 0 && before.CanFall(row) {
				return math.Abs(g)
			}
			return 0
		}
		for _, row := range round.Active {
			if before.Free(row) {
				free++
			}
			if !slices.Contains(round.Working, row) {
				worstLeftOut = max(worstLeftOut, violation(row))
				if before.Free(row) {
					calmLeftOut = min(calmLeftOut, violation(row))
				}
			}
		}
		calm := min(free, q/2)
		for _, row := range round.Working[:calm] {
			require.True(t, before.Free(row) && violation(row) <= calmLeftOut+rounding, "the free rows with the smallest |g| come first")
		}
		for _, row := range round.Working[calm:] {
			require.GreaterOrEqual(t, violation(row), worstLeftOut-rounding, "the worst violators fill the set")
		}
		if free > q {
			crowded++
		}
	})
	require.Greater(t, crowded, 10)
}

func TestCancellationKeepsTheBiasAtTheSum(t *testing.T) {
	_, solutions := qptest.Cancel(t, bsvm.Solver(0), qptest.RBF(1), qptest.Classify, qptest.Regress)
	require.InDelta(t, floats.Sum(solutions[0].Beta), solutions[0].Bias[0], 1e-10)
}
