package cpu

import (
	"math/bits"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// mergeCost is the time to merge one non-zero of two sparse rows, in columns of a whole line's differences.
const mergeCost = 2

// near is a worker's scratch space for refineNearPairs.
type near[T matrix.Float] struct {
	masks []uint64 // by line: the points that are near its row
	row   []T      // a sparse row, spread out; zero between uses
	first int32    // always 0: the list of that one row
}

// refineNearPairs computes the similarities of a tile's near pairs again, from their differences.
func (w *worker[T]) refineNearPairs(t tile[T], p *panels[T], points *backend.Points[T], rows []int32) {
	w.near.masks = buffer.Resize(w.near.masks, len(rows))
	w.simd.Above(&w.near.masks[0], &t.lines[0], t.vectors, &points.Offset[0], &rows[0], len(rows), backend.NearShare)
	panelRows := w.panelRows(p, t.panel)
	for i, mask := range w.near.masks {
		mask &= 1<<len(panelRows) - 1
		if mask == 0 {
			continue
		}
		line := t.lines[i*w.panelSize:]
		if w.dense || !w.hasTail() && float64(mergeCost*bits.OnesCount64(mask))*w.cost > float64(w.head) {
			w.refineLine(line, p, t.panel, points, rows[i])
			continue
		}
		for ; mask != 0; mask &= mask - 1 {
			point := bits.TrailingZeros64(mask)
			line[point] = backend.NearSimilarity(points, rows[i], p.points, panelRows[point])
		}
	}
}

// refineLine computes a whole line of a tile from differences. The space must have no tail.
func (w *worker[T]) refineLine(line []T, p *panels[T], panel int, points *backend.Points[T], row int32) {
	distances := func(values []T) {
		w.simd.Distances(&line[0], &p.lines[panel*w.panelElements], &p.outside[panel*w.panelSize], w.vectors(p, panel),
			&values[0], &points.Outside[row], &w.near.first, 1, w.head)
	}
	if w.dense {
		distances(points.Values[int(row)*w.head:])
		return
	}
	w.near.row = buffer.Resize(w.near.row, w.head)
	for k := points.Start[row]; k < points.Start[row+1]; k++ {
		w.near.row[points.Index[k]] = points.Values[k]
	}
	distances(w.near.row)
	clear(w.near.row)
}
