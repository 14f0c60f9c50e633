package parallel_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/parallel"
)

func TestNestedLoopsCoverEachNumberOnceWithinTheThreads(t *testing.T) {
	const outer, inner, threads = 23, 101, 3
	pool := parallel.NewPool(threads)
	var visits [outer * inner]atomic.Int32
	var running atomic.Int32
	var crowded atomic.Bool
	require.NoError(t, pool.For(t.Context(), outer, 1, func(i, _ int) {
		_ = pool.For(t.Context(), inner, 7, func(from, to int) {
			crowded.CompareAndSwap(false, running.Add(1) > threads)
			for j := from; j < to; j++ {
				visits[i*inner+j].Add(1)
			}
			running.Add(-1)
		})
	}))
	for i := range visits {
		require.EqualValues(t, 1, visits[i].Load())
	}
	require.False(t, crowded.Load())
}

func TestCancellationSkipsTheRemainingRanges(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	err := parallel.NewPool(1).For(ctx, 100, 1, func(int, int) {
		calls++
		cancel()
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, calls)
}

func TestAPanicInAnyRangeComesBackAsAnError(t *testing.T) {
	pool := parallel.NewPool(3)
	for _, n := range []int{1, 2, 50} {
		for bad := range n {
			work := func(from, _ int) {
				if from == bad {
					panic("no such row")
				}
			}
			nested := func(int, int) { pool.Do(n, 1, work) }
			for _, err := range []error{pool.For(t.Context(), n, 1, work), pool.For(t.Context(), 4, 1, nested)} {
				var panicked *parallel.PanicError
				require.ErrorAs(t, err, &panicked)
				require.Equal(t, "no such row", panicked.Value)
				require.ErrorContains(t, err, "parallel_test.go")
			}
		}
	}
}
