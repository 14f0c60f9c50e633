//go:build gpu

package gpu

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/kernels"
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
	resident bool   // If not, the rows are pinned on the host, and cross the bus as they are needed.
	uploaded []bool // by row, in float64; all rows in float32 are uploaded at once
}

func (g *gram) newPoints(ctx context.Context, precision backend.Precision) (*points, error) {
	module, err := g.compile(precision)
	if err != nil {
		return nil, err
	}
	p := &points{Variant: source.VariantFor(g.space, precision), module: module, size: 4, rows: source.Rows{Count: g.space.Singles.Count}}
	var arrays []array
	if p.Doubles {
		p.size, p.uploaded = 8, make([]bool, p.rows.Count)
		arrays = g.emptyDoubles(&p.rows)
	} else {
		arrays = arraysOf(g, p, g.space.Singles, &p.rows)
	}
	p.tile = source.TileBytes / p.size

	p.memory, p.resident, err = g.device.place(ctx, arrays, 0.5)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// offsetsOf returns the offsets that the points' kernels add to a similarity, or the norms that they take.
func offsetsOf[T matrix.Float](p *points, packed *backend.Points[T]) []T {
	switch {
	case p.Differences:
		return packed.Outside
	case p.Similarity == kernels.ProductAndNorms:
		return packed.SquaredNorm
	}
	return packed.Offset
}

// arraysOf lists the arrays that make up rows.
func arraysOf[T matrix.Float](g *gram, p *points, packed *backend.Points[T], rows *source.Rows) []array {
	offset := plainArray(&rows.Offset, offsetsOf(p, packed))
	if p.Sparse {
		return []array{
			offset, plainArray(&rows.Values, packed.Values), plainArray(&rows.Columns, packed.Index), plainArray(&rows.Start, packed.Start),
		}
	}
	columns := g.space.Columns
	return []array{offset, {&rows.Values, packed.Count, g.stride * p.size, func(first int, items []byte) {
		for row, to := first, cuda.View[T](items); len(to) > 0; row, to = row+1, to[g.stride:] {
			copyPadded(to[:g.stride], packed.Values[row*columns:][:columns])
		}
	}}}
}

// queryArrays is arraysOf for points that are not the space's own.
func queryArrays[T matrix.Float](g *gram, p *points, packed *backend.Points[T], rows *source.Rows) []array {
	arrays := arraysOf(g, p, packed, rows)
	if p.Refines {
		arrays = append(arrays, plainArray(&rows.Outside, packed.Outside))
	}
	return arrays
}

// copyPadded copies a row, and fills the rest of its place with zeros.
func copyPadded[T matrix.Float](to, row []T) { clear(to[copy(to, row):]) }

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
