package cpu

import (
	"cmp"
	"context"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
)

// A cache keeps its columns while the active rows are such a share of them. Narrower lines are cheaper to
// compute and to read, and more of them fit. But laying them out takes a pass, and rows that left may return.
const (
	roomyShare   = 0.6
	crowdedShare = 0.85 // once it has had to evict
)

// cache keeps recently used lines of one problem's kernel matrix. A line has the kernel values of one row, its
// owner, against the cache's columns. Those are the active rows, and perhaps some that were active before.
type cache[T matrix.Float] struct {
	engine *engine[T]
	kernel kernels.Kernel
	lines  lineStore[T]

	columns []int32 // rows of the space
	owners  []owner // by line
	clock   int
	crowded bool // a line was evicted since the columns were chosen

	// By row of the space: its column and its line, plus 1; or 0 if it has none.
	columnOf, lineOf []int32
}

type owner struct {
	row  int32
	used int
}

func newCache[T matrix.Float](e *engine[T], bytes int64) *cache[T] {
	n := e.space.Rows.Rows()
	return &cache[T]{
		engine: e, lines: newLineStore[T](int(bytes)/e.size(), buffer.RoundUp(n, e.simd.Width)),
		columnOf: make([]int32, n), lineOf: make([]int32, n),
	}
}

// moveInto empties the cache, and has it keep later lines in the given storage before it allocates any.
func (c *cache[T]) moveInto(storage []T) {
	clear(c.lineOf)
	c.owners, c.crowded = c.owners[:0], false
	c.lines.moveInto(storage)
}

// capacity returns how many lines fit.
func (c *cache[T]) capacity() int { return c.lines.capacity(c.lines.length) }

// line returns the cached line of a row of the space, or nil.
func (c *cache[T]) line(row int32) []T {
	if line := c.lineOf[row]; line > 0 {
		return c.lines.at(int(line - 1))
	}
	return nil
}

// findColumns returns the column of each row, or −1, in out's storage.
func (c *cache[T]) findColumns(out, rows []int32) []int32 {
	out = buffer.Resize(out, len(rows))
	for i, row := range rows {
		out[i] = c.columnOf[row] - 1
	}
	return out
}

// fetch returns the lines of some rows, of which there are at most capacity.
func (c *cache[T]) fetch(ctx context.Context, rows []int32) ([][]T, error) {
	c.clock++
	var missing []int32
	for _, row := range rows {
		if line := c.lineOf[row]; line > 0 {
			c.owners[line-1].used = c.clock
		} else {
			missing = append(missing, row)
		}
	}
	err := c.engine.fillRows(ctx, c.kernel, c.admit(missing), 0, c.columns, missing)

	lines := make([][]T, len(rows))
	for k, row := range rows {
		lines[k] = c.line(row)
	}
	return lines, err
}

// admit gives each row a line, if need be the one that was used longest ago. It returns their first elements.
func (c *cache[T]) admit(rows []int32) []*T {
	var oldest []int32
	if len(c.owners)+len(rows) > c.capacity() {
		c.crowded, oldest = true, buffer.Sequence(len(c.owners))
		slices.SortFunc(oldest, func(a, b int32) int { return cmp.Compare(c.owners[a].used, c.owners[b].used) })
	}
	firsts := make([]*T, len(rows))
	for k, row := range rows {
		line := len(c.owners)
		if line < c.capacity() {
			c.owners = append(c.owners, owner{})
			c.lines.reserve(len(c.owners))
		} else {
			line, oldest = int(oldest[0]), oldest[1:]
			c.lineOf[c.owners[line].row] = 0
		}
		c.owners[line], c.lineOf[row] = owner{row, c.clock}, int32(line+1)
		firsts[k] = &c.lines.at(line)[0]
	}
	// Each thread touches fresh pages of its own, as in resizeShared.
	c.engine.pool.Do(len(firsts), 1+hugePageBytes/(c.lines.length*c.engine.size()), func(from, to int) {
		for _, first := range firsts[from:to] {
			*first = 0
		}
	})
	return firsts
}

// cover gives the cache a column for each active row. Where most of those had one, the active rows'
// lines keep what they have and compute the rest.
func (c *cache[T]) cover(ctx context.Context, kernel kernels.Kernel, active []int32) error {
	from := c.findColumns(nil, active)
	var fresh []int32 // the places of the active rows that have no column
	for place, column := range from {
		if column < 0 {
			fresh, from[place] = append(fresh, int32(place)), 0
		}
	}
	useful := kernel == c.kernel && len(c.owners) > 0 && 2*len(fresh) <= len(active)
	leastShare := roomyShare
	if c.crowded {
		leastShare = crowdedShare
	}
	if useful && len(fresh) == 0 && float64(len(active)) >= leastShare*float64(len(c.columns)) {
		return nil
	}

	for _, row := range c.columns {
		c.columnOf[row] = 0
	}
	for column, row := range active {
		c.columnOf[row] = int32(column + 1)
	}
	c.kernel, c.columns, c.crowded = kernel, append(c.columns[:0], active...), false

	var kept []int32 // lines
	for line, o := range c.owners {
		c.lineOf[o.row] = 0
		if useful && c.columnOf[o.row] > 0 {
			kept = append(kept, int32(line))
		}
	}
	kept = c.lines.rearrange(c.engine.pool, kept, from, buffer.RoundUp(len(active), c.engine.simd.Width))
	c.owners = pick(c.owners, c.owners, kept)
	for line, o := range c.owners {
		c.lineOf[o.row] = int32(line + 1)
	}
	return c.complete(ctx, fresh)
}

// complete computes the values in the given columns of every line.
func (c *cache[T]) complete(ctx context.Context, fresh []int32) error {
	const batch, grain = 256, 32 // lines at a time, and for a thread
	targets, values := pick(nil, c.columns, fresh), make([]T, min(batch, len(c.owners))*len(fresh))
	for first := 0; first < len(c.owners) && len(fresh) > 0; first += batch {
		sources := make([]int32, min(batch, len(c.owners)-first))
		for k := range sources {
			sources[k] = c.owners[first+k].row
		}
		if err := c.engine.fillRows(ctx, c.kernel, starts(nil, values, len(sources), len(fresh)), 0, targets, sources); err != nil {
			return err
		}
		c.engine.pool.Do(len(sources), grain, func(from, to int) {
			for k := from; k < to; k++ {
				line := c.lines.at(first + k)
				for i, v := range values[k*len(fresh):][:len(fresh)] {
					line[fresh[i]] = v
				}
			}
		})
	}
	return nil
}
