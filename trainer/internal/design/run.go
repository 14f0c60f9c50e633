package design

import (
	"context"
	"errors"
	"math"
	"slices"

	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
)

// Method solves one problem, and may report the share of it that is done.
type Method func(problem *qp.Problem, progress func(done float64)) *qp.Solution

// Run solves every problem of a job on the host, as a qp.Solver does, and up to atOnce at a time. It
// packs the rows, and has prepare make a method for them.
func Run(ctx context.Context, pool *parallel.Pool, job *qp.Job, atOnce int, prepare func(*Rows) Method) error {
	if job.Space.Kernel.Kind != kernels.Linear {
		return errors.New("this solver needs a linear kernel")
	}
	var method Method
	if rows, err := pack(ctx, pool, job.Space); err == nil {
		if slices.ContainsFunc(rows.SquaredLengths, func(length float64) bool { return length > math.MaxFloat32*math.MaxFloat32 }) {
			return errors.New("the features are too large for a linear kernel: scale them")
		}
		method = prepare(rows)
	} else if ctx.Err() == nil {
		return err
	}
	grain := 1
	if atOnce < pool.Threads() {
		grain = (job.Count + atOnce - 1) / atOnce
	}
	return pool.For(context.WithoutCancel(ctx), job.Count, grain, func(from, to int) {
		for index := from; index < to; index++ {
			if job.Skip != nil && job.Skip(index) {
				continue
			}
			problem := job.Problem(index)
			if ctx.Err() != nil {
				job.Solved(index, problem, unstarted(problem, ctx.Err()))
				continue
			}
			solution := method(problem, func(done float64) {
				if job.Progress != nil {
					job.Progress(index, done)
				}
			})
			if panicked, ok := errors.AsType[*parallel.PanicError](solution.Unfinished); ok {
				panic(panicked) // It fails the job, and is no reason to keep a partial solution.
			}
			job.Solved(index, problem, solution)
		}
	})
}

func unstarted(problem *qp.Problem, reason error) *qp.Solution {
	solution := &qp.Solution{Beta: make([]float64, len(problem.Linear)), Unfinished: reason}
	copy(solution.Beta, problem.Start)
	problem.Assess(solution, make([]float64, len(problem.Rows)))
	return solution
}
