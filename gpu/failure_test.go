//go:build gpu

package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// useEverything makes each kind of call in each precision, and returns all that they computed.
func useEverything(ctx context.Context, tuning gpu.Tuning, space *backend.Space) (results []float64, err error) {
	device, err := gpu.OpenWith(ctx, 0, gpu.Options{Threads: 1, Tuning: tuning, Timed: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	gram, err := device.Open(ctx, space, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, gram.Close()) }()
	n := space.Rows.Rows()
	lane, err := gram.NewLane(gram.Plan(1, n))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lane.Close()) }()

	all, double := buffer.Sequence(n), backend.Arithmetic{Kernel: space.Kernel, Precision: backend.Double}
	results = make([]float64, 5*n)
	for _, call := range []func() error{
		func() error { return lane.Load(ctx, []*backend.Load{newLoad(0, space, all[:n/2])}) },
		func() error { return lane.Load(ctx, []*backend.Load{newLoad(0, space, all)}) },
		func() error { return lane.Select(ctx, []*backend.Selection{{Count: 4}}) },
		func() error { return lane.Block(ctx, []*backend.Block{{Positions: all[:8]}}) },
		func() error { return lane.Update(ctx, []*backend.Update{newUpdate(0, 8)}) },
		func() error { return lane.Read(ctx, []*backend.Read{{Gradient: results[:n]}}) },
		func() error {
			return lane.Sum(ctx, []*backend.Sum{{Arithmetic: double, Targets: all, Sources: all, Weights: results[:n], Out: results[n : 2*n]}})
		},
		func() error {
			return gram.Expand(ctx, double, space.Rows, backendtest.DenseRows(seeded(), 3, n, 0), results[2*n:])
		},
	} {
		if err := call(); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Each call into CUDA fails in turn, once and for good. That must give an error which says what failed,
// or else the right results, and leave nothing allocated.
func TestEveryFailureIsReportedAndLeaksNothing(t *testing.T) {
	gputest.Need(t)
	tuning := gpu.Tuning{WideColumns: 1, WideWork: 1, CacheCost: 1}
	for name, rows := range map[string]*matrix.Matrix{
		"dense": backendtest.DenseRows(seeded(), 20, 3, 0), "sparse": backendtest.SparseRows(seeded(), 20, 1000, 5),
	} {
		space := newSpace(t, rows, rbf(0.2))
		var want []float64
		calls := gputest.Count(func() {
			var err error
			want, err = useEverything(t.Context(), tuning, space)
			require.NoError(t, err)
		})[gputest.Calls]
		require.Greater(t, calls, int64(50))

		violations, survived := gputest.Violations.Get(), 0
		for trial := range 2 * calls {
			gputest.FailAt.Set(t, gputest.Calls.Get()+1+trial/2)
			gputest.FailForGood.Set(t, trial%2)
			got, err := useEverything(t.Context(), tuning, space)
			about := fmt.Sprintf("%s, trial %d: %v", name, trial, err)
			if err == nil {
				require.InDeltaSlice(t, want, got, 1e-3, about)
				survived++
			} else {
				require.Regexp(t, `^(gpu:0: )?[a-z]+ing .*: .*(CUDA error|cuBLAS status)`, err.Error(), about)
			}
			require.Zero(t, gputest.Live.Get(), about)
			require.Equal(t, violations, gputest.Violations.Get(), about)
		}
		require.Equal(t, 2, survived, "only the two allocations of a cache are dispensable")
	}
}

func TestPanicInAGoroutineIsAnErrorAndLeaksNothing(t *testing.T) {
	device, err := cuda.Open(0, cuda.Settings{})
	require.NoError(t, err)
	memory, err := device.Allocate(64)
	require.NoError(t, err)
	err = device.Write(t.Context(), memory, 64, 1, func(int, []byte) { panic("in an upload") })
	require.ErrorContains(t, err, "in an upload")
	require.NoError(t, errors.Join(device.Free(memory), device.Close()))

	space := newSpace(t, backendtest.DenseRows(seeded(), 20, 3, 0), rbf(1))
	gram := openGram(t, open(t, gpu.Options{}), space, 0)
	tooShort := make([]float64, 1)
	err = gram.Expand(t.Context(), backend.Arithmetic{Kernel: space.Kernel}, space.Rows, backendtest.DenseRows(seeded(), 1, 20, 0), tooShort)
	require.ErrorAs(t, err, new(*parallel.PanicError))
}
