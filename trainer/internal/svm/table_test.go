package svm

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/trainer/internal/family"
)

func TestATableStaysWithinTheMemoryGiven(t *testing.T) {
	const rows = 100
	x := backendtest.DenseRows(rand.New(rand.NewPCG(1, 2)), rows, tableCost, 0)
	space, err := backend.NewSpace(t.Context(), parallel.NewPool(1), x, kernels.Kernel{Kind: kernels.RBF, Gamma: 1})
	require.NoError(t, err)
	require.True(t, tablePays(space, family.Use{Paths: tableReuse, TableBytes: rows * rows * tableBytes}))
	require.False(t, tablePays(space, family.Use{Paths: tableReuse, TableBytes: rows*rows*tableBytes - 1}))
}
