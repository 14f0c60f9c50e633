// Package cpu is the backend that runs everywhere: Go over the vector routines of package simd, on
// all the threads of a pool.
//
// Kernel values are made a tile at a time and used while they are in the first-level cache. One side
// of a product, the few rows that changed, is transposed into panels. The other is read where it
// lies, through a list of rows, so that class pairs and shrunk problems need no copy of the data.
//
// The files here compute kernel values, and landmarks*.go train on them. Linear descent is in internal/descent.
package cpu

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/cpu/internal/descent"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// Where the caller does not bound the kernel caches, they have a share of the memory at hand, within limits.
const (
	cacheShare                   = 1.0 / 8
	minCacheBytes, maxCacheBytes = 512 << 20, 4 << 30
)

// Name is the device's name.
const Name = "cpu"

// DefaultCacheBytes returns the bound on a space's kernel caches where the caller gives none. It is
// no less than the packed rows take.
func DefaultCacheBytes(space *backend.Space) int64 {
	share := int64(cacheShare * float64(memory.Limit()))
	return max(minCacheBytes, min(share, maxCacheBytes), 4*int64(len(space.Singles.Values)))
}

type device struct {
	*descent.Descender
	pool  *parallel.Pool
	level simd.Level
}

// New returns the CPU as a device, with the widest vector instructions that it has.
func New(pool *parallel.Pool) backend.Device { return NewAt(pool, simd.Best()) }

// NewAt is New with one of simd.Levels.
func NewAt(pool *parallel.Pool, level simd.Level) backend.Device {
	return &device{descent.New(pool, level), pool, level}
}

func (*device) Name() string { return Name }
func (*device) Close() error { return nil }

func (d *device) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	g := &gram{device: d, space: space, cacheBytes: cacheBytes}
	if cacheBytes == 0 {
		g.cacheBytes = DefaultCacheBytes(space)
	}
	g.singles, g.doubles = newEngine[float32](g), newEngine[float64](g)
	g.singles.resident.Store(space.Singles)
	exact, err := newGridEngine(ctx, g)
	if exact != nil {
		g.singles = exact
	}
	return g, err
}

// ValueCost returns the time that a kernel value between rows of a space takes in float32, counted in dense
// multiply-adds. Products of bytes or bits make it far less than the number of columns.
func ValueCost(ctx context.Context, pool *parallel.Pool, space *backend.Space) (float64, error) {
	g, err := New(pool).Open(ctx, space, 0)
	if err != nil {
		return 0, err
	}
	return g.(*gram).singles.valueCost() + backend.KernelFunctionCost, nil
}

type gram struct {
	*device
	space      *backend.Space
	cacheBytes int64
	singles    *engine[float32]
	doubles    *engine[float64]
	idle       sync.Pool // of *slot, whose buffers the next job reuses
	entries    atomic.Int64
}

func (g *gram) Entries() int64 { return g.entries.Load() }
func (*gram) Close() error     { return nil }

// Plan gives each thread a problem of its own. Threads without one help the others.
func (g *gram) Plan(problems, rows int) backend.Plan {
	const rowTime = 900 // what the host takes to review a row, in multiply-adds of one thread
	lanes := max(1, min(problems, g.pool.Threads()))
	reviewCost := rowTime * float64(g.pool.Threads()/lanes) / (g.singles.valueCost() + backend.KernelFunctionCost)
	plan := backend.Plan{Lanes: lanes, Slots: 1, WorkingSet: 4096, Rows: rows, ReviewCost: int(reviewCost), Caches: g.singles.caches()}
	if g.singles.valueTime() >= wholeTime {
		const mostPadding = 2 * backend.BlockAlignment // of a block's row
		values := g.cacheBytes / int64(lanes*g.singles.size())
		plan.WholeRows = max(0, int(math.Sqrt(float64(values)))-mostPadding)
	}
	return plan
}

func (g *gram) NewLane(plan backend.Plan) (backend.Lane, error) {
	g.pool.Hold()
	l, cacheBytes := &lane{gram: g}, g.cacheBytes/int64(plan.Lanes*plan.Slots)
	for range plan.Slots {
		s, _ := g.idle.Get().(*slot)
		if s == nil || s.cacheBytes != cacheBytes {
			s = &slot{cacheBytes: cacheBytes}
		}
		s.plan = plan
		l.slots = append(l.slots, s)
	}
	return l, nil
}

func (g *gram) Expand(ctx context.Context, a backend.Arithmetic, queries, weights *matrix.Matrix, out []float64) error {
	if a.Precision == backend.Double {
		return g.doubles.expand(ctx, a.Kernel, queries, weights, out)
	}
	return g.singles.expand(ctx, a.Kernel, queries, weights, out)
}
