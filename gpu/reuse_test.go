//go:build gpu

package gpu_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
	"gputrain/internal/buffer"
)

// A search runs many short jobs side by side, and each free by the driver would make all of them wait.
func TestLaterJobsNeitherAllocateNorFree(t *testing.T) {
	gputest.Need(t)
	rows := backendtest.DenseRows(seeded(), 150, 5, 0)
	problems := everyForm(rows, rbf(0.3), 1)[:1]
	device := open(t, gpu.Options{Threads: 1, Tuning: gpu.Tuning{CacheCost: 1}})
	want := solve(t, device, rows, problems...)
	solve(t, device, rows, problems...)
	counts := gputest.Count(func() { require.Equal(t, want, solve(t, device, rows, problems...)) })
	require.Zero(t, counts[gputest.Allocations])
	require.Zero(t, counts[gputest.Frees])
}

func TestKeptMemoryIsBoundedAndGivesWay(t *testing.T) {
	const memory, block = 32 << 20, 1 << 20
	gputest.Memory.Set(t, memory)
	device, err := cuda.Open(0, cuda.Settings{KeptBytes: memory})
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	free, err := device.Available()
	require.NoError(t, err)

	blocks := make([]cuda.Memory, 5)
	for i := range blocks {
		blocks[i], err = device.Allocate(block)
		require.NoError(t, err)
	}
	frees := gputest.Count(func() { require.NoError(t, device.Free(blocks...)) })[gputest.Frees]
	require.GreaterOrEqual(t, frees, int64(len(blocks)-memory/16/block))
	reused, err := device.Allocate(block - 100)
	require.NoError(t, err)
	require.Equal(t, blocks[len(blocks)-1].Address, reused.Address)
	require.Equal(t, block-100, reused.Size)
	require.NoError(t, device.Free(reused))

	after, err := device.Available()
	require.NoError(t, err)
	require.Equal(t, free, after)
	all, err := device.Allocate(free)
	require.NoError(t, errors.Join(err, device.Free(all)))
}

// Bringing back the rows that a problem has dropped asks for sums of every shape at once.
func TestSumsOfUnlikeShapesStartFewIdleBlocks(t *testing.T) {
	const n = 20_000
	gputest.Multiprocessors.Set(t, 132)
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 2, 0), rbf(1))
	lane := openLane(t, openGram(t, open(t, gpu.Options{}), space, 0), backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 64})
	all, weights := buffer.Sequence(n), make([]float64, n)
	weights[0] = 1
	arithmetic := backend.Arithmetic{Kernel: space.Kernel}
	wide := &backend.Sum{Arithmetic: arithmetic, Targets: all, Sources: all[:1], Weights: weights[:1], Out: make([]float64, n)}
	tall := &backend.Sum{Arithmetic: arithmetic, Targets: all[n-1:], Sources: all, Weights: weights, Out: make([]float64, 1)}
	counts := gputest.Count(func() { require.NoError(t, lane.Sum(t.Context(), []*backend.Sum{wide, tall})) })
	require.Less(t, counts[gputest.Blocks], int64(1000), "one grid for both has 49,298")
	want := backendtest.KernelValue(space.Kernel, space.Rows, n-1, space.Rows, 0)
	require.InDeltaSlice(t, []float64{want, want}, []float64{wide.Out[n-1], tall.Out[0]}, 1e-6)
}

func TestPlanLeavesAFewProblemsTheirWholeWorkingSet(t *testing.T) {
	gram := openGram(t, open(t, gpu.Options{Threads: 16}), newSpace(t, backendtest.DenseRows(seeded(), 10, 2, 0), rbf(1)), 0)
	for _, c := range []struct{ problems, rows, set int }{{1, 100, 128}, {1, 1000, 1024}, {6, 3000, 1024}, {45, 12000, 1024}, {325, 1200, 256}, {4950, 400, 448}} {
		plan := gram.Plan(c.problems, c.rows)
		require.Equal(t, c.set, plan.WorkingSet, "%+v", c)
		require.LessOrEqual(t, 4*plan.Slots*c.set*c.set, gpu.DefaultTuning().BlockBytes, "%+v", c)
	}
}
