package cpu

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

const (
	// maxSources is the most rows that go into panels at once. It also bounds the length of a sum in
	// the element type before it moves to float64.
	maxSources = 1024
	// fewTargets is the number of sums that are cheaper with the roles of the two sides exchanged.
	fewTargets = 44
	// fewTargetsRoom is fewTargets, rounded up to whole vectors of any width.
	fewTargetsRoom = 48
	// maxGrain is the most rows that a thread takes at once.
	maxGrain = 4 * tallTile
	// grainBytes keeps a thread's rows in its second-level cache while the panels pass.
	grainBytes = 256 << 10
	// fillElements is about how many elements of panels a thread fills at once.
	fillElements = 1 << 14
	// fewDifferences is the number of columns up to which distances from differences cost next to
	// nothing more in float32, and spare unscaled data the float64 route.
	fewDifferences = 4
	// hugePageBytes is the size of the pages that large buffers get.
	hugePageBytes = 2 << 20
	// fewValues is the size of a space up to which a copy in float64 takes next to no memory.
	fewValues = 1 << 20
	// mirroredCost is the number of multiply-adds from which a value is cheaper copied than computed.
	mirroredCost = 4
)

// engine computes kernel values in one element type.
type engine[T matrix.Float] struct {
	*gram
	simd          *simd.Routines[T]
	panelSize     int
	head          int // lines in a panel
	panelElements int
	cost          float64 // multiply-adds in a float32 kernel value, or their equal in time
	dense         bool
	differences   bool // distances come from differences, not from products
	refines       bool // those of near pairs do
	usesNorms     bool // the kernel function takes the norms too

	denseProduct  simd.DenseProduct[T]
	sparseProduct simd.SparseProduct[T]

	// Where the rows are held on a grid: that, and the engine for queries that lie off it.
	grid  *grid
	plain *engine[T]
	lists *lists // the grid's

	packing  sync.Mutex
	resident atomic.Pointer[backend.Points[T]] // all rows, once packed
	gathered atomic.Int64                      // rows that were packed for one product alone
	striped  atomic.Pointer[striped[T]]        // the weights of the last expansion
	narrowed atomic.Pointer[narrowed[T]]       // likewise, where it went by output

	workers sync.Pool // of *worker, so that a thread gets back the one that is in its cache
	spare   freeList[*panels[T]]
}

func newEngine[T matrix.Float](g *gram) *engine[T] {
	e := &engine[T]{gram: g, simd: simd.For[T](g.level)}
	e.panelSize, e.head, e.cost = e.simd.PanelSize(), g.space.Head, g.space.EntryCost()
	e.dense, e.panelElements = g.space.Dense, e.head*e.panelSize
	e.chooseProducts()
	streams := 1
	if e.usesNorms {
		streams = 3
	}
	e.workers.New = func() any {
		return &worker[T]{
			engine:      e,
			partial:     simd.Aligned[T](nil, maxGrain*e.simd.Width),
			interpreter: simd.NewInterpreter(e.simd, g.space.Program, streams),
		}
	}
	e.spare.create = func() *panels[T] { return new(panels[T]) }
	return e
}

// chooseProducts picks the routines that compute the kernel's similarity.
func (e *engine[T]) chooseProducts() {
	space, precision := e.space, backend.Single
	if e.size() == 8 || space.Columns <= fewDifferences {
		precision = backend.Double
	}
	e.differences = space.NeedsDifferences(precision)
	e.refines, e.usesNorms = !e.differences && space.RefinesNearPairs(), space.Kernel.Kind.UsesNorms()

	fromDifferences := e.simd.Distances
	e.denseProduct, e.sparseProduct = e.simd.Dense, e.simd.Sparse
	if space.Kernel.Kind.Similarity() == kernels.Manhattan {
		e.denseProduct, e.sparseProduct, fromDifferences = e.simd.Minima, e.simd.Overlaps, e.simd.Manhattan
		e.cost *= 2 // A term takes two instructions.
	}
	if e.differences {
		e.denseProduct = fromDifferences
	}
}

func (*engine[T]) size() int { return int(unsafe.Sizeof(T(0))) }

// resizeShared is simd.Aligned for a buffer that all threads will fill. They first touch its new pages, each
// its own: threads that meet on a fresh huge page all wait while it is cleared.
func (e *engine[T]) resizeShared(old []T, n int) []T {
	values := simd.Aligned(old, n)
	if len(old) < n {
		_ = e.touchPages(context.Background(), values) // Only a cancelled context stops it.
	}
	return values
}

func (e *engine[T]) touchPages(ctx context.Context, values []T) error {
	return e.pool.For(ctx, len(values), hugePageBytes/e.size(), func(from, _ int) { values[from] = 0 })
}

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
	e.gathered.Add(int64(len(rows)))
	scratch.Pack(e.space, e.space.Rows, rows)
	return scratch, buffer.Sequence(len(rows))
}

// view is gather for the wide side of a product, of which a table needs only the numbers.
func (e *engine[T]) view(scratch *backend.Points[T], rows []int32) (*backend.Points[T], []int32) {
	if e.space.Table {
		return nil, rows
	}
	return e.gather(scratch, rows)
}

// grain returns how many of n rows a thread takes at once.
func (e *engine[T]) grain(n int) int {
	fitting := grainBytes / (int(e.cost+1) * e.size())
	balanced := n / (8 * e.pool.Threads())
	return max(1, min(maxGrain, fitting, balanced)/middleTile) * middleTile
}

// product puts the sources into panels, and shares out the targets among the threads.
func (e *engine[T]) product(ctx context.Context, kernel kernels.Kernel, targets int, sources []int32,
	work func(w *worker[T], p *panels[T], from, to int),
) error {
	p := e.spare.get()
	defer e.spare.put(p)
	points, rows := e.gather(&p.packed, sources)
	e.prepare(p, points, rows)
	err := e.pool.For(ctx, 1+e.panelCount(p), 1+fillElements/max(1, e.panelElements), func(from, to int) {
		for task := from; task < to; task++ {
			if task == 0 { // the longest
				e.listTail(p)
			} else {
				e.fill(p, task-1)
			}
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
func (e *engine[T]) addSums(ctx context.Context, kernel kernels.Kernel, out []float64,
	targets, sources []int32, weights []float64, scale float64,
) error {
	// The checks of many class pairs would otherwise pack each row many times.
	if 2*e.gathered.Load() > int64(e.space.Rows.Rows()) && len(e.space.Singles.Values) <= fewValues {
		if err := e.makeResident(ctx); err != nil {
			return err
		}
	}
	if len(targets) <= fewTargets && len(sources) > 4*fewTargets {
		return e.addFewSums(ctx, kernel, out, targets, sources, weights, scale)
	}
	narrowed := simd.Aligned[T](nil, min(maxSources, len(sources)+e.panelSize))
	for first := 0; first < len(sources) && len(targets) > 0; first += maxSources {
		part := sources[first:min(len(sources), first+maxSources)]
		clear(narrowed)
		for j := range part {
			narrowed[j] = T(scale * weights[first+j])
		}
		err := e.product(ctx, kernel, len(targets), part, func(w *worker[T], p *panels[T], from, to int) {
			w.sumTiles(p, targets[from:to], narrowed)
			e.simd.Total(&out[from], &w.partial[0], to-from)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addFewSums is addSums with the targets in the panels, which spares transposing the many sources.
func (e *engine[T]) addFewSums(ctx context.Context, kernel kernels.Kernel, out []float64,
	targets, sources []int32, weights []float64, scale float64,
) error {
	byTile := make([][fewTargetsRoom]float64, (len(sources)+shortTile-1)/shortTile) // summed in order, whatever the threads
	err := e.product(ctx, kernel, len(sources), targets, func(w *worker[T], p *panels[T], from, to int) {
		w.eachTile(p, sources[from:to], shortTile, func(t tile[T]) {
			w.store(t, t.lines, e.panelSize)
			for first := 0; first < t.count; first += shortTile {
				source := from + t.first + first
				sums := byTile[source/shortTile][t.panel*e.panelSize:][:t.vectors*e.simd.Width]
				e.combine(sums, weights[source:][:min(shortTile, t.count-first)], 1, func(i int) *T { return &t.lines[(first+i)*e.panelSize] })
			}
		})
	})
	for k := range byTile {
		floats.AddScaled(out[:len(targets)], scale, byTile[k][:len(targets)])
	}
	return err
}

// transpose sets to[i][toFirst + j] = from[j][fromFirst + i], for all rows i and j of the two lists.
func (e *engine[T]) transpose(to, from []*T, toFirst, fromFirst int) {
	width := e.simd.Width
	wholeTo, wholeFrom := len(to)&^(width-1), len(from)&^(width-1)
	for i := 0; i < wholeTo; i += width {
		for j := 0; j < wholeFrom; j += width {
			e.simd.Transpose(&to[i], &from[j], toFirst+j, fromFirst+i)
		}
	}
	if wholeTo == len(to) && wholeFrom == len(from) {
		return
	}
	for j, start := range from {
		first := 0
		if j < wholeFrom {
			first = wholeTo
		}
		for i, value := range unsafe.Slice(start, fromFirst+len(to))[fromFirst+first:] {
			unsafe.Slice(to[first+i], toFirst+j+1)[toFirst+j] = value
		}
	}
}

// starts returns the first elements of count rows that are stride apart, in the storage of list.
func starts[T any](list []*T, values []T, count, stride int) []*T {
	list = buffer.Resize(list, count)
	for i := range list {
		list[i] = &values[i*stride]
	}
	return list
}

// block writes K(rows, rows) to out, in rows that are stride apart. Unless values are very cheap, it computes
// those up to the diagonal, and copies each tile across it while that is in the cache.
func (e *engine[T]) block(ctx context.Context, kernel kernels.Kernel, out []T, stride int, rows []int32) error {
	if e.space.Table || e.cost < mirroredCost {
		return e.product(ctx, kernel, len(rows), rows, func(w *worker[T], p *panels[T], from, to int) {
			w.eachTile(p, rows[from:to], middleTile, func(t tile[T]) {
				w.store(t, out[(from+t.first)*stride+t.panel*e.panelSize:], stride)
			})
		})
	}
	for first := 0; first < len(rows); first += maxSources {
		if err := e.strip(ctx, kernel, out[first*stride+first:], stride, rows[first:]); err != nil {
			return err
		}
	}
	return nil
}

// strip is block for the first maxSources columns, and for their mirror image.
func (e *engine[T]) strip(ctx context.Context, kernel kernels.Kernel, out []T, stride int, rows []int32) error {
	n, grain, lines := len(rows), e.grain(len(rows)), starts(nil, out, len(rows), stride)
	return e.product(ctx, kernel, n, rows[:min(n, maxSources)], func(w *worker[T], p *panels[T], from, _ int) {
		from = (n-1)/grain*grain - from // The longest rows go first, so that the threads end together.
		points, own := w.view(&w.packed, rows[from:min(n, from+grain)])
		w.eachTileBelow(p, from, points, own, middleTile, func(t tile[T]) {
			row, column := from+t.first, t.panel*e.panelSize
			w.store(t, out[row*stride+column:], stride)
			end := row                     // of the columns to mirror
			if row+t.count > len(p.rows) { // No tile has the values to the right of the strip.
				end = len(p.rows)
			}
			if column < end {
				e.transpose(lines[column:min(end, column+e.panelSize)], lines[row:row+t.count], row, column)
			}
		})
	})
}

// mirror copies the values below a square's diagonal to their places above it.
func (e *engine[T]) mirror(square []T, stride, n int) {
	const grain = 32 // a whole number of vectors
	lines := starts(nil, square, n, stride)
	e.pool.Do(n, grain, func(from, to int) {
		e.transpose(lines[:from], lines[from:to], from, 0)
		for i := from; i < to; i++ {
			for j := from; j < i; j++ {
				square[j*stride+i] = square[i*stride+j]
			}
		}
	})
}

// fillRows writes K(targets[i], sources[j]) to into[j][offset + i].
func (e *engine[T]) fillRows(ctx context.Context, kernel kernels.Kernel, into []*T, offset int, targets, sources []int32) error {
	for first := 0; first < len(sources) && len(targets) > 0; first += maxSources {
		part := sources[first:min(len(sources), first+maxSources)]
		err := e.product(ctx, kernel, len(targets), part, func(w *worker[T], p *panels[T], from, to int) {
			w.eachTile(p, targets[from:to], tallTile, func(t tile[T]) {
				w.store(t, t.lines, e.panelSize)
				w.lines = starts(w.lines, t.lines, t.count, e.panelSize)
				e.transpose(into[first+t.panel*e.panelSize:][:len(e.panelRows(p, t.panel))], w.lines, offset+from+t.first, 0)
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
	n := buffer.RoundUp(len(out), e.simd.Width)
	out = out[:n]
	return e.pool.For(ctx, n, 2048, func(from, to int) {
		e.combine(out[from:to], weights[:len(rows)], scale, func(j int) *T { return &rows[j][from:to][0] })
	})
}

// combine adds scale·Σⱼ weights[j]·row j to out, which is whole vectors long. start gives a row's first element.
func (e *engine[T]) combine(out, weights []float64, scale float64, start func(j int) *T) {
	var starts [simd.CombinedRows]*T
	var narrowed [simd.CombinedRows]T
	for first := 0; first < len(weights); first += simd.CombinedRows {
		for k := range starts {
			starts[k], narrowed[k] = start(min(first+k, len(weights)-1)), 0
			if first+k < len(weights) {
				narrowed[k] = T(scale * weights[first+k])
			}
		}
		e.simd.Combine(&out[0], &starts, &narrowed, len(out))
	}
}
