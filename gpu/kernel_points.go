//go:build gpu

package gpu

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/matrix"
)

// points is a space's rows in one precision, with the kernels that work on them.
type points struct {
	source.Variant
	module *cuda.Module
	size   int // of a value, in bytes
	tile   int // values along the side of a tile

	rows     source.Rows
	memory   []cuda.Memory
	resident bool // If not, the rows are pinned on the host, and cross the bus as they are needed.
}

func (g *gram) newPoints(ctx context.Context, precision backend.Precision) (_ *points, err error) {
	d, space := g.device, g.space
	p := &points{size: 4, rows: source.Rows{Count: space.Singles.Count}}
	p.Variant = source.Variant{Program: space.Program, Doubles: precision == backend.Double, Sparse: !space.Dense}
	if p.Doubles {
		p.size, p.Differences = 8, space.Dense && space.Kernel.Kind.Radial()
	}
	p.tile = source.TileBytes / p.size
	p.module, err = d.load(source.Products(p.Variant))
	if err != nil {
		return nil, err
	}

	var arrays []array
	switch {
	case !p.Doubles:
		arrays = arraysOf(g, p, space.Singles, &p.rows)
	case p.Sparse:
		packed, err := backend.PackAll[float64](ctx, d.pool, space)
		if err != nil {
			return nil, err
		}
		arrays = arraysOf(g, p, packed, &p.rows)
	default:
		arrays = g.denseDoubles(&p.rows)
	}
	p.memory, err = d.upload(ctx, arrays, 0.5)
	p.resident = p.memory != nil
	if err == nil && !p.resident {
		p.memory, err = d.write(ctx, arrays, d.cuda.AllocatePinned)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// arraysOf lists the arrays that make up rows.
func arraysOf[T matrix.Float](g *gram, p *points, packed *backend.Points[T], rows *source.Rows) []array {
	offset := plainArray(&rows.Offset, packed.Offset)
	if p.Differences {
		offset = plainArray(&rows.Offset, packed.Outside)
	}
	if p.Sparse {
		return []array{
			offset, plainArray(&rows.Values, packed.Values), plainArray(&rows.Columns, packed.Index), plainArray(&rows.Start, packed.Start),
		}
	}
	columns := g.space.Columns
	return []array{offset, {&rows.Values, packed.Count, g.stride * p.size, func(first int, items []byte) {
		fillPadded(items, g.stride, func(i int) []T { return packed.Values[(first+i)*columns:][:columns] })
	}}}
}

// denseDoubles is arraysOf for the rows of a dense space in float64. Most trainings need those only to
// check a few sums, so they are packed on their way, and the host never holds them. Their offsets are 0.
func (g *gram) denseDoubles(rows *source.Rows) []array {
	return []array{
		{&rows.Offset, rows.Count, 8, func(_ int, items []byte) { clear(items) }},
		{&rows.Values, rows.Count, 8 * g.stride, func(first int, items []byte) {
			var packed backend.Points[float64]
			fillPadded(items, g.stride, func(i int) []float64 {
				packed.Pack(g.space, g.space.Rows, []int32{int32(first + i)})
				return packed.Values
			})
		}},
	}
}

// fillPadded fills items with rows that are stride apart, and zeros between them.
func fillPadded[T matrix.Float](items []byte, stride int, row func(i int) []T) {
	for i, to := 0, cuda.View[T](items); len(to) > 0; i, to = i+1, to[stride:] {
		clear(to[copy(to, row(i)):stride])
	}
}

// listed returns some of the points, by a list on the device.
func (p *points) listed(list cuda.Pointer, count int) source.Rows {
	rows := p.rows
	rows.List, rows.Count = list, count
	return rows
}

// advance returns the address n values further on.
func (p *points) advance(address cuda.Pointer, n int) cuda.Pointer {
	return address + cuda.Pointer(n*p.size)
}

// narrow writes weights in the precision of the points. It divides them by a power of two, which it
// returns, so that their size cannot make float32 overflow or vanish.
func (p *points) narrow(to []byte, weights []float64) (scale float64) {
	if p.Doubles {
		copy(cuda.View[float64](to), weights)
		return 1
	}
	largest := 0.0
	for _, weight := range weights {
		largest = max(largest, math.Abs(weight))
	}
	_, exponent := math.Frexp(largest)
	scale = math.Ldexp(1, exponent-1)
	singles := cuda.View[float32](to)
	for i, weight := range weights {
		singles[i] = float32(weight / scale)
	}
	return scale
}
