package qp_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/matrix"
	"gputrain/trainer/trainertest"
)

func solve(t *testing.T, rows *matrix.Matrix, problem *qp.Problem) *qp.Solution {
	solutions, err := qptest.Solve(t.Context(), trainertest.SMO, cpu.New(parallel.NewPool(1)), rows, problem)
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
		warm, before := widened(*first, 1), 1.0
		solved := solve(t, rows, warm)
		for _, ratio := range []float64{3, 100, 4000, 1e5} {
			cold := widened(*first, ratio)
			warm.Follow(solved, ratio/before)
			require.InDeltaSlice(t, cold.Upper, warm.Upper, 1e-12*ratio)
			qptest.RequireFeasible(t, warm, &qp.Solution{Beta: warm.Start})
			before, solved = ratio, solve(t, rows, warm)
			cold.Lower, cold.Upper = warm.Lower, warm.Upper // They differ by rounding.
			qptest.RequireOptimal(t, rows, cold, solved)
		}
	}
}

func TestFollowChoosesItsMultiple(t *testing.T) {
	// With K = I, the objective Σ β²/2 − p·β is least at β = p.
	linear := []float64{2, -2, 1, -1, 1, -1}
	for _, c := range []struct {
		cost     float64
		want     []float64
		outgrown bool
	}{
		{0.5, []float64{2, -2, 2, -2, 2, -2}, false},                                           // Bounded variables stay so.
		{1.5, []float64{30. / 17, -30. / 17, 20. / 17, -20. / 17, 20. / 17, -20. / 17}, false}, // p·β / β·β is the best multiple.
		{3, linear, true},
	} {
		p := &qp.Problem{Rows: buffer.Sequence(len(linear)), Linear: linear}
		solved := &qp.Solution{}
		for _, value := range linear {
			p.Lower, p.Upper = append(p.Lower, min(0, math.Copysign(c.cost, value))), append(p.Upper, max(0, math.Copysign(c.cost, value)))
			solved.Beta = append(solved.Beta, max(-c.cost, min(c.cost, value)))
		}
		solved.Outputs = slices.Clone(solved.Beta)
		p.Assess(solved, solved.Outputs)
		require.Equal(t, c.outgrown, p.Outgrown(solved))
		p.Follow(solved, 4)
		require.InDeltaSlice(t, c.want, p.Start, 1e-12)
		require.Equal(t, p.Start, p.StartOutputs)
	}
}
