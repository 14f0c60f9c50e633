//go:build gpu

package gpu

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

// Most trainings need float64 only to check a few sums over their support vectors. So the points in
// float64 get room for every row, but a row is packed and uploaded only when a request first names it.
// It then stays, for all problems and lanes of the gram.

// emptyDoubles lists the arrays of the points in float64, with nothing to fill them.
func (g *gram) emptyDoubles(rows *source.Rows) []array {
	singles := g.points[backend.Single].rows
	rows.Columns, rows.Start = singles.Columns, singles.Start // Sparse rows have the same entries in both precisions.
	return []array{
		{address: &rows.Offset, count: rows.Count, itemSize: 8},
		{address: &rows.Values, count: g.firstValue(int32(rows.Count)), itemSize: 8},
	}
}

// firstValue returns where a row starts among the values of the points.
func (g *gram) firstValue(row int32) int {
	if g.space.Dense {
		return int(row) * g.stride
	}
	return g.space.Singles.Start[row]
}

// uploadMissing uploads those of the listed rows that the points in float64 still lack.
func (g *gram) uploadMissing(ctx context.Context, p *points, lists [][]int32) error {
	var missing []int32
	for _, rows := range lists {
		for _, row := range rows {
			if !p.uploaded[row] {
				p.uploaded[row] = true
				missing = append(missing, row)
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)

	rowBytes := cuda.SizeOf[source.Move](1) + cuda.SizeOf[float64](2+g.firstValue(int32(p.rows.Count))/p.rows.Count)
	err := g.device.cuda.InPieces(ctx, len(missing), rowBytes, func(s *cuda.Stream, from, to int) {
		g.queueDoubles(s, p, missing[from:to])
	})
	if err != nil {
		for _, row := range missing {
			p.uploaded[row] = false
		}
	}
	return err
}

// queueDoubles packs rows into a stream's Inbox, and queues the moves to their places. Rows that follow
// each other share a move.
func (g *gram) queueDoubles(s *cuda.Stream, p *points, rows []int32) {
	const words = 2 // in a float64
	total := 0
	for _, row := range rows {
		total += g.firstValue(row+1) - g.firstValue(row)
	}
	values, valuesAddress := cuda.Reserve[float64](&s.Inbox, total)
	offsets, offsetsAddress := cuda.Reserve[float64](&s.Inbox, len(rows))
	moves := []source.Move{{To: p.rows.Offset, ToPlaces: cuda.Send(s, rows), From: offsetsAddress, Count: len(rows), Words: words}}

	var packed backend.Points[float64]
	at := 0
	for i, row := range rows {
		length := g.firstValue(row+1) - g.firstValue(row)
		packed.Pack(g.space, g.space.Rows, rows[i:i+1])
		copyPadded(values[at:at+length], packed.Values)
		offsets[i] = offsetsOf(p, &packed)[0]
		if i == 0 || row != rows[i-1]+1 {
			to, from := p.advance(p.rows.Values, g.firstValue(row)), p.advance(valuesAddress, at)
			moves = append(moves, source.Move{To: to, From: from, Words: words})
		}
		moves[len(moves)-1].Count += length
		at += length
	}
	g.device.launchMoves(s, moves...)
}
