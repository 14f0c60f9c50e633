package cpu

import (
	"context"
	"math"
	"sync/atomic"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/hugepage"
)

// The widths of dense rows that are worth holding as bytes, and whose squared distances fit in an int32.
const (
	minByteColumns = 32
	maxByteColumns = math.MaxInt32 / (255 * 255)
)

// grid describes rows whose values all lie a whole number of steps, from 0 to 255, above their column's
// lowest: pixels, counts, indicators. Distances between them are exact in integers, and a processor
// with byte products computes them four times as fast.
//
// Such rows are held as Points of float32 whose bits are other things: Values has four bytes to an
// element, and Offset and Outside are the int32 terms that simd.Routines' Bytes takes.
type grid struct {
	step float32
	low  []float32 // by column
}

// findGrid guesses the grid of a space from its first rows, or returns nil.
func findGrid(space *backend.Space) *grid {
	columns, values := space.Columns, space.Singles.Values
	if !space.Dense || space.Table || !space.Kernel.Kind.Radial() || columns < minByteColumns || columns > maxByteColumns || len(values) == 0 {
		return nil
	}
	// A step is seen most accurately in a value far from its centre.
	smallest, largest := math.Inf(1), 0.0
	sample := values[:min(len(values), 64*columns)]
	for _, v := range sample {
		if size := math.Abs(float64(v)); size > 0 {
			smallest, largest = min(smallest, size), max(largest, size)
		}
	}
	steps := math.Round(largest / smallest)
	if !(steps >= 1 && steps <= 255) {
		return nil
	}
	g := &grid{step: float32(largest / steps), low: make([]float32, columns)}
	for i := 0; i < len(values); i += columns {
		for j, v := range values[i:][:columns] {
			if v < g.low[j] {
				g.low[j] = v
			}
		}
		if i+columns == len(sample) && !g.encode(g.newPoints(1), 0, values[:columns]) {
			return nil
		}
	}
	return g
}

func (g *grid) words() int { return (len(g.low) + 3) / 4 }

func (g *grid) newPoints(count int) *backend.Points[float32] {
	return &backend.Points[float32]{
		Count: count, Values: hugepage.Make[float32](count * g.words()),
		Offset: make([]float32, count), Outside: make([]float32, count),
	}
}

// encode sets point i from a packed row, and reports whether that lies on the grid.
func (g *grid) encode(points *backend.Points[float32], i int, row []float32) bool {
	const (
		rounding = 255 * 3e-7 // in steps: what float32 does to values that were exact
		snap     = 3 << 22    // adding this leaves the nearest whole number in the low bits
	)
	bytes := unsafe.Slice((*uint8)(unsafe.Pointer(&points.Values[i*g.words()])), len(row))
	perStep, low := 1/g.step, g.low[:len(row)]
	var sum, squares, strays uint32
	for j, v := range row {
		steps := (v - low[j]) * perStep
		snapped := float32(steps + snap)
		whole := math.Float32bits(snapped) - math.Float32bits(snap)
		if miss := steps - (snapped - snap); whole > 255 || miss*miss > rounding*rounding {
			strays++
		}
		bytes[j], sum, squares = uint8(whole), sum+whole, squares+whole*whole
	}
	points.Offset[i], points.Outside[i] = math.Float32frombits(-squares), math.Float32frombits(256*sum-squares)
	return strays == 0
}

// encodeRange encodes packed points from first to last, and reports whether all lie on the grid.
func (g *grid) encodeRange(points, packed *backend.Points[float32], from, to int) bool {
	for i := from; i < to; i++ {
		if packed.Outside[i] != 0 || !g.encode(points, i, packed.Values[i*len(g.low):][:len(g.low)]) {
			return false
		}
	}
	return true
}

// newByteEngine returns an engine over the space's rows as bytes, or nil if they or the processor do
// not allow one.
func newByteEngine(ctx context.Context, g *gram) (*engine[float32], error) {
	if g.singles.simd.Bytes == nil {
		return nil, nil
	}
	grid := findGrid(g.space)
	if grid == nil {
		return nil, nil
	}
	points := grid.newPoints(g.space.Singles.Count)
	var stray atomic.Bool
	err := g.pool.For(ctx, points.Count, 256, func(from, to int) {
		if !stray.Load() && !grid.encodeRange(points, g.space.Singles, from, to) {
			stray.Store(true)
		}
	})
	if err != nil || stray.Load() {
		return nil, err
	}
	e := newEngine[float32](g)
	e.grid, e.head, e.cost = grid, grid.words(), float64(grid.words())
	e.resident.Store(points)
	return e, nil
}

// forQueries returns the engine that can take the packed queries, and the form in which it does.
func (e *engine[T]) forQueries(packed *backend.Points[T]) (*engine[T], *backend.Points[T]) {
	if e.grid == nil {
		return e, packed
	}
	points := e.grid.newPoints(packed.Count)
	if !e.grid.encodeRange(points, any(packed).(*backend.Points[float32]), 0, packed.Count) {
		return e.floats, packed
	}
	return e, any(points).(*backend.Points[T])
}
