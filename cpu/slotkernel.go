package cpu

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// slotKernel computes, and keeps, the kernel values of the problem in one slot.
type slotKernel[T matrix.Float] struct {
	engine *engine[T]
	slot   *slot
	kernel kernels.Kernel
	rows   []int32   // active
	cache  *cache[T] // nil where it would not pay

	// The last block, and the positions that it is of.
	values    []T
	positions []int32
	gradient  []float64

	// Scratch:
	corner    []T // the part of a block that the cache lacks
	lines     [][]T
	placeOf   []int32 // by position: its place in the block, or −1
	others    []int32 // the positions that the block lacks
	otherRows []int32
	change    []float64
}

// reuse returns p, or a new one if p is nil.
func reuse[T matrix.Float](p *slotKernel[T], e *engine[T], s *slot) *slotKernel[T] {
	if p == nil {
		p = &slotKernel[T]{engine: e, slot: s}
		p.dropCache()
	}
	return p
}

func (p *slotKernel[T]) dropCache() {
	if e := p.engine; e.cost >= cachedCost {
		n := e.space.Rows.Rows() // A budget may be far more than the machine has, where the whole matrix is not.
		p.cache, p.rows = &cache[T]{engine: e, limit: min(int(p.slot.cacheBytes)/e.size(), n*buffer.RoundUp(n, e.simd.Width))}, nil
	}
}

func (p *slotKernel[T]) load(ctx context.Context, kernel kernels.Kernel, rows []int32) error {
	if err := p.engine.makeResident(ctx); err != nil {
		return err
	}
	if kernel == p.kernel && slices.Equal(rows, p.rows) {
		return nil
	}
	p.kernel, p.rows, p.positions = kernel, append(p.rows[:0], rows...), p.positions[:0]
	if p.cache == nil {
		return nil
	}
	return p.cache.rebase(ctx, kernel, rows)
}

// pick returns values[positions[0]], values[positions[1]], … in out's storage.
func pick[V any](out, values []V, positions []int32) []V {
	out = buffer.Resize(out, len(positions))
	for i, position := range positions {
		out[i] = values[position]
	}
	return out
}

func blockStride(rows int) int {
	// An odd number of alignments keeps the values of a column out of each other's cache sets.
	return (buffer.RoundUp(rows, backend.BlockAlignment)/backend.BlockAlignment | 1) * backend.BlockAlignment
}

// reserveBlock makes room for a block of so many rows. Fresh pages cost more than the kernel values that fill
// them, and only those that get written are backed. So the room grows seldom, and by much.
func (p *slotKernel[T]) reserveBlock(rows int) {
	const firstRoom, growth = 512, 4
	if cap(p.values) >= rows*blockStride(rows) {
		return
	}
	room := firstRoom
	for room < rows {
		room *= growth
	}
	room = max(rows, min(room, p.slot.largestBlock))
	p.values = simd.Aligned[T](nil, room*blockStride(room))[:0]
}

func (p *slotKernel[T]) block(ctx context.Context, r *backend.Block) (err error) {
	r.Stride = blockStride(len(r.Positions))
	if !slices.Equal(p.positions, r.Positions) {
		p.positions = append(p.positions[:0], r.Positions...)
		p.reserveBlock(len(r.Positions))
		p.values = p.engine.resizeShared(p.values, len(r.Positions)*r.Stride)
		if p.cache != nil && len(p.cache.owners) > 0 {
			err = p.blockFromCache(ctx, r.Stride)
		} else {
			err = p.engine.block(ctx, p.kernel, p.values, r.Stride, pick(nil, p.rows, r.Positions))
		}
	}
	p.gradient = pick(p.gradient, p.slot.gradient, r.Positions)
	r.Gradient = p.gradient
	r.Singles, _ = any(p.values).([]float32)
	r.Doubles, _ = any(p.values).([]float64)
	return err
}

// blockFromCache computes only the entries of which neither row is cached.
func (p *slotKernel[T]) blockFromCache(ctx context.Context, stride int) error {
	var cached, missing []int32 // places in the block
	for i, position := range p.positions {
		if p.cache.row(position) != nil {
			cached = append(cached, int32(i))
		} else {
			missing = append(missing, int32(i))
		}
	}
	missingPositions := pick(nil, p.positions, missing)
	cornerStride := blockStride(len(missing))
	p.corner = simd.Aligned(p.corner, len(missing)*cornerStride)
	if err := p.engine.block(ctx, p.kernel, p.corner, cornerStride, pick(nil, p.rows, missingPositions)); err != nil {
		return err
	}
	ascending := buffer.Sequence(len(p.positions)) // the order in which memory streams a cached row
	slices.SortFunc(ascending, func(a, b int32) int { return int(p.positions[a] - p.positions[b]) })
	const grain = 64
	err := p.engine.pool.For(ctx, len(cached), grain, func(from, to int) {
		for _, i := range cached[from:to] {
			row, source := p.values[int(i)*stride:], p.cache.row(p.positions[i])
			for _, j := range ascending {
				row[j] = source[p.positions[j]]
			}
		}
		for _, j := range missing {
			row := p.values[int(j)*stride:]
			for _, i := range cached[from:to] {
				row[i] = p.values[int(i)*stride+int(j)]
			}
		}
	})
	for k, i := range missing {
		row := p.values[int(i)*stride:]
		for l, v := range p.corner[k*cornerStride:][:len(missing)] {
			row[missing[l]] = v
		}
	}
	return err
}

func (p *slotKernel[T]) update(ctx context.Context, positions []int32, steps []float64) error {
	s := p.slot
	cached := p.cache != nil && p.cache.capacity() >= p.engine.panelSize
	share := float64(len(p.positions)) / float64(len(p.rows))
	if (share == 1 || share >= blockShare && !cached) && p.findInBlock(positions) {
		if err := p.updateBlockRows(ctx, positions, steps); err != nil || share == 1 {
			return err
		}
		return p.updateOtherRows(ctx, positions, steps)
	}
	if !cached {
		return p.engine.addSums(ctx, p.kernel, s.gradient, p.rows, pick(nil, p.rows, positions), steps, -1)
	}
	for first, most := 0, p.cache.capacity(); first < len(positions); first += most {
		rows, err := p.cache.fetch(ctx, positions[first:min(len(positions), first+most)])
		if err == nil {
			err = p.engine.addRows(ctx, s.gradient, rows, steps[first:], -1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// blockShare is the least share of the active rows for which an update reads the block. For fewer, setting
// them apart costs more than their kernel values do.
const blockShare = 1.0 / 8

// findInBlock sets placeOf, and reports whether the last block has all the positions.
func (p *slotKernel[T]) findInBlock(positions []int32) bool {
	p.placeOf = buffer.Resize(p.placeOf, len(p.rows))
	for position := range p.placeOf {
		p.placeOf[position] = -1
	}
	for place, position := range p.positions {
		p.placeOf[position] = int32(place)
	}
	return !slices.ContainsFunc(positions, func(position int32) bool { return p.placeOf[position] < 0 })
}

// updateBlockRows updates the rows of the last block from its values. It follows findInBlock.
func (p *slotKernel[T]) updateBlockRows(ctx context.Context, positions []int32, steps []float64) error {
	n, stride := len(p.positions), blockStride(len(p.positions))
	p.lines, p.change = p.lines[:0], buffer.Resize(p.change, stride)
	for _, position := range positions {
		p.lines = append(p.lines, p.values[int(p.placeOf[position])*stride:][:stride])
	}
	clear(p.change)
	err := p.engine.addRows(ctx, p.change[:n], p.lines, steps, -1)
	for i, position := range p.positions {
		p.slot.gradient[position] += p.change[i]
	}
	return err
}

// updateOtherRows updates the rows that the last block lacks. It follows findInBlock.
func (p *slotKernel[T]) updateOtherRows(ctx context.Context, positions []int32, steps []float64) error {
	others, count := buffer.Resize(p.others, len(p.rows)), 0
	for position, place := range p.placeOf {
		others[count] = int32(position)
		count += branchless.Count(place < 0)
	}
	p.others = others[:count]
	p.otherRows, p.change = pick(p.otherRows, p.rows, p.others), pick(p.change, p.slot.gradient, p.others)
	err := p.engine.addSums(ctx, p.kernel, p.change, p.otherRows, pick(nil, p.rows, positions), steps, -1)
	for k, position := range p.others {
		p.slot.gradient[position] = p.change[k]
	}
	return err
}
