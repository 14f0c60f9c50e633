package cpu

import (
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// The heights of a tile. All but a tall one share the first-level cache with a panel.
const (
	shortTile  = 4 * simd.RowGroup
	middleTile = 8 * simd.RowGroup // also a whole number of vectors
	tallTile   = 16 * simd.RowGroup
)

// tile holds the similarities of some rows (its lines) to the points of one panel (the elements of a line).
type tile[T matrix.Float] struct {
	lines          []T
	first, count   int // of the rows, in the list that eachTile was given
	panel, vectors int
}

// worker is the scratch space of one thread.
type worker[T matrix.Float] struct {
	*engine[T]
	packed  backend.Points[T]
	tiles   []T
	partial []T // zero between uses
	lines   []*T

	kernel      kernels.Kernel
	interpreter *simd.Interpreter[T]
	fused       *simd.Finishers[T] // nil if the interpreter must apply the kernel function
	tables      []T                // for the product of lists
	norms       norms[T]
	near        near[T]

	expansion expansion[T]
}

// worker takes scratch space, set to compute the kernel, from the engine's pool. Release it afterwards.
func (e *engine[T]) worker(kernel kernels.Kernel) *worker[T] {
	w := e.workers.Get().(*worker[T])
	if w.kernel != kernel {
		w.kernel, w.fused = kernel, fusedFinishers(e.simd, kernel.Kind)
		if e.grid != nil {
			kernel = kernel.InUnits(e.grid.unit)
		}
		w.interpreter.Bind(kernel.Parameters()...)
		if e.lists != nil {
			w.tables = any(e.lists.tables(kernel.Parameters())).([]T)
			if e.lists.givesKernelValues() {
				w.fused = &e.simd.Plain
			}
		}
	}
	return w
}

func (w *worker[T]) release() { w.workers.Put(w) }

// eachTile visits the tiles of the given rows of the space against the panels.
func (w *worker[T]) eachTile(p *panels[T], rows []int32, height int, visit func(tile[T])) {
	points, rows := w.view(&w.packed, rows)
	w.eachTileOf(p, points, rows, height, visit)
}

// eachTileOf is eachTile for rows of any points.
func (w *worker[T]) eachTileOf(p *panels[T], points *backend.Points[T], rows []int32, height int, visit func(tile[T])) {
	w.eachTileBelow(p, len(p.rows), points, rows, height, visit)
}

// eachTileBelow is eachTileOf where rows[i] needs only the panels' points up to diagonal + i. A tile
// reaches as far as its last row needs.
func (w *worker[T]) eachTileBelow(p *panels[T], diagonal int, points *backend.Points[T], rows []int32, height int, visit func(tile[T])) {
	panelSize, width, hasTail := w.panelSize, w.simd.Width, w.hasTail()
	count, together := (min(len(p.rows), diagonal+len(rows))+panelSize-1)/panelSize, 1
	if hasTail { // A row's tail is looked up once for all panels.
		together, height = count, tallTile
	}
	size, entries := height*panelSize, 0
	w.tiles = simd.Aligned(w.tiles, together*size)
	for panel := 0; panel < count; panel += together {
		for first := 0; first < len(rows); first += height {
			part := rows[first:min(len(rows), first+height)]
			needed := min(len(p.rows), diagonal+first+len(part)) - panel*panelSize // points from this panel on
			vectors := func(k int) int {
				if left := needed - k*panelSize; left < panelSize {
					return (left + width - 1) / width
				}
				return simd.PanelVectors
			}
			tiles := 0
			for ; tiles < together && tiles*panelSize < needed; tiles++ {
				w.multiply(w.tiles[tiles*size:], p, panel+tiles, vectors(tiles), points, part)
			}
			if hasTail {
				w.addTail(w.tiles, p, tiles, points, part)
			}
			for k := range tiles {
				t := tile[T]{w.tiles[k*size:][:len(part)*panelSize], first, len(part), panel + k, vectors(k)}
				if w.usesNorms || w.refines {
					w.complete(t, p, points, part)
				}
				visit(t)
				entries += len(part) * min(panelSize, needed-k*panelSize)
			}
		}
	}
	w.entries.Add(int64(entries))
}

// sumTiles adds the weighted kernel values of each of the rows against all panels to that row's vector in partial.
func (w *worker[T]) sumTiles(p *panels[T], rows []int32, weights []T) {
	if w.lists != nil && w.lists.givesKernelValues() {
		sumLists(any(w).(*worker[float32]), any(p).(*panels[float32]), rows, any(weights).([]float32))
		return
	}
	w.eachTile(p, rows, middleTile, func(t tile[T]) {
		w.sum(t, weights[t.panel*w.panelSize:], w.partial[t.first*w.simd.Width:])
	})
}

// complete makes the products of some rows with a panel ready for the kernel function.
func (w *worker[T]) complete(t tile[T], p *panels[T], points *backend.Points[T], rows []int32) {
	switch {
	case w.usesNorms:
		w.norms.rows = pick(w.norms.rows, points.SquaredNorm, rows)
		w.norms.points = p.norms[t.panel*w.panelSize:][:len(w.panelRows(p, t.panel))]
	case w.refines:
		w.refineNearPairs(t, p, points, rows)
	}
}

// multiply computes one tile over the head columns.
func (w *worker[T]) multiply(lines []T, p *panels[T], panel, vectors int, points *backend.Points[T], rows []int32) {
	e := w.engine
	if e.space.Table {
		clear(lines[:len(rows)*e.panelSize])
		for point, source := range e.panelRows(p, panel) {
			values := p.points.Values[int(source)*e.space.Columns:][:e.space.Columns]
			for i, row := range rows {
				lines[i*e.panelSize+point] = values[row]
			}
		}
		return
	}
	columns, bias := &p.lines[panel*e.panelElements], &p.bias[panel*e.panelSize]
	values, offsets := unsafe.SliceData(points.Values), &points.Offset[0]
	if e.differences {
		offsets = &points.Outside[0]
	}
	if e.lists != nil {
		bias = &w.tables[0]
	}
	if e.dense {
		e.denseProduct(&lines[0], columns, bias, vectors, values, offsets, &rows[0], len(rows), e.head)
	} else {
		e.sparseProduct(&lines[0], columns, bias, vectors, values, offsets, &rows[0], len(rows),
			unsafe.SliceData(points.Index), &points.Start[0], &points.HeadEnd[0])
	}
}
