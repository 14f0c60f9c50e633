package cpu

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"gputrain/backend"
	"gputrain/cpu/simd"
	"gputrain/kernels"
)

const (
	// maxSources is the most rows that go into panels at once. It also bounds the length of a sum in
	// the element type before it moves to float64.
	maxSources = 1024
	// maxGrain is the most rows that a thread takes at once.
	maxGrain = 4 * tallTile
	// grainBytes keeps a thread's rows in its second-level cache while the panels pass.
	grainBytes = 256 << 10
	// fewDifferences is the number of columns up to which distances from differences cost next to
	// nothing more in float32, and spare unscaled data the float64 route.
	fewDifferences = 4
)

// engine computes kernel values in one element type.
type engine[T backend.Float] struct {
	*gram
	simd        *simd.Routines[T]
	lanes       int
	differences bool // distances come from differences, not from products

	packing  sync.Mutex
	resident atomic.Pointer[backend.Points[T]] // all rows, once packed

	workers, spare sync.Pool // of *worker and *panels
}

func newEngine[T backend.Float](g *gram) *engine[T] {
	e := &engine[T]{gram: g, simd: simd.For[T](g.level)}
	e.lanes = e.simd.Lanes()
	e.differences = g.space.Kernel.Kind.Radial() && g.space.Dense && (e.size() == 8 || g.space.Columns <= fewDifferences)
	e.workers.New = func() any {
		return &worker[T]{
			engine:      e,
			partial:     simd.Aligned[T](nil, maxGrain*e.simd.Width),
			interpreter: simd.NewInterpreter(e.simd, g.space.Program, 1),
		}
	}
	e.spare.New = func() any { return new(panels[T]) }
	return e
}

func (*engine[T]) size() int { return int(unsafe.Sizeof(T(0))) }

// makeResident packs all rows, for training. A few sums are cheaper from rows packed as they go.
func (e *engine[T]) makeResident(ctx context.Context) error {
	e.packing.Lock()
	defer e.packing.Unlock()
	if e.resident.Load() != nil {
		return nil
	}
	points, err := backend.PackAll[T](ctx, e.pool, e.space)
	e.resident.Store(points)
	return err
}

// gather returns points that hold the given rows of the space, and their places in those points.
func (e *engine[T]) gather(scratch *backend.Points[T], rows []int32) (*backend.Points[T], []int32) {
	if points := e.resident.Load(); points != nil {
		return points, rows
	}
	scratch.Pack(e.space, e.space.Rows, rows)
	return scratch, backend.Sequence(len(rows))
}

// view is gather for the wide side of a product, of which a precomputed kernel needs only the numbers.
func (e *engine[T]) view(scratch *backend.Points[T], rows []int32) (*backend.Points[T], []int32) {
	if e.space.Kernel.Kind == kernels.Precomputed {
		return nil, rows
	}
	return e.gather(scratch, rows)
}

func (e *engine[T]) offsets(points *backend.Points[T]) []T {
	if e.differences {
		return points.Outside
	}
	return points.Offset
}

// grain returns how many of n rows a thread takes at once.
func (e *engine[T]) grain(n int) int {
	fitting := grainBytes / (int(e.space.EntryCost()+1) * e.size())
	balanced := n / (8 * e.pool.Threads())
	return max(1, min(maxGrain, fitting, balanced)/shortTile) * shortTile
}

// product puts the sources into panels, and shares out the targets among the threads.
func (e *engine[T]) product(ctx context.Context, kernel kernels.Kernel, targets int, sources []int32,
	work func(w *worker[T], p *panels[T], from, to int),
) error {
	p := e.spare.Get().(*panels[T])
	defer e.spare.Put(p)
	points, rows := e.gather(&p.packed, sources)
	e.prepare(p, points, rows)
	err := e.pool.For(ctx, e.panelCount(p), 1+1024/max(1, e.space.Head), func(from, to int) {
		for panel := from; panel < to; panel++ {
			e.fill(p, panel)
		}
	})
	if err != nil {
		return err
	}
	return e.pool.For(ctx, targets, e.grain(targets), func(from, to int) {
		w := e.worker(kernel)
		defer w.release()
		work(w, p, from, to)
	})
}

// addSums adds scale·K(targets, sources)·weights to out.
func (e *engine[T]) addSums(ctx context.Context, kernel kernels.Kernel, out []float64, targets, sources []int32, weights []float64, scale float64) error {
	narrowed := simd.Aligned[T](nil, min(maxSources, len(sources)+e.lanes))
	for first := 0; first < len(sources) && len(targets) > 0; first += maxSources {
		part := sources[first:min(len(sources), first+maxSources)]
		clear(narrowed)
		for j := range part {
			narrowed[j] = T(scale * weights[first+j])
		}
		err := e.product(ctx, kernel, len(targets), part, func(w *worker[T], p *panels[T], from, to int) {
			w.sweep(p, 0, targets[from:to], shortTile, func(t tile[T]) {
				w.finishers(t).Sum(&t.lines[0], t.vectors, t.count, w.interpreter.Uniforms(),
					&narrowed[t.panel*e.lanes], &w.partial[t.first*e.simd.Width])
			})
			e.simd.Total(&out[from], &w.partial[0], to-from)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// block writes K(rows, rows) to out, in rows that are stride apart.
func (e *engine[T]) block(ctx context.Context, kernel kernels.Kernel, out []T, stride int, rows []int32) error {
	// Copying a value across the diagonal costs about as much as 32 multiply-adds in vectors.
	mirrored := e.space.EntryCost() > 2*32 && !e.hasTail()
	return e.product(ctx, kernel, len(rows), rows, func(w *worker[T], p *panels[T], from, to int) {
		firstPanel := 0
		if mirrored {
			firstPanel = from / e.lanes
		}
		w.sweep(p, firstPanel, rows[from:to], shortTile, func(t tile[T]) {
			w.store(t, out[(from+t.first)*stride+t.panel*e.lanes:], stride)
		})
		// Each row takes copies of the columns left of where its own range of rows began computing.
		for row := to; mirrored && row < len(rows); row++ {
			grain := e.grain(len(rows))
			computedFrom := row / grain * grain / e.lanes * e.lanes
			for column := from; column < min(to, computedFrom); column++ {
				out[row*stride+column] = out[column*stride+row]
			}
		}
	})
}

// scatter writes K(targets[i], sources[j]) to into[j][places[i]].
func (e *engine[T]) scatter(ctx context.Context, kernel kernels.Kernel, into [][]T, places, targets, sources []int32) error {
	for first := 0; first < len(sources) && len(targets) > 0; first += maxSources {
		part := sources[first:min(len(sources), first+maxSources)]
		err := e.product(ctx, kernel, len(targets), part, func(w *worker[T], p *panels[T], from, to int) {
			w.sweep(p, 0, targets[from:to], shortTile, func(t tile[T]) {
				w.store(t, t.lines, e.lanes)
				for lane := range e.panelRows(p, t.panel) {
					row := into[first+t.panel*e.lanes+lane]
					for i, place := range places[from+t.first:][:t.count] {
						row[place] = t.lines[i*e.lanes+lane]
					}
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addRows adds scale·Σⱼ weights[j]·rows[j] to out. Out's capacity and the rows reach a whole vector.
func (e *engine[T]) addRows(ctx context.Context, out []float64, rows [][]T, weights []float64, scale float64) error {
	n := roundUp(len(out), e.simd.Width)
	out = out[:n]
	return e.pool.For(ctx, n, 2048, func(from, to int) {
		for first := 0; first < len(rows); first += simd.CombinedRows {
			var starts [simd.CombinedRows]*T
			var narrowed [simd.CombinedRows]T
			for k := range starts {
				starts[k] = &rows[min(first+k, len(rows)-1)][from:to][0]
				if first+k < len(rows) {
					narrowed[k] = T(scale * weights[first+k])
				}
			}
			e.simd.Combine(&out[from], &starts, &narrowed, to-from)
		}
	})
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
