package cpu

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// This file serves a slot's requests from its cache.

// caches reports whether the slot has a cache with room for a useful number of lines.
func (p *slotKernel[T]) caches() bool {
	return p.cache != nil && p.cache.capacity() >= p.engine.panelSize
}

// cacheServesBlock reports whether the block of some rows is cheaper read from the cache than computed.
func (p *slotKernel[T]) cacheServesBlock(rows []int32) bool {
	if p.cache == nil || !slices.ContainsFunc(rows, func(row int32) bool { return p.cache.line(row) != nil }) {
		return false
	}
	bytesApart := len(p.cache.columns) * p.engine.size() / len(rows)
	return float64(memoryTime*min(memoryLineBytes, bytesApart)) < p.engine.valueTime()
}

// blockFromCache computes only the values of which neither row is cached. It fills the block up to the diagonal, so
// that it reads half of a line if the positions rise, and then mirrors it.
func (p *slotKernel[T]) blockFromCache(ctx context.Context, rows []int32, stride int) error {
	var missing []int32 // places in the block
	for i, row := range rows {
		if p.cache.line(row) == nil {
			missing = append(missing, int32(i))
		}
	}
	e, cornerStride := p.engine, blockStride(len(missing))
	p.corner = simd.Aligned(p.corner, len(missing)*cornerStride)
	if err := e.block(ctx, p.kernel, p.corner, cornerStride, pick(nil, rows, missing)); err != nil {
		return err
	}

	const grain = 32
	values, columns := p.values, pick(nil, p.columns, p.positions)
	e.pool.Do(len(rows), grain, func(from, to int) {
		before, _ := slices.BinarySearch(missing, int32(from)) // the number of missing rows before row i
		for i := from; i < to; i++ {
			if line := p.cache.line(rows[i]); line != nil {
				pick(values[i*stride:], line, columns[:i+1])
				for _, j := range missing[before:] {
					values[int(j)*stride+i] = line[columns[j]]
				}
				continue
			}
			for k, value := range p.corner[before*cornerStride:][:before+1] {
				values[i*stride+int(missing[k])] = value
			}
			before++
		}
	})
	e.mirror(values, stride, len(rows))
	return nil
}

// updateFromCache is update, with the changed rows' lines taken from the cache or added to it.
func (p *slotKernel[T]) updateFromCache(ctx context.Context, positions []int32, steps []float64) error {
	rows, change := pick(nil, p.rows, positions), p.zerosByColumn()
	for first, most := 0, p.cache.capacity(); first < len(rows); first += most {
		lines, err := p.cache.fetch(ctx, rows[first:min(len(rows), first+most)])
		if err == nil {
			err = p.engine.addRows(ctx, change, lines, steps[first:], -1)
		}
		if err != nil {
			return err
		}
	}
	for position, column := range p.columns {
		p.slot.gradient[position] += change[column]
	}
	return nil
}

// zerosByColumn returns a zero for each column of the cache, with capacity to the end of a vector.
func (p *slotKernel[T]) zerosByColumn() []float64 {
	p.change = simd.Aligned(p.change, buffer.RoundUp(len(p.cache.columns), backend.BlockAlignment))
	clear(p.change)
	return p.change[:len(p.cache.columns)]
}

// sum serves a request, with the help of a slot's cache where it can. The slot's kernel may be nil.
func sum[T matrix.Float](ctx context.Context, e *engine[T], p *slotKernel[T], r *backend.Sum) error {
	if p != nil && p.cacheServesSum(r) {
		return p.sumFromCache(ctx, r)
	}
	return e.addSums(ctx, r.Arithmetic.Kernel, r.Out, r.Targets, r.Sources, r.Weights, 1)
}

// cacheServesSum reports whether the cache has a column for each target, and they are enough to repay reading whole lines.
func (p *slotKernel[T]) cacheServesSum(r *backend.Sum) bool {
	e, c := p.engine, p.cache
	if c == nil || c.kernel != r.Arithmetic.Kernel || slices.ContainsFunc(r.Targets, func(row int32) bool { return c.columnOf[row] == 0 }) {
		return false
	}
	return float64(len(r.Targets))*e.valueTime() > memoryTime*float64(len(c.columns)*e.size())
}

// sumFromCache reads the lines of those sources that have one, and computes the others without admitting them.
func (p *slotKernel[T]) sumFromCache(ctx context.Context, r *backend.Sum) error {
	e, c := p.engine, p.cache
	var lines [][]T
	var cached, missing []int32 // places among the sources
	for k, row := range r.Sources {
		if line := c.line(row); line != nil {
			lines, cached = append(lines, line), append(cached, int32(k))
		} else {
			missing = append(missing, int32(k))
		}
	}
	sums := p.zerosByColumn()
	if err := e.addRows(ctx, sums, lines, pick(nil, r.Weights, cached), 1); err != nil {
		return err
	}
	for k, row := range r.Targets {
		r.Out[k] += sums[c.columnOf[row]-1]
	}
	return e.addSums(ctx, c.kernel, r.Out, r.Targets, pick(nil, r.Sources, missing), pick(nil, r.Weights, missing), 1)
}
