// Package lockstep spreads the problems of a job over a device's lanes. A solver is written as plain
// code for one problem. Where a lane holds several, their calls are gathered into one, so that a GPU
// serves a round of all of them with the launches of one.
package lockstep

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
)

// Method solves one problem in a slot. When a call on the slot fails, it returns its solution so far
// with that error.
type Method func(slot *Slot, problem *qp.Problem) (*qp.Solution, error)

// Run solves every problem of a job, as a qp.Solver does.
func Run(ctx context.Context, job *qp.Job, method Method) error {
	chain := max(1, job.Chain)
	plan := job.Gram.Plan(job.Count/chain, job.MaxRows)
	lanes, laneContext := errgroup.WithContext(ctx)
	var next atomic.Int64
	work := func(slot *Slot) error {
		for index := 0; ; index++ {
			if index%chain == 0 {
				index = int(next.Add(int64(chain))) - chain
			}
			slot.index = index
			if index >= job.Count {
				return nil
			}
			if job.Skip != nil && job.Skip(index) {
				continue
			}
			problem := job.Problem(index)
			solution, err := method(slot, problem)
			if err != nil {
				if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
					return err
				}
				solution.Unfinished = err
			}
			slot.Progress(1)
			job.Solved(index, problem, solution)
		}
	}
	runLane := func() error {
		parallel.Disperse(plan.Lanes)
		device, err := job.Gram.NewLane(plan)
		if err != nil {
			return err
		}
		l := &lane{ctx: laneContext, device: device}
		return errors.Join(l.run(job, plan, work), device.Close())
	}
	for range plan.Lanes {
		lanes.Go(func() error { return parallel.Guard(runLane) })
	}
	return lanes.Wait()
}

// Slot is one problem's share of a lane. Its methods are those of backend.Lane, for one request.
type Slot struct {
	Space *backend.Space
	Plan  backend.Plan
	Pool  *parallel.Pool
	// Scratch is for the method to keep its buffers in, from one problem to the next.
	Scratch any

	job    *qp.Job
	index  int // of the problem
	number int // in the lane
	lane   *lane
	reply  chan error
}

// Progress reports the share of the problem that is done.
func (s *Slot) Progress(done float64) {
	if s.job.Progress != nil {
		s.job.Progress(s.index, done)
	}
}

// CountSteps reports that so many more steps were taken.
func (s *Slot) CountSteps(steps int64) {
	if s.job.Steps != nil {
		s.job.Steps(steps)
	}
}

// SampleSolved reports a solution of the problem on a random sample of its rows.
func (s *Slot) SampleSolved(problem *qp.Problem, solution *qp.Solution) {
	if s.job.SampleSolved != nil {
		s.job.SampleSolved(s.index, problem, solution)
	}
}

// Followed reports whether another problem of the same chain comes next.
func (s *Slot) Followed() bool { return (s.index+1)%max(1, s.job.Chain) != 0 }

// Context ends when the job is stopped. Any call then gives its error.
func (s *Slot) Context() context.Context { return s.lane.ctx }

// Load calls backend.Lane's Load.
func (s *Slot) Load(r *backend.Load) error { r.Slot = s.number; return s.call(load, r) }

// Select calls backend.Lane's Select.
func (s *Slot) Select(r *backend.Selection) error { r.Slot = s.number; return s.call(selection, r) }

// Block calls backend.Lane's Block. The result holds until this slot's next Block.
func (s *Slot) Block(r *backend.Block) error { r.Slot = s.number; return s.call(block, r) }

// Update calls backend.Lane's Update.
func (s *Slot) Update(r *backend.Update) error { r.Slot = s.number; return s.call(update, r) }

// Read calls backend.Lane's Read.
func (s *Slot) Read(r *backend.Read) error { r.Slot = s.number; return s.call(read, r) }

// Sum calls backend.Lane's Sum, with all the requests at once.
func (s *Slot) Sum(requests ...*backend.Sum) error {
	list := make([]any, len(requests))
	for i, r := range requests {
		list[i] = r
	}
	return s.call(sum, list...)
}

func (s *Slot) call(k kind, requests ...any) error {
	if s.lane.calls == nil {
		return s.lane.serve(k, requests)
	}
	s.lane.calls <- call{k, requests, s.reply}
	return <-s.reply
}
