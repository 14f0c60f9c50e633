package gpu_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/internal/qp/qptest"
	"gputrain/trainer/trainertest"
)

// A size that the solver never uses would make a benchmark of it measure nothing.
func TestMaxWorkingSetIsTheMostThatTheSolverTakes(t *testing.T) {
	largestWorkingSet := func(count int) (size int) {
		random := rand.New(rand.NewPCG(1, 1))
		rows := backendtest.DenseRows(random, count, 2, 0)
		problem := qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(100), 10)
		roomy := backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 4 * gpu.MaxWorkingSet, ReviewCost: 1000} // as on a large card
		device := &qptest.Device{Plan: roomy, Watch: func(r qptest.Round) { size = max(size, len(r.Working)) }}
		_, err := qptest.Solve(t.Context(), trainertest.SMO, device, rows, problem)
		require.NoError(t, err)
		return size
	}
	require.Greater(t, largestWorkingSet(gpu.MaxWorkingSet), gpu.MaxWorkingSet*9/10)
	require.LessOrEqual(t, largestWorkingSet(2*gpu.MaxWorkingSet), gpu.MaxWorkingSet)

	_, err := gpu.OpenWith(t.Context(), 0, gpu.Options{Tuning: gpu.Tuning{WorkingSet: gpu.MaxWorkingSet + 1}})
	require.ErrorContains(t, err, "at most 2048 rows")
}
