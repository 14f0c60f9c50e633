//go:build gpu

package gpu

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
)

// cacheShare divides the spare memory, to give the limit on all of a gram's caches.
const cacheShare = 3

// gram implements backend.Gram.
//
// Of the memory that is free when it opens, the points may take a half, or else stay on the host. Of
// the rest, lanes plan for a half and caches for a third.
type gram struct {
	device *device
	space  *backend.Space
	stride int // of a dense row

	spare      int          // bytes that the points left free
	scratch    int          // for each lane
	cacheBytes int          // for the lanes of one plan
	cacheUsed  atomic.Int64 // by those of all plans
	entries    atomic.Int64

	// By precision. Points are made when first used, which must not hold up lanes that use the others.
	points [backend.Double + 1]*points
	making [backend.Double + 1]sync.Mutex

	modules [backend.Double + 1]atomic.Pointer[cuda.Module] // those that were asked for
}

func (d *device) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	if max(space.Singles.Count, space.Columns) > maxSide {
		return nil, d.named(fmt.Errorf("the data has more than %d rows or used columns", maxSide))
	}
	g := &gram{device: d, space: space, stride: buffer.RoundUp(space.Columns, source.Depth)}
	if g.expectsBLAS() {
		go func() { _ = parallel.Guard(d.cuda.OpenBLAS) }() // A product that wants it asks again.
	}
	_, err := g.pointsFor(ctx, backend.Single)
	if err == nil {
		g.spare, err = d.cuda.Available()
	}
	if err != nil {
		_ = g.free() // The first failure is the one to report.
		return nil, d.named(err)
	}
	g.scratch, g.cacheBytes = min(d.tuning.ScratchBytes, g.spare/32), g.spare/cacheShare
	if cacheBytes > 0 {
		g.cacheBytes = min(g.cacheBytes, int(cacheBytes))
	}
	return g, nil
}

// compile starts to compile the kernels of one precision.
func (g *gram) compile(precision backend.Precision) (*cuda.Module, error) {
	if module := g.modules[precision].Load(); module != nil {
		return module, nil
	}
	module, err := g.device.module(source.Products(source.VariantFor(g.space, precision)))
	if err == nil {
		g.modules[precision].Store(module)
	}
	return module, err
}

// pointsFor returns the space's points in one precision, with the listed rows uploaded.
func (g *gram) pointsFor(ctx context.Context, precision backend.Precision, rows ...[]int32) (*points, error) {
	g.making[precision].Lock()
	defer g.making[precision].Unlock()
	if g.points[precision] == nil {
		p, err := g.newPoints(ctx, precision)
		if err != nil {
			return nil, err
		}
		g.points[precision] = p
	}
	p := g.points[precision]
	if p.Doubles {
		return p, g.uploadMissing(ctx, p, rows)
	}
	return p, nil
}

// entryCost estimates the time for one value of a product, in multiply-adds of the dense kernel. A
// sparse one reads memory for each, where a dense one finds its operands in registers.
func (g *gram) entryCost() float64 {
	if g.space.Dense {
		return g.space.EntryCost()
	}
	return 4 * g.space.EntryCost()
}

// Plan uses several lanes, so that one's pair updates on the host hide behind another's products, and
// gives a lane so many problems that one launch fills the device.
func (g *gram) Plan(problems, rows int) backend.Plan {
	const (
		smallestSet = 256
		rowBytes    = 128  // in a slot, and in the arenas while it is loaded or summed
		reviewWork  = 1400 // multiply-adds of a multiprocessor in the 10 ns that the host spends on a row
	)
	tuning, room := &g.device.tuning, g.spare/2
	problems, rows = max(1, problems), max(1, rows)
	// The solver sizes its working sets, but a lane must have pinned room for the largest. So a problem
	// gets what its size plainly repays, or else its share of that room.
	repaid := max(smallestSet, rows/8)
	if rows <= 2*smallestSet {
		repaid = rows
	}
	share := int(math.Sqrt(float64(tuning.BlockBytes / cuda.SizeOf[float32](divideUp(problems, tuning.Lanes)))))
	set := min(tuning.WorkingSet, buffer.RoundUp(min(rows, max(repaid, share-share%backend.BlockAlignment)), backend.BlockAlignment))
	for set > backend.BlockAlignment && 8*cuda.SizeOf[float64](set*set) > room {
		set /= 2
	}
	blockBytes := cuda.SizeOf[float32](set * set)
	slotBytes, laneBytes := rowBytes*rows+6*blockBytes, 3*g.scratch
	lanes := max(1, min(problems, g.device.pool.Threads(), tuning.Lanes, room/(laneBytes+slotBytes)))
	slots := min(divideUp(problems, lanes), divideUp(tuning.LaneRows, rows), tuning.BlockBytes/blockBytes, (room/lanes-laneBytes)/slotBytes)
	reviewCost := reviewWork * float64(g.device.cuda.Multiprocessors) / (g.entryCost() + backend.KernelFunctionCost)
	return backend.Plan{Lanes: lanes, Slots: max(1, slots), WorkingSet: set, ReviewCost: int(reviewCost)}
}

func (g *gram) Entries() int64 { return g.entries.Load() }

// Close lets the compiler finish, so that the next run finds every kernel in the cache.
func (g *gram) Close() error {
	for precision := range g.modules {
		if module := g.modules[precision].Load(); module != nil {
			module.WaitForCompiler()
		}
	}
	return g.free()
}

func (g *gram) free() error {
	var memory []cuda.Memory
	for precision, p := range g.points {
		if p != nil {
			memory, g.points[precision] = append(memory, p.memory...), nil
		}
	}
	return g.device.named(g.device.cuda.Free(memory...))
}
