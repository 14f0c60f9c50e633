package cpu

import (
	"context"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// grid is a way to hold rows whose values take few levels, so that their distances are exact in
// integers and several times cheaper. Such rows are dense Points of float32 whose bits are other things.
type grid struct {
	words int     // elements in a row
	cost  float64 // of a distance, in float32 multiply-adds
	unit  float64 // the similarity that one unit of a product stands for
	// encode sets point i from the packed point i, and reports whether that lies on the grid.
	encode func(points, packed *backend.Points[float32], i int) bool
	// product is the routine for such points. It takes their Offset by row, and their Outside for the panels.
	product simd.DenseProduct[float32]
	// lists is nil unless the rows are lists, which have panels of their own kind.
	lists *lists
}

func (g *grid) newPoints(count int) *backend.Points[float32] {
	return &backend.Points[float32]{
		Count: count, Values: hugepage.Make[float32](count * g.words),
		Offset: make([]float32, count), Outside: make([]float32, count), SquaredNorm: make([]float32, count),
	}
}

// encodeRange encodes some packed points, and reports whether all lie on the grid.
func (g *grid) encodeRange(points, packed *backend.Points[float32], from, to int) bool {
	for i := from; i < to; i++ {
		if packed.Outside[i] != 0 || !g.encode(points, packed, i) {
			return false
		}
	}
	return true
}

// newGridEngine returns an engine over the space's rows on a grid, or nil if they or the processor allow
// none.
func newGridEngine(ctx context.Context, g *gram) (*engine[float32], error) {
	if g.space.Table || !g.space.Kernel.Kind.Normalised() || len(g.space.Singles.Values) == 0 {
		return nil, nil
	}
	for _, find := range []func(*parallel.Pool, *backend.Space, *simd.Routines[float32]) *grid{findBits, findBytes} {
		grid := find(g.pool, g.space, g.singles.simd)
		if grid == nil {
			continue
		}
		points := grid.newPoints(g.space.Singles.Count)
		var stray atomic.Bool
		err := g.pool.For(ctx, points.Count, 256, func(from, to int) {
			if !stray.Load() && !grid.encodeRange(points, g.space.Singles, from, to) {
				stray.Store(true)
			}
		})
		if err != nil {
			return nil, err
		}
		if !stray.Load() {
			e := newEngine[float32](g)
			e.grid, e.plain, e.head, e.cost = grid, g.singles, grid.words, grid.cost
			e.denseProduct, e.dense, e.differences, e.refines = grid.product, true, false, false
			e.panelElements = e.head * e.panelSize
			if grid.lists != nil {
				e.lists, e.panelElements = grid.lists, grid.lists.panelElements()
			}
			e.resident.Store(points)
			return e, nil
		}
	}
	return nil, nil
}

// forQueries returns the engine that can take the packed queries, and the form in which it does.
func (e *engine[T]) forQueries(packed *backend.Points[T]) (*engine[T], *backend.Points[T]) {
	if e.grid == nil {
		return e, packed
	}
	points := e.grid.newPoints(packed.Count)
	if !e.grid.encodeRange(points, any(packed).(*backend.Points[float32]), 0, packed.Count) {
		return e.plain, packed
	}
	return e, any(points).(*backend.Points[T])
}
