// Package trainer trains, cross-validates and tunes models. It holds the API alone: preparing the data,
// the families of models, the folds and the solvers each have a package under trainer/internal.
package trainer

import (
	"context"
	"errors"
	"time"

	"gputrain/dataset"
	"gputrain/internal/clock"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

var (
	// ErrStopped marks the error of a training that ended before it converged.
	ErrStopped = errors.New("stopped before convergence")
	// ErrTimeLimit is the cause of a stop at Options.TimeLimit.
	ErrTimeLimit = job.ErrTimeLimit
	// ErrDiverged marks the error of a gradient descent whose rate was too large.
	ErrDiverged = sgd.ErrDiverged
)

// Result is a model, and the figures of its training.
type Result struct {
	Model *model.Model

	Device       string // "cpu" or "gpu:N"
	DeviceReason string // why it was taken, if there was a choice to make
	Startup      time.Duration
	// Elapsed runs from rows in host memory to a model in host memory, less the device's Startup.
	Elapsed time.Duration

	// Report has, for an SVM, SupportRows (the training rows that became support vectors), Problems, Gap
	// and counts of kernel values. For sgd and gd it has the History of the objective.
	Report
}

type (
	// Report holds the figures that a family of models gives of a training.
	Report = family.Report
	// Problem reports on one quadratic program: a pair of classes, or the whole of another task.
	Problem = family.Problem
)

// Train fits a model to data.
//
// If training is cancelled, runs out of time or cannot converge, the error wraps ErrStopped and the
// cause. Train then still returns the model so far, marked as partial, unless the solver had not
// begun. With any other error the result is nil.
func Train(ctx context.Context, data *dataset.Dataset, options Options) (result *Result, err error) {
	err = perform(ctx, &options, false, func(ctx context.Context, r *run) (err error) {
		if err := r.prepare(ctx, data); err != nil {
			return err
		}
		if !r.rereadsRows() { // They can be freed, unless the caller keeps them.
			data, r.data.Source = nil, nil
		}
		result, err = r.train(ctx)
		return err
	})
	return unlessFailed(result, err)
}

// rereadsRows reports whether a training needs the rows as they were read, once they are transformed.
func (r *run) rereadsRows() bool {
	return r.Probability || r.Scale == dataset.ScaleLearned || r.Resume != nil
}

// File is training data that can be read many times, such as a file under package formats.
type File struct {
	// Open reads the rows in order, about so many bytes at a time.
	Open func(ctx context.Context, chunkBytes int) (dataset.Stream, error)
	// OpenPieces cuts the file into pieces of about so many bytes. If it is nil or returns
	// dataset.ErrSequential, the rows are copied to a temporary file that can be read in any order.
	OpenPieces func(pieceBytes int) (dataset.Pieces, error)
}

// TrainStream is Train for the solvers sgd and gd, on data that need not fit in memory. It keeps its
// buffers within Options.Memory, and reads while it computes. Result.Elapsed includes the reading.
func TrainStream(ctx context.Context, file File, options Options) (result *Result, err error) {
	err = perform(ctx, &options, false, func(ctx context.Context, r *run) error {
		if !r.solver.Streams() {
			return option.Invalid(option.Solver, "%s needs %s or %s", option.Stream, option.Solver.Is("sgd"), option.Solver.Is("gd"))
		}
		data, closer, err := prepare.Streamed(ctx, r.Job, prepare.File(file), r.solver.Check)
		if err != nil {
			return err
		}
		r.data, r.closers = data, append(r.closers, closer.Close)
		reading := time.Since(r.started)
		if r.plan, err = r.solver.Plan(ctx, r.Job, data); err != nil {
			return err
		}
		if result, err = r.train(ctx); result != nil {
			result.Reading = reading
		}
		return err
	})
	return unlessFailed(result, err)
}

func (r *run) train(ctx context.Context) (*Result, error) {
	r.Progress.Fits = r.trainingFits()
	return r.fitAll(ctx, search.Point{})
}

// trainingFits returns the time of a training in fits, those that calibrate it included.
func (r *run) trainingFits() float64 {
	return r.TrainingFits(r.plan.Traits().CalibratesOnFolds)
}

// EstimateTime estimates how long Train would take on the CPU, once the data is scaled. For an SVM it fits
// two small samples with the default solver, which mostly takes a tenth of a second, and at most two.
func EstimateTime(ctx context.Context, data *dataset.Dataset, options Options) (estimate time.Duration, err error) {
	err = perform(ctx, &options, false, func(ctx context.Context, r *run) error {
		if err := r.prepare(ctx, data); err != nil {
			return err
		}
		seconds, err := r.plan.Seconds(ctx, 0)
		estimate = clock.Seconds(seconds * r.trainingFits())
		return err
	})
	return estimate, err
}

// unlessFailed returns a result only with no error, or with one that is a stop.
func unlessFailed[T any](result *T, err error) (*T, error) {
	if err != nil && !errors.Is(err, ErrStopped) {
		return nil, err
	}
	return result, err
}
