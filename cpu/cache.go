package cpu

import (
	"cmp"
	"context"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// cache keeps recently used kernel rows of one problem, each over the problem's active rows. It lies
// in one slab, which the next problem reuses.
type cache[T matrix.Float] struct {
	engine *engine[T]
	limit  int // elements

	kernel kernels.Kernel
	rows   []int32 // the active rows
	slab   []T
	owners []owner // by line of the slab
	lineOf []int32 // by position: its line + 1, or 0
	clock  int

	positionOf []int32 // scratch by row of the space: its position + 1; zero between uses
}

type owner struct {
	position int32
	used     int
}

func (c *cache[T]) stride() int { return buffer.RoundUp(len(c.rows), c.engine.simd.Width) }

// capacity returns how many rows fit.
func (c *cache[T]) capacity() int { return c.limit / c.stride() }

func (c *cache[T]) line(line int) []T { return c.slab[line*c.stride():][:c.stride()] }

// row returns the cached row of a position, or nil.
func (c *cache[T]) row(position int32) []T {
	if line := c.lineOf[position]; line > 0 {
		return c.line(int(line - 1))
	}
	return nil
}

// reserve makes the slab long enough for every row that can be cached. The system backs only the
// pages that get written.
func (c *cache[T]) reserve(elements int) {
	elements = min(elements, c.limit)
	if elements > len(c.slab) {
		old := c.slab
		if len(old) > 0 || elements > c.limit/4 { // Grow once at most, so that old slabs do not pile up.
			elements = c.limit
		}
		c.slab = simd.Aligned[T](nil, elements)
		copy(c.slab, old[:min(len(old), len(c.owners)*c.stride())])
	}
}

// fetch returns the rows of the positions, of which there are at most capacity.
func (c *cache[T]) fetch(ctx context.Context, positions []int32) ([][]T, error) {
	c.reserve(len(c.rows) * c.stride())
	c.clock++
	var missing []int32
	for _, position := range positions {
		if line := c.lineOf[position]; line > 0 {
			c.owners[line-1].used = c.clock
		} else {
			missing = append(missing, position)
		}
	}

	var oldest []int32
	if len(c.owners)+len(missing) > c.capacity() {
		oldest = buffer.Sequence(len(c.owners))
		slices.SortFunc(oldest, func(a, b int32) int { return cmp.Compare(c.owners[a].used, c.owners[b].used) })
	}
	into := make([]*T, len(missing))
	for k, position := range missing {
		line := len(c.owners)
		if line < c.capacity() {
			c.owners = append(c.owners, owner{})
		} else {
			line, oldest = int(oldest[0]), oldest[1:]
			c.lineOf[c.owners[line].position] = 0
		}
		c.owners[line], c.lineOf[position] = owner{position, c.clock}, int32(line+1)
		into[k] = &c.line(line)[0]
	}
	err := c.engine.fillRows(ctx, c.kernel, into, 0, c.rows, pick(nil, c.rows, missing))

	rows := make([][]T, len(positions))
	for k, position := range positions {
		rows[k] = c.row(position)
	}
	return rows, err
}

// rebase moves the cache to another list of active rows. Where most of the new rows were active
// before, the cached ones keep what they have and compute the rest.
func (c *cache[T]) rebase(ctx context.Context, kernel kernels.Kernel, rows []int32) error {
	var from, fresh []int32 // the old position of each new one (any, for a fresh one); the fresh positions
	if kernel == c.kernel && len(c.owners) > 0 {
		from, fresh = c.match(rows)
	}
	if from == nil || 2*len(fresh) > len(rows) {
		c.owners = c.owners[:0]
	}
	oldStride, stride := c.stride(), buffer.RoundUp(len(rows), c.engine.simd.Width)
	var kept []int32 // old lines
	for line, o := range c.owners {
		if o.position >= 0 && (len(kept)+1)*stride <= c.limit {
			kept = append(kept, int32(line))
		}
	}
	c.reserve(len(kept) * stride)

	// Lines move toward the front while they get no longer, and then, if they do, toward the back.
	narrow, scratch := min(stride, oldStride), make([]T, stride)
	move := func(to, line int) {
		pick(scratch, c.slab[line*oldStride:][:oldStride], from)
		copy(c.slab[to*stride:], scratch)
	}
	for to, line := range kept {
		c.owners[to] = c.owners[line]
		if stride == narrow {
			move(to, int(line))
		} else {
			copy(c.slab[to*narrow:][:narrow], c.slab[int(line)*narrow:])
		}
	}
	for line := len(kept) - 1; stride > narrow && line >= 0; line-- {
		move(line, line)
	}

	c.kernel, c.rows, c.owners = kernel, append(c.rows[:0], rows...), c.owners[:len(kept)]
	c.lineOf = buffer.Resize(c.lineOf, len(rows))
	clear(c.lineOf)
	for line, o := range c.owners {
		c.lineOf[o.position] = int32(line + 1)
	}
	return c.complete(ctx, fresh)
}

// complete computes the values at the given positions of every cached row.
func (c *cache[T]) complete(ctx context.Context, fresh []int32) error {
	const batch = 256 // cached rows at a time
	targets, values := pick(nil, c.rows, fresh), make([]T, min(batch, len(c.owners))*len(fresh))
	for first := 0; first < len(c.owners) && len(fresh) > 0; first += batch {
		sources := make([]int32, min(batch, len(c.owners)-first))
		for k := range sources {
			sources[k] = c.rows[c.owners[first+k].position]
		}
		if err := c.engine.fillRows(ctx, c.kernel, starts(nil, values, len(sources), len(fresh)), 0, targets, sources); err != nil {
			return err
		}
		for k := range sources {
			line := c.line(first + k)
			for i, v := range values[k*len(fresh):][:len(fresh)] {
				line[fresh[i]] = v
			}
		}
	}
	return nil
}

// match finds the new rows among the old. It moves the owners to their new positions, or to −1.
func (c *cache[T]) match(rows []int32) (from, fresh []int32) {
	if c.positionOf == nil {
		c.positionOf = make([]int32, c.engine.space.Rows.Rows())
	}
	for position, row := range c.rows {
		c.positionOf[row] = int32(position + 1)
	}
	for line := range c.owners {
		c.owners[line].position = -1
	}
	from = make([]int32, len(rows))
	for position, row := range rows {
		old := c.positionOf[row] - 1
		if old < 0 {
			fresh = append(fresh, int32(position))
			continue
		}
		from[position] = old
		if line := c.lineOf[old]; line > 0 {
			c.owners[line-1].position = int32(position)
		}
	}
	for _, row := range c.rows {
		c.positionOf[row] = 0
	}
	return from, fresh
}
