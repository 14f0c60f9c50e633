package cpu

import (
	"context"
	"runtime/debug"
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
	rows   []int32 // active

	cache   *cache[T] // nil where it would not pay
	columns []int32   // by position: its column in the cache

	// The last block, and the positions that it is of.
	values    []T
	positions []int32
	gradient  []float64

	// The storage of blocks. That of a whole matrix is also the cache's, which is empty while the block is in use.
	own, whole []T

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

// dropCache frees what counts against the slot's cacheBytes.
func (p *slotKernel[T]) dropCache() {
	p.rows, p.whole, p.values, p.lines = nil, nil, nil, nil
	if p.engine.caches() {
		p.cache = newCache(p.engine, p.slot.cacheBytes)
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
	err := p.cache.cover(ctx, kernel, rows)
	p.columns = p.cache.findColumns(p.columns, rows)
	return err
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

// roomForBlock returns the storage for a block of so many rows. Fresh pages cost more than the kernel values that
// fill them, and only those that get written are backed. So the room grows seldom, and by much.
func (p *slotKernel[T]) roomForBlock(ctx context.Context, rows int) ([]T, error) {
	const firstRoom, growth = 512, 4
	e, plan, needed := p.engine, p.slot.plan, rows*blockStride(rows)
	if rows > plan.WorkingSet {
		if cap(p.whole) < needed {
			p.releaseStorage()
		}
		p.whole = reserveSquare(p.whole, rows, min(plan.WholeRows, plan.Rows))[:needed]
		if p.cache != nil {
			p.cache.moveInto(p.whole[:cap(p.whole)])
		}
		return p.whole, e.touchPages(ctx, p.whole) // Gigabytes of fresh pages can take seconds.
	}
	room := firstRoom
	for room < rows {
		room *= growth
	}
	p.own = e.resizeShared(reserveSquare(p.own, rows, min(room, plan.WorkingSet, plan.Rows)), needed)
	return p.own, nil
}

// releaseStorage gives up the cache's lines and the last whole matrix, so that a new one is not held beside them.
func (p *slotKernel[T]) releaseStorage() {
	const worthReturning = 32 << 20 // bytes; less does not repay a collection
	held := cap(p.whole)
	p.whole, p.values, p.lines = nil, nil, nil
	if p.cache != nil {
		held = max(held, p.cache.lines.size())
		p.cache.moveInto(nil)
	}
	if held*p.engine.size() >= worthReturning {
		debug.FreeOSMemory() // The matrix is too large to reuse those pages.
	}
}

// reserveSquare returns old if it has the capacity for a block of so many rows, and otherwise room for a larger one.
func reserveSquare[T matrix.Float](old []T, rows, larger int) []T {
	if cap(old) >= rows*blockStride(rows) {
		return old
	}
	rows = max(rows, larger)
	return simd.Aligned[T](nil, rows*blockStride(rows))[:0]
}

func (p *slotKernel[T]) block(ctx context.Context, r *backend.Block) (err error) {
	r.Stride = blockStride(len(r.Positions))
	if !slices.Equal(p.positions, r.Positions) {
		p.positions = append(p.positions[:0], r.Positions...)
		r.Singles, r.Doubles = nil, nil // They would keep the last block alive.
		if p.values, err = p.roomForBlock(ctx, len(r.Positions)); err != nil {
			return err
		}
		if rows := pick(nil, p.rows, r.Positions); p.cacheServesBlock(rows) {
			err = p.blockFromCache(ctx, rows, r.Stride)
		} else {
			err = p.engine.block(ctx, p.kernel, p.values, r.Stride, rows)
		}
	}
	p.gradient = pick(p.gradient, p.slot.gradient, r.Positions)
	r.Gradient = p.gradient
	r.Singles, _ = any(p.values).([]float32)
	r.Doubles, _ = any(p.values).([]float64)
	return err
}

func (p *slotKernel[T]) update(ctx context.Context, positions []int32, steps []float64) error {
	share := float64(len(p.positions)) / float64(len(p.rows))
	if (share == 1 || share >= blockShare && !p.caches()) && p.findInBlock(positions) {
		if err := p.updateBlockRows(ctx, positions, steps); err != nil || share == 1 {
			return err
		}
		return p.updateOtherRows(ctx, positions, steps)
	}
	if p.caches() {
		return p.updateFromCache(ctx, positions, steps)
	}
	return p.engine.addSums(ctx, p.kernel, p.slot.gradient, p.rows, pick(nil, p.rows, positions), steps, -1)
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
