package svm

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// The cost model counts on a small problem of wide rows computing no kernel value twice.
func TestAPilotIsSolvedAsTheRealFitIs(t *testing.T) {
	const rows = 1000
	random := rand.New(rand.NewPCG(1, 2))
	labels := make([]float64, rows)
	for i := range labels {
		labels[i] = float64(random.IntN(2))
	}
	source := &dataset.Dataset{X: backendtest.DenseRows(random, rows, 300, 0), Labels: dataset.Numbers(labels)}
	j := &job.Job{Pool: parallel.NewPool(1)}
	smo := Solvers()[0]
	data, err := prepare.Rows(t.Context(), j, source, smo.Check)
	require.NoError(t, err)
	planned, err := smo.Plan(t.Context(), j, data)
	require.NoError(t, err)

	pilot, err := planned.(*plan).pilot(t.Context(), 1, 1)
	require.NoError(t, err)
	require.EqualValues(t, rows, pilot.Rows)
	require.LessOrEqual(t, pilot.Values, 1.1*rows*rows)
}
