//go:build gpu

package gpu

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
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

func newPoints[T backend.Float](ctx context.Context, g *gram, packed *backend.Points[T]) (_ *points, err error) {
	size, d := cuda.SizeOf[T](1), g.device
	p := &points{size: size, tile: source.TileBytes / size, rows: source.Rows{Count: packed.Count}}
	p.Variant = source.Variant{Program: g.space.Program, Doubles: size == 8, Sparse: !g.space.Dense}
	p.Differences = p.Doubles && g.space.Dense && g.space.Kernel.Kind.Radial()
	if p.module, err = d.load(source.Products(p.Variant)); err != nil {
		return nil, err
	}
	free, err := d.cuda.Available()
	if err != nil {
		return nil, err
	}

	arrays := arraysOf(g, p, packed, &p.rows)
	for _, a := range arrays {
		free -= 2 * a.count * a.itemSize
	}
	allocate := d.cuda.AllocatePinned
	if p.resident = free >= 0; p.resident {
		allocate = d.cuda.Allocate
	}
	for _, a := range arrays {
		memory, err := allocate(a.count * a.itemSize)
		if err == nil {
			p.memory, *a.address = append(p.memory, memory), memory.Address
			err = d.cuda.Write(ctx, memory, a.count, a.itemSize, a.fill)
		}
		if err != nil {
			_ = d.cuda.Free(p.memory...) // The first failure is the one to report.
			return nil, err
		}
	}
	return p, nil
}

// array is one of the arrays of some points, as the device holds it.
type array struct {
	address         *cuda.Pointer // receives its place
	count, itemSize int
	fill            func(first int, items []byte)
}

func plainArray[T any](address *cuda.Pointer, values []T) array {
	return array{address, len(values), cuda.SizeOf[T](1), func(first int, items []byte) {
		copy(cuda.View[T](items), values[first:])
	}}
}

// arraysOf lists the arrays that make up rows.
func arraysOf[T backend.Float](g *gram, p *points, packed *backend.Points[T], rows *source.Rows) []array {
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
	return []array{offset, {&rows.Values, packed.Count, g.stride * p.size, func(row int, items []byte) {
		for to := cuda.View[T](items); len(to) > 0; to, row = to[g.stride:], row+1 {
			copy(to, packed.Values[row*columns:][:columns])
			clear(to[columns:g.stride])
		}
	}}}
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
