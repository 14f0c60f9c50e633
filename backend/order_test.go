package backend_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/proptest"
)

func listed(order backend.Order, rows, place, count int) []int32 {
	list := make([]int32, count)
	order.Over(rows).Fill(list, place)
	return list
}

func TestAShuffleHasEachRowOnceAndThenRepeats(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		rows, order := rapid.IntRange(1, 3000).Draw(t, "rows"), backend.Order{Sampling: backend.Shuffle, Seed: rapid.Uint64().Draw(t, "seed")}
		list, place := listed(order, rows, 0, 2*rows), rapid.IntRange(0, rows).Draw(t, "place")
		require.Equal(t, buffer.Sequence(rows), slices.Sorted(slices.Values(list[:rows])))
		require.Equal(t, list[:rows], list[rows:])
		require.Equal(t, list[place:][:rows], listed(order, rows, place, rows))
	})
}

// A batch from a file sorted by class must vary as one of independent draws does.
func TestBatchesAreFairSamples(t *testing.T) {
	const rows, batch = 64000, 32
	for _, sampling := range []backend.Sampling{backend.Shuffle, backend.Random} {
		variance := 0.0
		for rowsOfBatch := range slices.Chunk(listed(backend.Order{Sampling: sampling, Seed: 7}, rows, 0, rows), batch) {
			excess := float64(len(slices.DeleteFunc(rowsOfBatch, func(row int32) bool { return row < rows/2 })) - batch/2)
			variance += excess * excess / (rows / batch)
		}
		require.InDelta(t, batch/4, variance, 2, sampling)
	}
	require.Equal(t, []int32{4, 0, 1, 2}, listed(backend.Order{Sampling: backend.Cyclic, First: 3}, 5, 1, 4))
}
