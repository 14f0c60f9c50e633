package cpu

import (
	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// tail holds the tail columns of some panels' points, as lists of the points that use each.
//
// Its columns are many and its lists short, so most look-ups miss the cache, with an outcome that cannot
// be predicted. The loops over columns have no branches, so that their waits overlap.
type tail[T matrix.Float] struct {
	lists    []span // by column
	postings []posting[T]
	touched  []int32 // the columns whose lists are not empty
	overlaps bool    // The similarity is the Manhattan one, whose terms are no products.
}

type span struct{ from, to int32 }

type posting[T matrix.Float] struct {
	place int32 // of the point, in the first lines of a run of tall tiles
	value T
}

// listTail inverts the tail columns of the points, if the space has any.
func (e *engine[T]) listTail(p *panels[T]) {
	if !e.hasTail() {
		return
	}
	t, points, stored := &p.tail, p.points, 0
	if t.lists == nil {
		t.lists, t.overlaps = make([]span, e.space.Columns), e.space.Kernel.Kind.Similarity() == kernels.Manhattan
		clear(t.lists) // A fresh page that is read before it is written costs two faults.
	}
	lists := t.lists
	for _, column := range t.touched {
		lists[column] = span{}
	}
	for _, row := range p.rows {
		stored += points.Start[row+1] - points.HeadEnd[row]
	}
	touched, count := buffer.Resize(t.touched, stored), 0
	for _, row := range p.rows {
		for _, column := range points.Index[points.HeadEnd[row]:points.Start[row+1]] {
			touched[count], count = column, count+branchless.Count(lists[column].to == 0)
			lists[column].to++
		}
	}
	t.touched, t.postings = touched[:count], buffer.Resize(t.postings, stored)
	var total int32
	for _, column := range t.touched {
		lists[column], total = span{total, total}, total+lists[column].to
	}
	postings := t.postings
	for point, row := range p.rows {
		place := int32(point/e.panelSize*tallTile*e.panelSize + point%e.panelSize)
		if p.oneLine {
			place = int32(point)
		}
		from, to := points.HeadEnd[row], points.Start[row+1]
		values := points.Values[from:to]
		for k, column := range points.Index[from:to] {
			postings[lists[column].to] = posting[T]{place, values[k]}
			lists[column].to++
		}
	}
}

// hit is a list that one of a row's values has to be multiplied with.
type hit[T matrix.Float] struct {
	span
	line  int32 // where the row starts in a tile
	value T
}

// addTail adds the products over the tail columns to a run of tall tiles, one for each of the first so many
// panels. A value's terms are added in the order of its row's columns, whatever else the tile holds.
func (e *engine[T]) addTail(tiles []T, p *panels[T], panels int, points *backend.Points[T], rows []int32) {
	const batch = 128
	var hits [2 * batch]hit[T]
	lists, end, count := p.tail.lists, int32(panels*tallTile*e.panelSize), uint8(0)
	for i, row := range rows {
		for from, last := points.HeadEnd[row], points.Start[row+1]; from < last; from += batch {
			to := min(last, from+batch)
			values := points.Values[from:to]
			for k, column := range points.Index[from:to] {
				list := lists[column]
				hits[count], count = hit[T]{list, int32(i * e.panelSize), values[k]}, count+uint8(branchless.Count(list.to > list.from))
			}
			if count >= batch {
				p.tail.add(tiles, hits[:count], end)
				count = 0
			}
		}
	}
	p.tail.add(tiles, hits[:count], end)
}

// add multiplies out some hits, at the places before end.
func (t *tail[T]) add(tiles []T, hits []hit[T], end int32) {
	if t.overlaps {
		t.addOverlaps(tiles, hits, end)
		return
	}
	for _, h := range hits {
		lines := tiles[h.line:]
		for _, other := range t.postings[h.from:h.to] {
			if other.place >= end {
				break
			}
			lines[other.place] += h.value * other.value
		}
	}
}

// addOverlaps is add for the Manhattan similarity.
func (t *tail[T]) addOverlaps(tiles []T, hits []hit[T], end int32) {
	for _, h := range hits {
		lines := tiles[h.line:]
		for _, other := range t.postings[h.from:h.to] {
			if other.place >= end {
				break
			}
			lines[other.place] += simd.Overlap(h.value, other.value)
		}
	}
}
