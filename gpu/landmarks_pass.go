//go:build gpu

package gpu

import (
	"context"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

const (
	// recomputedColumns is the width of dense rows up to which computing a kernel value a second time is cheaper than
	// writing it to a table and reading it twice. It is worked out from the H100's data sheet.
	recomputedColumns = 64
	// mostPieces are queued between two waits, which bounds the pinned memory of their records.
	mostPieces = 256
)

// recomputes reports whether the scores and the gradient each compute their own kernel values, which then never
// leave the registers. Otherwise those of a piece pass through a table, which serves all outputs.
func (d *landmarkDescent) recomputes() bool {
	l := d.landmarks
	return d.AllOutputs() == 1 && l.space.Dense && l.stride <= recomputedColumns
}

// beginPass makes ready for sums over so many rows at a time, and returns their record.
func (d *landmarkDescent) beginPass(h *heldPoints, order backend.Order, rows int) *source.LandmarkDescent {
	d.makeRoomForPiece(rows)
	record := d.record
	record.Descent.Examples, record.Descent.Anchors = h.examples, d.anchors.Address
	record.Descent.SetOrder(order, h.examples.Rows)

	// A cancelled call may have left a part of a sum.
	d.stream.Clear(cuda.Transfers, record.Gradient, cuda.SizeOf[float64](d.count))
	d.stream.Clear(cuda.Transfers, record.Intercepts, cuda.SizeOf[float64](record.Blocks*d.AllOutputs()))
	return &record
}

func (d *landmarkDescent) makeRoomForPiece(rows int) {
	l, s := d.landmarks, d.stream
	spans, tableBytes := 1, 0 // The sizes are for one row.
	if !d.recomputes() {
		spans, tableBytes = divideUp(len(l.every), source.ScoreSpan), len(l.every)*l.points.size
	}
	listBytes, scoreBytes := cuda.SizeOf[int32](1), cuda.SizeOf[float64](spans*d.AllOutputs())
	slopeBytes := d.record.Descent.Stride * l.points.size
	room := l.roomFor(rows, listBytes+tableBytes+scoreBytes+slopeBytes)
	if room <= d.record.Piece.Room {
		return
	}
	s.Retire(d.pieceMemory...)
	d.pieceMemory = nil
	zeros := func(rowBytes int) cuda.Pointer { return d.device.zeros(s, &d.pieceMemory, room*rowBytes) }
	d.record.Piece = source.Piece{Room: room, List: zeros(listBytes), Scores: zeros(scoreBytes), Spans: spans, Slopes: zeros(slopeBytes)}
	if tableBytes > 0 {
		d.record.Piece.Table = zeros(tableBytes)
	}
}

// queuePlaces queues the sums over the rows at some places of the order, unless the context ends first. It returns
// the place of the record on the device.
func (d *landmarkDescent) queuePlaces(ctx context.Context, h *heldPoints, record *source.LandmarkDescent, from, to int) (address cuda.Pointer, stopped error) {
	for ; from < to && d.stream.Err() == nil; from += record.Piece.Room {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if d.pieces == mostPieces {
			_ = d.wait() // The stream keeps its failure.
		}
		d.pieces++
		address = cuda.Send(d.stream, []source.LandmarkDescent{*record})
		d.queuePiece(h, record, address, from, min(record.Piece.Room, to-from))
	}
	return address, nil
}

func (d *landmarkDescent) queuePiece(h *heldPoints, record *source.LandmarkDescent, address cuda.Pointer, from, count int) {
	l, piece := d.landmarks, &record.Piece
	groups := record.Descent.Stride / source.OutputGroup(d.AllOutputs())
	d.launch("listRows", cuda.Grid{X: divideUp(count, source.DescentThreads), Y: 1, Z: 1}, address, uint64(from), uint64(count))

	t := l.features(h, piece.List, count)
	if d.recomputes() {
		t.Weights, t.Scale, t.Total = record.Model.Narrowed, 1, piece.Scores
		d.launches.run(t)
	} else {
		t.Out, t.OutStride = piece.Table, piece.Room
		d.launches.run(t)
		blockRows := source.DescentThreads * source.VectorBytes / l.points.size
		d.launch("scoreTable", cuda.Grid{X: groups, Y: divideUp(count, blockRows), Z: piece.Spans}, address, uint64(count))
	}

	blocks := min(record.Blocks, divideUp(count, source.TileRows))
	d.launch("differentiateScores", cuda.Grid{X: blocks, Y: 1, Z: 1}, address, uint64(count))

	switch {
	case !record.Descent.WantGradient:
	case d.recomputes():
		t.Targets, t.Sources, t.sourceRows = t.Sources, t.Targets, nil
		t.Weights, t.Total, t.Accumulate = piece.Slopes, record.Gradient, true
		d.launches.run(t)
	default:
		d.launch("addTableGradient", warpGrid(groups, len(l.every)), address, uint64(count))
	}
}
