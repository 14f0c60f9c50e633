// Package job reads data, trains and predicts, for gputrain's commands, LIBSVM's and the Python package alike.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/parallel"
	"gputrain/model"
	"gputrain/trainer"
)

// Job holds what a user has said about reading data and computing on it.
type Job struct {
	console.Console
	Reading dataset.Options
	Options trainer.Options
	// Validation, unless nil, is read into Options.Validation with the training data.
	Validation Source
}

// Settle connects the options to the console, and checks them before any file is read.
func (j *Job) Settle() error {
	j.Reading.Threads = j.Options.Threads
	j.Options.Notice = j.Notice
	return j.Options.Validate()
}

// WithTimeLimit returns a context that ends at the time limit, for work that is not the trainer's.
func (j *Job) WithTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if j.Options.TimeLimit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, j.Options.TimeLimit, trainer.ErrTimeLimit)
}

// await returns the result of read, or the cause of a cancellation even if read is blocked on a pipe.
func await[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		done <- parallel.Guard(func() (err error) {
			result, err = read()
			return err
		})
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return result, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// ReadAll reads all the rows, and passes on the reader's notices.
func (j *Job) ReadAll(ctx context.Context, source Source) (*dataset.Dataset, error) {
	return j.readAll(ctx, source, j.Reading)
}

// readValidation reads the validation file as a model of the training data would.
func (j *Job) readValidation(ctx context.Context, training *dataset.Dataset) (err error) {
	reading := j.Reading
	reading.Predicting, reading.Like = true, training.Schema
	reading.LabelFile, reading.Group, reading.Time = "", "", ""
	if training.Schema != nil {
		reading.Label, reading.Ignore, reading.Features, reading.Categorical, reading.Text = "", nil, nil, nil, nil
	}
	j.Options.Validation, err = j.readAll(ctx, j.Validation, reading)
	return err
}

func (j *Job) readAll(ctx context.Context, source Source, reading dataset.Options) (*dataset.Dataset, error) {
	open := func(options dataset.Options) (dataset.Stream, error) { return source.Open(ctx, options) }
	data, err := await(ctx, func() (*dataset.Dataset, error) { return dataset.ReadAll(ctx, reading, open) })
	if err == nil {
		j.Notices(data.Notices)
	}
	return data, err
}

// EachChunk reads the rows a chunk at a time, and passes on the reader's notices.
func (j *Job) EachChunk(ctx context.Context, source Source, use func(*dataset.Dataset) error) error {
	stream, err := await(ctx, func() (dataset.Stream, error) { return source.Open(ctx, j.Reading) })
	for err == nil {
		var chunk *dataset.Dataset
		chunk, err = await(ctx, func() (*dataset.Dataset, error) { return stream.Next(ctx) })
		if errors.Is(err, io.EOF) {
			return stream.Close()
		}
		if err == nil {
			j.Notices(chunk.Notices)
			err = use(chunk)
		}
	}
	if ctx.Err() != nil { // The stream may still be in use.
		return context.Cause(ctx)
	}
	if stream != nil {
		_ = stream.Close()
	}
	return err
}

// LoadModel reads a model, and says so if it is partial.
func (j *Job) LoadModel(path string) (*model.Model, error) {
	m, err := model.Load(path)
	if err == nil && m.Training.Partial != "" {
		j.Notice(fmt.Sprintf("%s is a partial model: %s", path, m.Training.Partial))
	}
	return m, err
}

// ReadTraining reads the training data, and takes the time for that out of the time limit.
func (j *Job) ReadTraining(ctx context.Context, source Source) (*dataset.Dataset, time.Duration, error) {
	const grace = 500 * time.Millisecond // A reading that ends just past the limit still leads to a model.
	started, limit := time.Now(), j.Options.TimeLimit
	j.StartDevice(ctx, source)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit+grace, trainer.ErrTimeLimit)
		defer cancel()
	}
	data, err := j.ReadAll(ctx, source)
	if err == nil && j.Validation != nil {
		err = j.readValidation(ctx, data)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w while reading, so there is no model", trainer.ErrStopped, err)
	}
	if limit > 0 {
		j.Options.TimeLimit = max(1, limit-time.Since(started))
	}
	if err == nil {
		releaseReadingBuffers(data)
	}
	return data, time.Since(started), err
}

// StartDevice begins to open the device, so that a GPU starts while the source is read. A process that goes
// on after the job calls Options.Opening.Abandon.
func (j *Job) StartDevice(ctx context.Context, source Source) {
	j.Options.Opening = trainer.StartDevice(ctx, j.Options, source.Bytes())
}
