package platt_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/platt"
)

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	qptest.RandomProblems(t, platt.Solve, qptest.RequireOptimal, qptest.Forms()...)
}

func TestCancellationLeavesFeasibleSolutions(t *testing.T) {
	qptest.CancelFeasibly(t, platt.Solve, qptest.RBF(1))
}

// The rows are orthogonal, so each gradient is p − β, a step is half the difference of two gradients,
// and every variable stays free. From g = (1, 2, 8, −11) and a bias of 0, the first sweep gives:
//
//	row 0 with row 3, which is the farthest: g = (−5, 2, 8, −5)
//	row 1 with row 0, the first of two:      g = (−1.5, −1.5, 8, −5)
//	row 2 with row 3:                        g = (−1.5, −1.5, 1.5, 1.5)
//	row 3 now lies on the bias, and is passed over
//
// A solver that takes the worst violator first would begin with rows 2 and 3.
func TestFirstSweepByHand(t *testing.T) {
	rows, err := matrix.FromValues(4, 4, []float64{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1})
	require.NoError(t, err)
	problem := &qp.Problem{
		Kernel: kernels.Kernel{Kind: kernels.Linear}, Rows: buffer.Sequence(4), Tolerance: 1e-3,
		Linear: []float64{1, 2, 8, -11}, Lower: slices.Repeat([]float64{-99}, 4), Upper: slices.Repeat([]float64{99}, 4),
	}
	var rounds []qptest.Round
	device := &qptest.Device{Plan: backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 64}, Watch: func(r qptest.Round) { rounds = append(rounds, r) }}
	_, err = qptest.Solve(t.Context(), platt.Solve, device, rows, problem)
	require.NoError(t, err)
	require.Equal(t, map[int32]float64{0: 2.5, 1: 3.5, 2: 6.5, 3: -12.5}, rounds[0].Steps)
}

func TestSweepsOverAllRowsAlternateWithSweepsOverFreeOnes(t *testing.T) {
	var sweeps []string
	qptest.Replay(t, platt.Solve, 64, func(round qptest.Round, before, _ qptest.Point) {
		sweep := "all"
		if len(round.Active) < len(before.Beta) {
			sweep = "free"
			require.True(t, before.Free(round.Working[0]))
			for row := range int32(len(before.Beta)) {
				require.True(t, !before.Free(row) || slices.Contains(round.Active, row))
			}
		}
		sweeps = append(sweeps, sweep)
	})
	require.Equal(t, []string{"all", "free", "all", "free"}, slices.Compact(sweeps)[:4])
}
