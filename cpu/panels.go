package cpu

import (
	"gputrain/backend"
	"gputrain/cpu/simd"
)

// panels holds a few points transposed, one to a lane, as the narrow side of a product.
type panels[T backend.Float] struct {
	points *backend.Points[T]
	rows   []int32 // in points, by lane
	packed backend.Points[T]
	// oneLine says that the tiles that addTail adds to have one line each. Otherwise they are tall.
	oneLine bool

	lines  []T              // for each panel, a line for each head column
	bias   []T              // by lane
	starts [][2][stretch]*T // scratch for each panel's transposition

	// The tail columns of a sparse space, as lists of the lanes that use each.
	lists    []span // by column
	postings []posting[T]
	touched  []int32 // the columns whose lists are not empty
}

// stretch is the number of columns that are transposed at once, so that their lines stay in the first-level
// cache. No panel has more lanes.
const stretch = 64

type span struct{ from, to int32 }

type posting[T backend.Float] struct {
	place int32 // of the lane, in the first lines of a run of tall tiles
	value T
}

// prepare makes room for the given points. Each panel must then be filled.
func (e *engine[T]) prepare(p *panels[T], points *backend.Points[T], rows []int32) {
	p.points, p.rows = points, rows
	if e.space.Table {
		return
	}
	lanes := e.panelCount(p) * e.lanes
	p.lines, p.bias = simd.Aligned(p.lines, lanes*e.head), simd.Aligned(p.bias, lanes)
	clear(p.bias[len(rows):])
	p.starts = backend.Resize(p.starts, e.panelCount(p))
	offsets := points.Offset
	if e.differences || e.grid != nil {
		offsets = points.Outside
	}
	for lane, row := range rows {
		p.bias[lane] = offsets[row]
	}
	if e.hasTail() {
		e.listTail(p)
	}
}

func (e *engine[T]) hasTail() bool { return !e.dense && e.space.Head < e.space.Columns }

func (e *engine[T]) panelCount(p *panels[T]) int { return (len(p.rows) + e.lanes - 1) / e.lanes }

// panelRows returns the points in one panel.
func (e *engine[T]) panelRows(p *panels[T], panel int) []int32 {
	return p.rows[panel*e.lanes : min(len(p.rows), (panel+1)*e.lanes)]
}

func (e *engine[T]) vectors(p *panels[T], panel int) int {
	return (len(e.panelRows(p, panel)) + e.simd.Width - 1) / e.simd.Width
}

// fill transposes the head columns of one panel's points. Unused lanes hold zeros.
func (e *engine[T]) fill(p *panels[T], panel int) {
	if e.space.Table {
		return
	}
	rows, points, head, lanes := e.panelRows(p, panel), p.points, e.head, e.lanes
	lines := p.lines[panel*lanes*head:][:lanes*head]
	if !e.dense {
		clear(lines)
		for lane, row := range rows {
			for k := points.Start[row]; k < points.HeadEnd[row]; k++ {
				lines[int(points.Index[k])*lanes+lane] = points.Values[k]
			}
		}
		return
	}
	if len(rows) < lanes {
		clear(lines)
	}
	to, from := &p.starts[panel][0], &p.starts[panel][1]
	for lane, row := range rows {
		from[lane] = &points.Values[int(row)*head]
	}
	for first := 0; first < head; first += stretch {
		e.transpose(starts(to[:], lines[first*lanes:], min(stretch, head-first), lanes), from[:len(rows)], 0, first)
	}
}

// listTail inverts the tail columns of the points.
func (e *engine[T]) listTail(p *panels[T]) {
	if p.lists == nil {
		p.lists = make([]span, e.space.Columns)
	}
	for _, column := range p.touched {
		p.lists[column] = span{}
	}
	p.touched = p.touched[:0]
	points := p.points
	for _, row := range p.rows {
		for _, column := range points.Index[points.HeadEnd[row]:points.Start[row+1]] {
			if p.lists[column].to++; p.lists[column].to == 1 {
				p.touched = append(p.touched, column)
			}
		}
	}
	var total int32
	for _, column := range p.touched {
		p.lists[column], total = span{total, total}, total+p.lists[column].to
	}
	p.postings = backend.Resize(p.postings, int(total))
	for lane, row := range p.rows {
		place := int32(lane/e.lanes*tallTile*e.lanes + lane%e.lanes)
		if p.oneLine {
			place = int32(lane)
		}
		for k := points.HeadEnd[row]; k < points.Start[row+1]; k++ {
			list := &p.lists[points.Index[k]]
			p.postings[list.to] = posting[T]{place, points.Values[k]}
			list.to++
		}
	}
}

// addTail adds the products over the tail columns to a run of tall tiles, one for each panel,
// from firstPanel on.
func (e *engine[T]) addTail(tiles []T, p *panels[T], firstPanel int, points *backend.Points[T], rows []int32) {
	first := int32(firstPanel * tallTile * e.lanes)
	for i, row := range rows {
		lines := tiles[i*e.lanes:]
		from, to := points.HeadEnd[row], points.Start[row+1]
		values := points.Values[from:to]
		for k, column := range points.Index[from:to] {
			list, v := p.lists[column], values[k]
			postings := p.postings[list.from:list.to]
			for n := len(postings) - 1; n >= 0 && postings[n].place >= first; n-- {
				lines[postings[n].place] += v * postings[n].value
			}
		}
	}
}
