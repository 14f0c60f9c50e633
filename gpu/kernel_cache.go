//go:build gpu

package gpu

import (
	"context"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// cache holds rows of one problem's kernel matrix on the device, a row to a line. Lines keep their
// layout while the problem shrinks, and each is valid at the places of the rows that are still active.
type cache struct {
	memory cuda.Memory
	stride int
	places []int32 // by position

	lineOf map[int32]int32 // by row of the space
	owners []owner         // by line
	hand   int             // Lines are reused in turn.
	round  int
}

type owner struct {
	row   int32
	round int // of the last use; 0 if the line is empty
}

func (c *cache) lines() int { return len(c.owners) }

// shrink follows a problem to some or all of its rows, in the same order. It reports false if that is
// not what the new rows are, or there is no cache.
func (c *cache) shrink(former, rows []int32) bool {
	if c.lines() == 0 || len(rows) > len(former) {
		return false
	}
	kept := 0
	for position, row := range former {
		if kept < len(rows) && rows[kept] == row {
			c.places[kept] = c.places[position]
			kept++
		}
	}
	c.places = c.places[:kept]
	return kept == len(rows)
}

// resetCache gives a slot an empty cache, or none where computing a value is about as fast as reading it.
func (l *lane) resetCache(s *slot) {
	const fewestLines = 16
	g, c, n := l.gram, &s.cache, len(s.rows)
	*c = cache{memory: c.memory, stride: buffer.RoundUp(n, source.Depth)}
	lineBytes := c.stride * s.points.size
	lines := min(n, g.device.tuning.CacheLines, l.cacheRoom/lineBytes)
	if g.entryCost() < float64(g.device.tuning.CacheCost) || lines < min(n, fewestLines) {
		return
	}
	if size := lines * lineBytes; size > c.memory.Size && !l.growCache(c, min(size+size/8, l.cacheRoom)) {
		return
	}
	c.lineOf, c.owners, c.places = make(map[int32]int32, lines), make([]owner, lines), buffer.Sequence(n)
}

// growCache replaces a cache's memory. A lack of memory is no failure: the problem goes without.
func (l *lane) growCache(c *cache, size int) bool {
	g := l.gram
	if former := c.memory; former.Size > 0 { // It goes first, so that the two never exceed the limit.
		if l.stream.Drain() != nil {
			return false
		}
		l.stream.Fail(g.device.cuda.Free(former))
		g.cacheUsed.Add(-int64(former.Size))
		c.memory = cuda.Memory{}
	}
	var err error
	if g.cacheUsed.Add(int64(size)) <= int64(g.spare/cacheShare) {
		c.memory, err = g.device.cuda.Allocate(size)
	}
	g.cacheUsed.Add(int64(c.memory.Size - size))
	if !cuda.IsOutOfMemory(err) {
		l.stream.Fail(err)
	}
	return c.memory.Size > 0
}

// dropCache frees a cache with its lane.
func (l *lane) dropCache(c *cache) {
	l.stream.Retire(c.memory)
	l.gram.cacheUsed.Add(-int64(c.memory.Size))
}

// assign gives a line to each of the rows, which are no more than the lines. It returns the rows that
// had none too, with their lines.
func (c *cache) assign(rows []int32) (lines, missing, missingLines []int32) {
	c.round++
	for _, row := range rows {
		if line, found := c.lineOf[row]; found {
			c.owners[line].round = c.round
		}
	}
	lines = make([]int32, len(rows))
	for i, row := range rows {
		line, found := c.lineOf[row]
		if !found {
			for c.owners[c.hand].round == c.round {
				c.hand = (c.hand + 1) % c.lines()
			}
			if former := c.owners[c.hand]; former.round > 0 {
				delete(c.lineOf, former.row)
			}
			line = int32(c.hand)
			c.lineOf[row], c.owners[line], c.hand = line, owner{row, c.round}, (c.hand+1)%c.lines()
			missing, missingLines = append(missing, row), append(missingLines, line)
		}
		lines[i] = line
	}
	return lines, missing, missingLines
}

// fillCache queues the task that computes those of the rows that a slot's cache lacks. It returns the
// task K(the slot's rows, rows), to be added after a flush.
func (l *lane) fillCache(ctx context.Context, s *slot, rows []int32) task {
	c := &s.cache
	lines, missing, missingLines := c.assign(rows)
	fill := l.rowTask(s, missing)
	fill.Out, fill.OutStride, fill.OutPlaces, fill.OutLines = c.memory.Address, c.stride, s.places, cuda.Send(l.stream, missingLines)
	l.add(ctx, fill)
	return tableTask(s.points, c.memory.Address, c.stride, s.places, len(s.rows), source.Rows{List: cuda.Send(l.stream, lines), Count: len(lines)})
}
