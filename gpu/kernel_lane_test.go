//go:build gpu

package gpu_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// newLoad returns a problem with a zero gradient, whose rows are all in both queues.
func newLoad(slot int, space *backend.Space, rows []int32) *backend.Load {
	n := len(rows)
	return &backend.Load{
		Slot: slot, Arithmetic: backend.Arithmetic{Kernel: space.Kernel}, Rows: rows,
		Gradient: make([]float64, n), Shifts: [][]float32{make([]float32, n), make([]float32, n)},
	}
}

// newUpdate returns steps of 1 at the first positions.
func newUpdate(slot, count int) *backend.Update {
	return &backend.Update{
		Slot: slot, Positions: buffer.Sequence(count), Steps: slices.Repeat([]float64{1}, count),
		Shifts: [][]float32{make([]float32, count), make([]float32, count)},
	}
}

func TestSelectionOverSeveralLevels(t *testing.T) {
	const n = 70_000
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 1, 0), rbf(1))
	gram := openGram(t, open(t, gpu.Options{}), space, 0)
	lane := openLane(t, gram, backend.Plan{Lanes: 1, Slots: 1, WorkingSet: gpu.MaxWorkingSet})
	var random *rand.Rand
	for name, gradient := range map[string]func(i int) float64{
		"distinct":   func(int) float64 { return float64(float32(random.NormFloat64())) },
		"sorted":     func(i int) float64 { return float64(i) },
		"few values": func(int) float64 { return float64(random.IntN(3) - 1) },
		"mostly NaN": func(i int) float64 { return []float64{float64(i), math.NaN()}[min(1, i%100)] },
		"infinite":   func(i int) float64 { return []float64{math.Inf(1), math.Inf(-1), 0}[min(2, i%9000)] },
	} {
		random = seeded() // The map's order must not decide the values.
		load := newLoad(0, space, buffer.Sequence(n))
		for i := range load.Gradient {
			load.Gradient[i] = gradient(i)
		}
		require.NoError(t, lane.Load(t.Context(), []*backend.Load{load}))
		sorted := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(load.Gradient), math.IsNaN)))
		for _, count := range []int{1, 512, gpu.MaxWorkingSet} {
			selection := &backend.Selection{Count: count}
			require.NoError(t, lane.Select(t.Context(), []*backend.Selection{selection}))
			count = min(count, len(sorted))
			for queue, want := range [][]float64{sorted[len(sorted)-count:], sorted[:count]} {
				var got []float64
				slices.SortFunc(selection.Top[queue], func(a, b backend.Candidate) int { return cmp.Compare(a.Position, b.Position) })
				for _, candidate := range slices.Compact(selection.Top[queue]) {
					got = append(got, load.Gradient[candidate.Position])
				}
				slices.Sort(got)
				require.Equal(t, want, got, name)
			}
		}
	}
}

func TestWeightsBeyondFloat32(t *testing.T) {
	rows := backendtest.DenseRows(seeded(), 2, 3, 0)
	space := newSpace(t, rows, rbf(0.1))
	gram := openGram(t, open(t, gpu.Options{}), space, 0)
	lane := openLane(t, gram, gram.Plan(1, 2))
	for _, weight := range []float64{1e-60, -1e60, math.MaxFloat64} {
		sum := &backend.Sum{
			Arithmetic: backend.Arithmetic{Kernel: space.Kernel}, Targets: []int32{0}, Sources: []int32{1}, Weights: []float64{weight}, Out: []float64{0},
		}
		require.NoError(t, lane.Sum(t.Context(), []*backend.Sum{sum}))
		require.InEpsilon(t, weight*backendtest.KernelValue(space.Kernel, rows, 0, rows, 1), sum.Out[0], 1e-6)
	}
}

func TestCacheSurvivesShrinking(t *testing.T) {
	const n, changed = 200, 20
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 300, 0), rbf(0.003))
	gram := openGram(t, open(t, gpu.Options{}), space, 0)
	lane := openLane(t, gram, gram.Plan(1, n))
	all := buffer.Sequence(n)
	for _, step := range []struct {
		rows     []int32
		computed int
	}{
		{all, n * changed},
		{all, 0},
		{slices.Concat(all[:changed], all[90:]), 0},
		{slices.Concat(all[5:changed], all[100:150]), 5 * (changed - 5 + 50)},
		{slices.Concat(all[5:changed], all[95:120]), changed * (changed - 5 + 25)}, // Rows came back.
	} {
		before, read := gram.Entries(), &backend.Read{Gradient: make([]float64, len(step.rows))}
		require.NoError(t, lane.Load(t.Context(), []*backend.Load{newLoad(0, space, step.rows)}))
		require.NoError(t, lane.Update(t.Context(), []*backend.Update{newUpdate(0, changed)}))
		require.NoError(t, lane.Read(t.Context(), []*backend.Read{read}))
		require.EqualValues(t, step.computed, gram.Entries()-before)
		for position, row := range step.rows {
			want := 0.0
			for _, source := range step.rows[:changed] {
				want -= backendtest.KernelValue(space.Kernel, space.Rows, int(row), space.Rows, int(source))
			}
			require.InEpsilon(t, want, read.Gradient[position], 1e-5)
		}
	}
}

func TestCachesKeepToTheirLimit(t *testing.T) {
	gputest.Need(t)
	const n, slots, limit = 500, 3, 200 << 10
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 300, 0), rbf(0.003))
	peak := func(cacheBytes int64) (bytes int64) {
		t.Run("", func(t *testing.T) {
			gputest.PeakBytes.Set(t, 0)
			lane := openLane(t, openGram(t, open(t, gpu.Options{}), space, cacheBytes), backend.Plan{Lanes: 1, Slots: slots, WorkingSet: 64})
			for slot := range slots {
				require.NoError(t, lane.Load(t.Context(), []*backend.Load{newLoad(slot, space, buffer.Sequence(n))}))
			}
			bytes = gputest.PeakBytes.Get()
		})
		return bytes
	}
	cached := peak(limit) - peak(1)
	require.LessOrEqual(t, cached, int64(limit))
	require.Greater(t, cached, int64(limit/2))
}

// A search divides its memory among its jobs, and gives the share to the gram that they all use.
func TestJobsOnOneGramEachGetTheirCache(t *testing.T) {
	const n, changed = 100, 10
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 300, 0), rbf(0.003))
	gram := openGram(t, open(t, gpu.Options{}), space, 4*n*n/2)
	for range 3 {
		lane, before := openLane(t, gram, gram.Plan(1, n)), gram.Entries()
		require.NoError(t, lane.Load(t.Context(), []*backend.Load{newLoad(0, space, buffer.Sequence(n))}))
		for range 2 {
			require.NoError(t, lane.Update(t.Context(), []*backend.Update{newUpdate(0, changed)}))
		}
		require.EqualValues(t, n*changed, gram.Entries()-before)
	}
}

// What crosses the bus in a round decides the speed on hardware. It must not grow with the number of
// problems, but for their bytes, nor with their rows.
func TestTrafficOfARound(t *testing.T) {
	gputest.Need(t)
	const set = 64
	for name, c := range map[string]struct {
		rows     *matrix.Matrix
		tuning   gpu.Tuning
		launches int64
	}{
		"dense":  {backendtest.DenseRows(seeded(), 500, 8, 0), gpu.Tuning{}, 6},
		"cached": {backendtest.DenseRows(seeded(), 500, 8, 0), gpu.Tuning{CacheCost: 1}, 7},
		"sparse": {backendtest.SparseRows(seeded(), 500, 1e6, 10), gpu.Tuning{}, 10},
	} {
		for _, slots := range []int{1, 20} {
			space := newSpace(t, c.rows, rbf(0.1))
			gram := openGram(t, open(t, gpu.Options{Tuning: c.tuning}), space, 0)
			lane := openLane(t, gram, backend.Plan{Lanes: 1, Slots: slots, WorkingSet: set})
			loads, selections := make([]*backend.Load, slots), make([]*backend.Selection, slots)
			blocks, updates := make([]*backend.Block, slots), make([]*backend.Update, slots)
			for slot := range slots {
				loads[slot], selections[slot] = newLoad(slot, space, buffer.Sequence(500)), &backend.Selection{Slot: slot, Count: set / 2}
				blocks[slot], updates[slot] = &backend.Block{Slot: slot, Positions: buffer.Sequence(set)}, newUpdate(slot, set)
			}
			round := func() {
				for _, update := range updates { // The cache misses one row each time.
					update.Positions[0] = max(set, update.Positions[0]+1)
				}
				require.NoError(t, lane.Select(t.Context(), selections))
				require.NoError(t, lane.Block(t.Context(), blocks))
				require.NoError(t, lane.Update(t.Context(), updates))
			}
			require.NoError(t, lane.Load(t.Context(), loads))
			for range 3 { // The arenas find their sizes.
				round()
			}

			counts := gputest.Count(round)
			down, up := counts[gputest.DownloadBytes], counts[gputest.UploadBytes]
			require.EqualValues(t, slots*(4*set*set+8*set+12*set), down, "%s: the block, its gradient and the candidates", name)
			require.Less(t, up, int64(slots*(40*set+1200)), name)
			for number, want := range map[gputest.Number]int64{
				gputest.Launches: c.launches, gputest.Waits: 2, gputest.Uploads: 3, gputest.Downloads: 2, gputest.Allocations: 0, gputest.Products: 0,
			} {
				require.Equal(t, want, counts[number], "%s with %d slots: %s", name, slots, number)
			}
		}
	}
}

func TestWideRowsGoThroughCuBLAS(t *testing.T) {
	gputest.Need(t)
	for columns, products := range map[int]int64{100: 0, 400: 1} {
		space := newSpace(t, backendtest.DenseRows(seeded(), 100, columns, 0), rbf(0.003))
		gram := openGram(t, open(t, gpu.Options{Tuning: gpu.Tuning{WideWork: 1}}), space, 0)
		lane := openLane(t, gram, gram.Plan(1, 100))
		require.NoError(t, lane.Load(t.Context(), []*backend.Load{newLoad(0, space, buffer.Sequence(100))}))
		counts := gputest.Count(func() { require.NoError(t, lane.Update(t.Context(), []*backend.Update{newUpdate(0, 10)})) })
		require.Equal(t, products, counts[gputest.Products])
	}
}
