//go:build gpu

package gpu

import (
	"context"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

// Each level of a selection must at least halve its list, or this does not compile.
const _ = uint(source.Segment/2 - MaxWorkingSet)

// queue is one queue of a selection on its way.
type queue struct {
	source.Ranking
	top *[]backend.Candidate

	// The host's side of the last level's outputs.
	positions []int32
	gradient  []float64
}

// Select ranks all queues of all requests in one launch for each level. A level keeps the best rows
// of each segment of its list, until one segment is left.
func (l *lane) Select(ctx context.Context, requests []*backend.Selection) error {
	return l.call(ctx, func() {
		var queues []*queue
		for _, r := range requests {
			slot := &l.slots[r.Slot]
			for k := range r.Top {
				r.Top[k] = r.Top[k][:0]
			}
			for k, shifts := range slot.shifts {
				queues = append(queues, &queue{top: &r.Top[k], Ranking: source.Ranking{
					Gradient: slot.gradient, Shifts: shifts, Sign: backend.QueueSign(k), Centre: r.Centre,
					Count: len(slot.rows), Keep: min(r.Count, len(slot.rows)),
				}})
			}
		}
		for unfinished := queues; len(unfinished) > 0; {
			unfinished = l.rankLevel(unfinished)
		}
		if !l.finish(true) {
			return
		}
		for _, q := range queues {
			for i, position := range q.positions {
				if position >= 0 {
					*q.top = append(*q.top, backend.Candidate{Position: position, Gradient: q.gradient[i]})
				}
			}
		}
	})
}

// rankLevel queues one level, and returns the queues that need another.
func (l *lane) rankLevel(queues []*queue) (unfinished []*queue) {
	s := l.stream
	rankings := make([]source.Ranking, len(queues))
	for i, q := range queues {
		r := &rankings[i]
		*r = q.Ranking
		if r.Count <= source.Segment {
			q.positions, r.Top = cuda.Reserve[int32](&s.Outbox, r.Keep)
			q.gradient, r.TopGradient = cuda.Reserve[float64](&s.Outbox, r.Keep)
			continue
		}
		q.Count = divideUp(r.Count, source.Segment) * r.Keep
		r.Top = s.Scratch.Take(cuda.SizeOf[int32](q.Count))
		q.Positions, unfinished = r.Top, append(unfinished, q)
	}
	cuda.SendRecords(s, rankings).Launch(cuda.Selection, l.gram.device.selectTop, source.SelectThreads, func(r *source.Ranking) (x, y int) {
		return divideUp(r.Count, source.Segment), 1
	})
	return unfinished
}
