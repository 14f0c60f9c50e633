//go:build gpu

package gpu

import (
	"context"
	"fmt"
	"time"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// lane implements backend.Lane on one stream. Whatever the number of requests, a call sends its
// inputs in one copy, and one that has outputs fetches them in another and waits once. Load and
// Update do not wait.
type lane struct {
	launchBatch
	slots     []slot
	cacheRoom int // bytes for the cache of each slot
	moves     []source.Move
	returned  time.Time // when the last call ended
}

func (g *gram) NewLane(plan backend.Plan) (backend.Lane, error) {
	if plan.Lanes < 1 || plan.Slots < 1 || plan.WorkingSet > MaxWorkingSet {
		return nil, g.device.named(fmt.Errorf("cannot follow the plan %+v", plan))
	}
	// A training checks its answer in float64, so those kernels compile while it runs. A failure shows then.
	_, _ = g.compile(backend.Double)

	s := g.device.cuda.Stream()
	// Pinning is slow, so the blocks get their room at once and not by steps.
	s.Held.Take(plan.Slots * cuda.SizeOf[float32](plan.WorkingSet*plan.WorkingSet))
	s.Held.Reset()
	if s.Err() != nil {
		return nil, g.device.named(s.Release())
	}
	return &lane{
		launchBatch: launchBatch{gram: g, stream: s}, slots: make([]slot, plan.Slots),
		cacheRoom: g.cacheBytes / plan.Lanes / plan.Slots, returned: time.Now(),
	}, nil
}

// call runs the body of a call, which leaves any failure in the stream.
func (l *lane) call(ctx context.Context, body func()) error {
	s, d := l.stream, l.gram.device
	d.cuda.Spend(cuda.HostWork, time.Since(l.returned))
	s.Fail(ctx.Err())
	if s.Err() == nil {
		s.Outbox.Reset()
		body()
	}
	l.returned = time.Now()
	return d.named(s.Err())
}

// move queues a copy of count values of type T.
func move[T any](l *lane, m source.Move, count int) {
	m.Count, m.Words = count, cuda.SizeOf[T](1)/4
	l.moves = append(l.moves, m)
}

// finish starts the queued tasks and moves. It waits if asked to, or if unfinished calls hold much
// of the Inbox. It reports whether all went well.
func (l *lane) finish(wait bool) bool {
	l.flush()
	l.gram.device.launchMoves(l.stream, l.moves...)
	l.moves = l.moves[:0]
	if wait || l.stream.Inbox.Used() > l.gram.scratch/8 {
		return l.wait() == nil
	}
	return l.stream.Submit() == nil
}

// rowsAt returns the rows at some positions of a slot.
func rowsAt(s *slot, positions []int32) []int32 {
	rows := make([]int32, len(positions))
	for i, position := range positions {
		rows[i] = s.rows[position]
	}
	return rows
}

func (l *lane) Block(ctx context.Context, requests []*backend.Block) error {
	return l.call(ctx, func() {
		s := l.stream
		s.Held.Reset()
		for _, r := range requests {
			slot, n := &l.slots[r.Slot], len(r.Positions)
			rows := rowsAt(slot, r.Positions)
			list := cuda.Send(s, rows)
			t := l.gram.newTask(slot.points, slot.arithmetic.Kernel, slot.points.listed(list, n), rows, list)
			r.Singles, r.Doubles, r.Stride = nil, nil, buffer.RoundUp(n, backend.BlockAlignment)
			t.OutStride = r.Stride
			if slot.points.Doubles {
				r.Doubles, t.Out = cuda.Reserve[float64](&s.Held, n*r.Stride)
			} else {
				r.Singles, t.Out = cuda.Reserve[float32](&s.Held, n*r.Stride)
			}
			l.add(ctx, t)

			gather := source.Move{From: slot.gradient, FromPlaces: cuda.Send(s, r.Positions)}
			r.Gradient, gather.To = cuda.Reserve[float64](&s.Held, n)
			move[float64](l, gather, n)
		}
		l.finish(true)
	})
}

func (l *lane) Update(ctx context.Context, requests []*backend.Update) error {
	return l.call(ctx, func() {
		s := l.stream
		var fromCaches []task
		for _, r := range requests {
			slot, n := &l.slots[r.Slot], len(r.Positions)
			if n == 0 {
				continue
			}
			places := cuda.Send(s, r.Positions)
			for queue, shifts := range r.Shifts {
				move[float32](l, source.Move{To: slot.shifts[queue], ToPlaces: places, From: cuda.Send(s, shifts)}, n)
			}
			rows, steps := rowsAt(slot, r.Positions), r.Steps
			if cached := min(n, slot.cache.lines()); cached > 0 {
				fromCaches = append(fromCaches, l.fillCache(ctx, slot, rows[:cached]).subtractFrom(s, slot.gradient, steps[:cached]))
				rows, steps = rows[cached:], steps[cached:]
			}
			l.add(ctx, l.rowTask(slot, rows).subtractFrom(s, slot.gradient, steps))
		}
		l.flush()
		for _, t := range fromCaches {
			l.addUncounted(ctx, t)
		}
		l.finish(false)
	})
}

// rowTask returns the task K(a slot's rows, sources).
func (l *lane) rowTask(s *slot, sources []int32) task {
	return l.gram.newTask(s.points, s.arithmetic.Kernel, s.points.listed(s.list, len(s.rows)), sources, cuda.Send(l.stream, sources))
}

func (l *lane) Read(ctx context.Context, requests []*backend.Read) error {
	return l.call(ctx, func() {
		results := make([][]float64, len(requests))
		for i, r := range requests {
			m := source.Move{From: l.slots[r.Slot].gradient}
			results[i], m.To = cuda.Reserve[float64](&l.stream.Outbox, len(l.slots[r.Slot].rows))
			move[float64](l, m, len(results[i]))
		}
		if l.finish(true) {
			for i, r := range requests {
				copyOnThreads(l.gram.device.pool, r.Gradient, results[i])
			}
		}
	})
}

func (l *lane) Sum(ctx context.Context, requests []*backend.Sum) error {
	return l.call(ctx, func() {
		s := l.stream
		results := make([][]float64, len(requests))
		for i, r := range requests {
			if len(r.Targets) == 0 || len(r.Sources) == 0 {
				clear(r.Out)
				continue
			}
			p, err := l.gram.pointsFor(ctx, r.Arithmetic.Precision, r.Targets, r.Sources)
			s.Fail(err)
			if err != nil {
				return
			}
			var total cuda.Pointer
			results[i], total = cuda.Reserve[float64](&s.Outbox, len(r.Targets))
			targets := p.listed(cuda.Send(s, r.Targets), len(r.Targets))
			t := l.gram.newTask(p, r.Arithmetic.Kernel, targets, r.Sources, cuda.Send(s, r.Sources))
			l.add(ctx, t.sumInto(s, total, r.Weights))
		}
		if l.finish(true) {
			for i, r := range requests {
				copyOnThreads(l.gram.device.pool, r.Out, results[i])
			}
		}
	})
}

// Close does not repeat a failure that a call has reported.
func (l *lane) Close() error {
	s := l.stream
	if s == nil {
		return nil
	}
	for i := range l.slots {
		s.Retire(l.slots[i].memory)
		l.dropCache(&l.slots[i].cache)
	}
	reported, err := s.Err(), s.Release()
	l.stream = nil
	if reported != nil {
		err = nil
	}
	return l.gram.device.named(err)
}
