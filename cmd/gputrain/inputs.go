package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/model"
	"gputrain/trainer"
)

// await returns the result of read, or the cause of a cancellation even if read is blocked on a pipe.
func await[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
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

// readAll reads a file, and passes on the reader's notices.
func (j *job) readAll(ctx context.Context, path string) (*dataset.Dataset, error) {
	data, err := await(ctx, func() (*dataset.Dataset, error) { return formats.Read(ctx, path, j.reading) })
	if err == nil {
		j.notices(data.Notices)
	}
	return data, err
}

// eachChunk reads a file a chunk at a time, and passes on the reader's notices.
func (j *job) eachChunk(ctx context.Context, path string, use func(*dataset.Dataset) error) error {
	stream, err := await(ctx, func() (dataset.Stream, error) { return formats.Open(ctx, path, j.reading) })
	for err == nil {
		var chunk *dataset.Dataset
		if chunk, err = await(ctx, func() (*dataset.Dataset, error) { return stream.Next(ctx) }); errors.Is(err, io.EOF) {
			return stream.Close()
		} else if err == nil {
			j.notices(chunk.Notices)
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

// loadModel reads a model, and says so if it is partial.
func (c *console) loadModel(path string) (*model.Model, error) {
	m, err := model.Load(path)
	if err == nil && m.Training.Partial != "" {
		c.notice(fmt.Sprintf("%s is a partial model: %s", path, m.Training.Partial))
	}
	return m, err
}

// readTraining reads the training data, and takes the time for that out of the time limit.
func (j *job) readTraining(ctx context.Context, path string) (*dataset.Dataset, time.Duration, error) {
	const grace = 500 * time.Millisecond // A reading that ends just past the limit still leads to a model.
	started, limit := time.Now(), j.options.TimeLimit
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit+grace, trainer.ErrTimeLimit)
		defer cancel()
	}
	data, err := j.readAll(ctx, path)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w while reading, so there is no model", trainer.ErrStopped, err)
	}
	if limit > 0 {
		j.options.TimeLimit = max(1, limit-time.Since(started))
	}
	return data, time.Since(started), err
}
