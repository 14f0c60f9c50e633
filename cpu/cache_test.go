package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
)

// wideProblem is a lane over rows whose kernel values are dear enough to cache. Its calls check their results
// against float64, and return how many kernel values they computed.
type wideProblem struct {
	*testing.T
	gram       backend.Gram
	lane       backend.Lane
	arithmetic backend.Arithmetic
	random     *rand.Rand
	table      []float64
	active     []int32
	gradient   []float64
}

const wideRows, wideWorkingSet = 1100, 256

func newWideProblem(t *testing.T, cacheBytes int64) *wideProblem {
	random, pool, kernel := rand.New(rand.NewPCG(1, 2)), parallel.NewPool(3), kernels.Kernel{Kind: kernels.RBF, Gamma: 0.002}
	rows := backendtest.DenseRows(random, wideRows, 260, 0)
	space, err := backend.NewSpace(t.Context(), pool, rows, kernel)
	require.NoError(t, err)
	gram, err := cpu.New(pool).Open(t.Context(), space, cacheBytes)
	require.NoError(t, err)
	plan := gram.Plan(1, wideRows)
	require.True(t, plan.Caches)
	plan.WorkingSet = wideWorkingSet
	lane, err := gram.NewLane(plan)
	require.NoError(t, err)
	return &wideProblem{
		T: t, gram: gram, lane: lane, arithmetic: backend.Arithmetic{Kernel: kernel}, random: random,
		table: backendtest.KernelTable(kernel, rows, rows).Dense().Float64s(),
	}
}

func span(from, to int) []int32 { return buffer.Sequence(to)[from:] }

func (p *wideProblem) value(a, b int32) float64 { return p.table[int(a)*wideRows+int(b)] }

func (p *wideProblem) normals(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = p.random.NormFloat64()
	}
	return values
}

func (p *wideProblem) computed(call func() error) int {
	before := p.gram.Entries()
	require.NoError(p, call())
	return int(p.gram.Entries() - before)
}

func twoQueues(rows int) [][]float32 {
	return [][]float32{make([]float32, rows), make([]float32, rows)}
}

func (p *wideProblem) load(rows []int32) int {
	p.active, p.gradient = rows, make([]float64, len(rows))
	load := &backend.Load{Arithmetic: p.arithmetic, Rows: rows, Gradient: p.gradient, Shifts: twoQueues(len(rows))}
	return p.computed(func() error { return p.lane.Load(p.Context(), []*backend.Load{load}) })
}

func (p *wideProblem) block(positions []int32) int {
	block := &backend.Block{Positions: positions}
	count := p.computed(func() error { return p.lane.Block(p.Context(), []*backend.Block{block}) })
	worst := 0.0
	for i, a := range positions {
		for j, b := range positions {
			worst = max(worst, math.Abs(p.value(p.active[a], p.active[b])-float64(block.Singles[i*block.Stride+j])))
		}
	}
	require.Less(p, worst, 1e-5)
	return count
}

func (p *wideProblem) update(positions []int32) int {
	update := &backend.Update{Positions: positions, Steps: p.normals(len(positions)), Shifts: twoQueues(len(positions))}
	count := p.computed(func() error { return p.lane.Update(p.Context(), []*backend.Update{update}) })
	for i, row := range p.active {
		for k, position := range positions {
			p.gradient[i] -= update.Steps[k] * p.value(row, p.active[position])
		}
	}
	read := &backend.Read{Gradient: make([]float64, len(p.active))}
	require.NoError(p, p.lane.Read(p.Context(), []*backend.Read{read}))
	require.InDeltaSlice(p, p.gradient, read.Gradient, 1e-4)
	return count
}

func (p *wideProblem) sum(targets, sources []int32) int {
	sum := &backend.Sum{
		Arithmetic: p.arithmetic, Targets: targets, Sources: sources, Weights: p.normals(len(sources)), Out: make([]float64, len(targets)),
	}
	count := p.computed(func() error { return p.lane.Sum(p.Context(), []*backend.Sum{sum}) })
	want := make([]float64, len(targets))
	for i, target := range targets {
		for k, source := range sources {
			want[i] += sum.Weights[k] * p.value(target, source)
		}
	}
	require.InDeltaSlice(p, want, sum.Out, 1e-4)
	return count
}

func TestCachedValuesAreNotComputedAgain(t *testing.T) {
	p := newWideProblem(t, 0)
	p.load(span(0, 1000))
	require.Equal(t, 200*1000, p.update(span(0, 200)))
	require.Zero(t, p.update(span(50, 150)))
	require.LessOrEqual(t, p.block(span(0, 240)), 40*40)
	reversed := span(100, 230)
	slices.Reverse(reversed)
	require.LessOrEqual(t, p.block(reversed), 30*30)

	p.load(span(0, 800))
	require.Equal(t, 200*10, p.sum(span(800, 1000), span(100, 210)), "the rows that left are still columns")
	require.Zero(t, p.load(span(0, 1000)))
	require.Equal(t, 200*100, p.load(span(0, 1100)), "only the new columns are computed")
	require.Zero(t, p.update(span(0, 200)))

	p.load(span(100, 400))
	require.Zero(t, p.update(span(0, 100)), "narrowed lines are kept")
}

func TestASmallCacheEvicts(t *testing.T) {
	p := newWideProblem(t, 1<<20)
	p.load(span(0, 1000))
	p.update(span(0, 250))
	p.update(span(250, 500))
	require.Zero(t, p.update(span(490, 500)))
	require.Equal(t, 10*1000, p.update(span(0, 10)))
	for _, rows := range [][]int32{span(0, 500), span(100, 900), span(0, 1100)} {
		p.load(rows)
		p.block(span(200, 450))
		p.update(span(200, 450))
	}
}

func TestAWholeMatrixAndTheCacheShareTheirStorage(t *testing.T) {
	p := newWideProblem(t, 0)
	require.Greater(t, p.gram.Plan(1, wideRows).WholeRows, wideRows)
	for _, rows := range []int{1100, 1029} {
		p.load(span(0, rows))
		require.Less(t, p.block(span(0, rows)), rows*rows*6/10, "the matrix is symmetric")
		require.Zero(t, p.update(span(0, 700)))

		p.block(span(0, 200))
		require.GreaterOrEqual(t, p.update(span(0, 200)), 200*rows, "the block has overwritten the lines")
		require.Zero(t, p.update(span(0, 200)))
	}
}
