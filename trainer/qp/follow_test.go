package qp_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/trainer/qp"
	"gputrain/trainer/qp/qptest"
	"gputrain/trainer/smo"
)

func solve(t *testing.T, rows *backend.Matrix, problem *qp.Problem) *qp.Solution {
	solutions, err := qptest.Solve(t.Context(), smo.Solve, cpu.New(parallel.NewPool(1)), rows, problem)
	require.NoError(t, err)
	return solutions[0]
}

// widened returns the problem under a C that is so many times larger.
func widened(p qp.Problem, ratio float64) *qp.Problem {
	for _, values := range []*[]float64{&p.Lower, &p.Upper, &p.Start} {
		*values = slices.Clone(*values)
		floats.Scale(ratio, *values)
	}
	return &p
}

func TestFollowingLeadsToTheSameOptimum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := backendtest.DenseRows(random, 150, 3, 0)
	for _, form := range []qptest.Form{qptest.Classify, qptest.Regress, qptest.NuRegress} {
		first := qptest.NewProblem(random, form, rows, qptest.RBF(0.5), 0.001)
		before, solved := first, solve(t, rows, first)
		for _, ratio := range []float64{3, 100, 4000, 1e5} {
			cold, warm := widened(*first, ratio), widened(*first, ratio)
			warm.Follow(before, solved)
			qptest.RequireFeasible(t, cold, &qp.Solution{Beta: warm.Start})
			before, solved = warm, solve(t, rows, warm)
			qptest.RequireOptimal(t, rows, cold, solved)
		}
	}
}

func TestFollowTakesTheBestMultiple(t *testing.T) {
	// With K = I and β = (b, −b), the objective b² − 2b is least at b = 1.
	pair := qp.Problem{Rows: []int32{0, 1}, Linear: []float64{1, -1}, Lower: []float64{0, -1}, Upper: []float64{1, 0}}
	for _, c := range []struct{ before, after, want float64 }{{0.125, 0.5, 0.5}, {0.5, 8, 1}, {2, 8, 1}} {
		b := min(1, c.before)
		next := widened(pair, c.after)
		next.Follow(widened(pair, c.before), &qp.Solution{Beta: []float64{b, -b}, Outputs: []float64{b, -b}, Objective: b*b - 2*b})
		require.Equal(t, []float64{c.want, -c.want}, next.Start)
		require.Equal(t, next.Start, next.StartOutputs)
	}
}
