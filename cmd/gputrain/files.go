package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/atomicfile"
	"gputrain/model"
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

// sameFile reports whether a path leads to a file that is open.
func sameFile(path string, open *os.File) bool {
	named, err := os.Stat(path)
	opened, openErr := open.Stat()
	return err == nil && openErr == nil && os.SameFile(named, opened)
}

// refuseInputs returns an error if output is one of the inputs, under any name.
func refuseInputs(output string, inputs ...string) error {
	target, err := os.Stat(output)
	if err != nil || !target.Mode().IsRegular() {
		return nil //nolint:nilerr // What does not exist cannot be lost.
	}
	for _, input := range inputs {
		source, err := os.Stat(input)
		if err == nil && os.SameFile(source, target) || input == formats.StandardInput && sameFile(output, os.Stdin) {
			return fmt.Errorf("refusing to overwrite %s, which is an input", output)
		}
	}
	return nil
}

func isStandardOutput(path string) bool { return path == "-" || path == "/dev/stdout" }

// writeOutput replaces a file once write has succeeded, or writes to standard output as it goes.
func writeOutput(path string, write func(io.Writer) error) error {
	if !isStandardOutput(path) {
		return atomicfile.Write(path, write)
	}
	out := bufio.NewWriterSize(os.Stdout, 1<<16)
	return errors.Join(write(out), out.Flush())
}
