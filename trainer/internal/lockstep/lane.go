package lockstep

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
)

// kind is a method of backend.Lane. Waiting calls are served in this order, so that problems that fell
// behind catch up, and all reach Block together.
type kind int

const (
	finished kind = iota // not a call: the slot has no more work
	update
	read
	sum
	load
	selection
	block
)

type call struct {
	kind     kind
	requests []any
	reply    chan error
}

type lane struct {
	ctx    context.Context
	device backend.Lane
	calls  chan call // nil where there is one slot
	failed error     // a lane takes no call after an error
}

// run works every slot of the lane, each in its own goroutine, and serves their calls.
func (l *lane) run(job *qp.Job, plan backend.Plan, work func(*Slot) error) error {
	newSlot := func(number int) *Slot {
		return &Slot{Space: job.Space, Plan: plan, Pool: job.Pool, job: job, number: number, lane: l, reply: make(chan error, 1)}
	}
	if plan.Slots == 1 {
		return parallel.Guard(func() error { return work(newSlot(0)) })
	}
	l.calls = make(chan call, plan.Slots)
	slots, ctx := errgroup.WithContext(l.ctx) // One slot's failure stops the others.
	l.ctx = ctx
	for number := range plan.Slots {
		slots.Go(func() error {
			defer func() { l.calls <- call{kind: finished} }()
			return parallel.Guard(func() error { return work(newSlot(number)) })
		})
	}

	var waiting []call
	for live := plan.Slots; live > 0; {
		for len(waiting) < live {
			waiting = append(waiting, <-l.calls)
		}
		slices.SortStableFunc(waiting, func(a, b call) int { return int(b.kind - a.kind) })
		first := waiting[len(waiting)-1].kind
		from := slices.IndexFunc(waiting, func(c call) bool { return c.kind == first })
		due := waiting[from:]
		waiting = waiting[:from]
		if first == finished {
			live -= len(due)
			continue
		}
		var requests []any
		for _, c := range due {
			requests = append(requests, c.requests...)
		}
		err := l.serve(first, requests)
		for _, c := range due {
			c.reply <- err
		}
	}
	return slots.Wait()
}

// serve makes one call on the device. A panic there must reach the slots that wait for the reply.
func (l *lane) serve(k kind, requests []any) error {
	if l.failed == nil {
		l.failed = parallel.Guard(func() error { return l.dispatch(k, requests) })
	}
	return l.failed
}

func (l *lane) dispatch(k kind, requests []any) error {
	switch k {
	case update:
		return l.device.Update(l.ctx, typed[backend.Update](requests))
	case read:
		return l.device.Read(l.ctx, typed[backend.Read](requests))
	case sum:
		return l.device.Sum(l.ctx, typed[backend.Sum](requests))
	case load:
		return l.device.Load(l.ctx, typed[backend.Load](requests))
	case selection:
		return l.device.Select(l.ctx, typed[backend.Selection](requests))
	default:
		return l.device.Block(l.ctx, typed[backend.Block](requests))
	}
}

func typed[R any](requests []any) []*R {
	list := make([]*R, len(requests))
	for i, r := range requests {
		list[i] = r.(*R)
	}
	return list
}
