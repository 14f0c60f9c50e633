// Package trainer trains models: it prepares the data, chooses the defaults and the device, and runs
// a solver. Each solver has a sub-package of its own.
package trainer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
)

// ErrStopped marks the error of a training that ended before it converged.
var ErrStopped = errors.New("stopped before convergence")

// ErrTimeLimit is the cause of a stop at Options.TimeLimit.
var ErrTimeLimit = errors.New("the time limit was reached")

// ErrDiverged marks the error of a gradient descent whose rate was too large.
var ErrDiverged = sgd.ErrDiverged

// Result is a model, and the figures of its training.
type Result struct {
	Model *model.Model

	Device       string // "cpu" or "gpu:N"
	DeviceReason string // why it was taken, if the choice was left open
	Startup      time.Duration
	// Elapsed runs from rows in host memory to a model in host memory, less the device's Startup.
	Elapsed time.Duration

	// For sgd and gd:
	History []sgd.Record  // the objective wherever it was measured
	Reading time.Duration // of a stream's first pass, which is part of Elapsed

	// For an SVM:
	Problems []Problem // as the model's scores
	Gap      float64   // the largest of theirs
	// Entries counts the kernel values that were computed. FloorEntries is what no solver can avoid:
	// distinct rows times distinct support vectors, summed over the problems.
	Entries, FloorEntries int64
	// Flops counts the multiplications and additions in the products behind Entries.
	Flops float64
}

// Train fits a model to data.
//
// If training is cancelled, runs out of time or cannot converge, the error wraps ErrStopped and the
// cause. Train then still returns the model so far, marked as partial, unless the solver had not
// begun. With any other error the result is nil.
func Train(ctx context.Context, data *dataset.Dataset, options Options) (*Result, error) {
	r, err := newRun(ctx, data, &options)
	if err == nil {
		err = errors.Join(r.solver.train(ctx, r), r.close())
	}
	if err != nil {
		return nil, stoppedBy(ctx, err)
	}
	return r.finish()
}

// stoppedBy turns the error of a context that has ended into a stop with its cause.
func stoppedBy(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ErrStopped, context.Cause(ctx))
	}
	return err
}

// run is one call of the package's API: its options, data, threads and device.
type run struct {
	options *Options
	solver  solver
	data    *prepared
	pool    *parallel.Pool
	started time.Time
	result  *Result
	stopped error          // why the solver ended early, if it did
	opened  backend.Device // the device, if it is the run's to close
}

func newRun(ctx context.Context, data *dataset.Dataset, options *Options) (r *run, err error) {
	r = &run{options: options, pool: parallel.NewPool(options.Threads), started: time.Now()}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if r.solver, err = findSolver(options.Solver); err != nil {
		return nil, err
	}
	if r.data, err = prepare(ctx, data, options, r.solver); err != nil {
		return nil, err
	}
	r.result = &Result{Model: &model.Model{
		Task: r.data.task, Classes: r.data.classes, Transform: r.data.transform,
		Training: model.Training{Solver: r.solver.name, Format: data.Format, Rows: r.data.x.Rows(), Features: data.Features()},
	}}
	return r, nil
}

// openDevice returns the device for a job that would take one CPU thread so many seconds.
func (r *run) openDevice(ctx context.Context, threadSeconds float64) (backend.Device, error) {
	if given := r.options.Backend; given != nil {
		r.result.Device = given.Name()
		return given, nil
	}
	choice, err := chooseDevice(ctx, r.options.Device, r.pool, threadSeconds)
	if err != nil {
		return nil, err
	}
	r.opened = choice.Device
	r.result.Device, r.result.DeviceReason, r.result.Startup = choice.Device.Name(), choice.Reason, choice.Startup
	r.options.notice("device: %s", choice)
	return choice.Device, nil
}

// openHost returns the CPU, for a method that works nowhere else. A GPU that was asked for must still
// be there, and the user is told that it goes unused.
func (r *run) openHost(ctx context.Context) (backend.Device, error) {
	device, err := r.openDevice(ctx, 0)
	if host := cpu.New(r.pool); err == nil && device.Name() != host.Name() {
		r.result.Device, r.result.DeviceReason = host.Name(), "a linear kernel needs no kernel values, which are a GPU's work"
		r.options.notice("training on the CPU: %s", r.result.DeviceReason)
		return host, nil
	}
	return device, err
}

// withTimeLimit returns the context for a solver. Preparation is not held to the limit, so that a
// run that reaches it always leaves a model.
func (r *run) withTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.options.TimeLimit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, r.started.Add(r.options.TimeLimit), ErrTimeLimit)
}

// stop records why a solver that ran under ctx ended early. A nil reason records nothing.
func (r *run) stop(ctx context.Context, reason error) {
	if ctx.Err() != nil && errors.Is(reason, ctx.Err()) {
		reason = context.Cause(ctx)
	}
	if r.stopped == nil {
		r.stopped = reason
	}
}

func (r *run) close() error {
	r.result.Elapsed = time.Since(r.started) - r.result.Startup
	if r.opened == nil {
		return nil
	}
	return r.opened.Close()
}

func (r *run) finish() (*Result, error) {
	if err := r.result.Model.Validate(); err != nil {
		return nil, fmt.Errorf("training gave no usable model: %w", err)
	}
	if r.stopped != nil {
		r.result.Model.Training.Partial = r.stopped.Error()
		return r.result, fmt.Errorf("%w: %w", ErrStopped, r.stopped)
	}
	return r.result, nil
}
