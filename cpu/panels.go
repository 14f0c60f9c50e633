package cpu

import (
	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// panels holds a few points transposed, as the narrow side of a product.
type panels[T matrix.Float] struct {
	points *backend.Points[T]
	rows   []int32 // in points
	packed backend.Points[T]
	// oneLine says that the tiles that addTail adds to have one line each. Otherwise they are tall.
	oneLine bool

	lines  []T              // for each panel, a line for each head column
	bias   []T              // by point of the panels
	starts [][2][stretch]*T // scratch for each panel's transposition
	// By point too: their squared norms if the kernel uses those, and their Outside if the engine refines.
	norms, outside []T

	tail tail[T]
}

// stretch is the number of columns that are transposed at once, so that their lines stay in the first-level
// cache. No panel has more points.
const stretch = 64

// prepare makes room for the given points. Their tail must then be listed, and each panel filled.
func (e *engine[T]) prepare(p *panels[T], points *backend.Points[T], rows []int32) {
	p.points, p.rows = points, rows
	if e.space.Table {
		return
	}
	panelSize := e.panelCount(p) * e.panelSize
	p.lines = e.resizeShared(p.lines, e.panelCount(p)*e.panelElements)
	p.starts = buffer.Resize(p.starts, e.panelCount(p))
	offsets := points.Offset
	if e.differences || e.grid != nil {
		offsets = points.Outside
	}
	p.bias = pickPadded(p.bias, offsets, rows, panelSize)
	if e.usesNorms {
		p.norms = pickPadded(p.norms, points.SquaredNorm, rows, panelSize)
	}
	if e.refines {
		p.outside = pickPadded(p.outside, points.Outside, rows, panelSize)
	}
}

// pickPadded is pick, with zeros up to the given length.
func pickPadded[T matrix.Float](out, values []T, rows []int32, length int) []T {
	out = simd.Aligned(out, length)
	clear(out[len(rows):])
	pick(out, values, rows)
	return out
}

// lay prepares and fills panels, on one thread.
func (e *engine[T]) lay(p *panels[T], points *backend.Points[T], rows []int32) {
	e.prepare(p, points, rows)
	e.listTail(p)
	for panel := range e.panelCount(p) {
		e.fill(p, panel)
	}
}

func (e *engine[T]) hasTail() bool { return !e.dense && e.space.Head < e.space.Columns }

func (e *engine[T]) panelCount(p *panels[T]) int {
	return (len(p.rows) + e.panelSize - 1) / e.panelSize
}

// panelRows returns the points in one panel.
func (e *engine[T]) panelRows(p *panels[T], panel int) []int32 {
	return p.rows[panel*e.panelSize : min(len(p.rows), (panel+1)*e.panelSize)]
}

func (e *engine[T]) vectors(p *panels[T], panel int) int {
	return (len(e.panelRows(p, panel)) + e.simd.Width - 1) / e.simd.Width
}

// fill transposes the head columns of one panel's points. Unused places hold zeros.
func (e *engine[T]) fill(p *panels[T], panel int) {
	if e.space.Table {
		return
	}
	rows, points, head, panelSize := e.panelRows(p, panel), p.points, e.head, e.panelSize
	lines := p.lines[panel*e.panelElements:][:e.panelElements]
	if e.lists != nil {
		e.lists.fill(any(lines).([]float32), any(points).(*backend.Points[float32]), rows)
		return
	}
	if !e.dense {
		clear(lines)
		for point, row := range rows {
			for k := points.Start[row]; k < points.HeadEnd[row]; k++ {
				lines[int(points.Index[k])*panelSize+point] = points.Values[k]
			}
		}
		return
	}
	if len(rows) < panelSize {
		clear(lines)
	}
	to, from := &p.starts[panel][0], &p.starts[panel][1]
	for point, row := range rows {
		from[point] = &points.Values[int(row)*head]
	}
	for first := 0; first < head; first += stretch {
		e.transpose(starts(to[:], lines[first*panelSize:], min(stretch, head-first), panelSize), from[:len(rows)], 0, first)
	}
}
