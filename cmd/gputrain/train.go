package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer"
)

func trainCommand() *cobra.Command {
	var j job
	var files descentFiles
	command := &cobra.Command{
		Use:     "train [flags] DATA MODEL",
		Short:   "Train a model on a file",
		Example: "  gputrain train data.txt model\n  gputrain train --scale none -c 8 -g 0.5 data.txt model",
		Args:    operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := files.settle(&j, paths[0], paths[1]); err != nil {
				return err
			}
			if err := j.settle(); err != nil {
				return err
			}
			return j.train(command.Context(), paths[0], paths[1], &files)
		},
	}
	j.addTrainingFlags(command)
	files.addFlags(command)
	return command
}

func (j *job) train(ctx context.Context, dataPath, modelPath string, files *descentFiles) error {
	if err := checkModelPath(modelPath, dataPath, j.reading.LabelFile); err != nil {
		return err
	}
	var result *trainer.Result
	var reading time.Duration
	var stopped error
	eachChunk := func(use func(*dataset.Dataset) error) error { return j.eachChunk(ctx, dataPath, use) }
	if files.stream {
		j.options.Progress = j.progress("training")
		result, stopped = j.trainStream(ctx, dataPath)
	} else {
		data, elapsed, err := j.readTraining(ctx, dataPath)
		if err != nil {
			return err
		}
		reading, eachChunk = elapsed, func(use func(*dataset.Dataset) error) error { return use(data) }
		j.options.Progress = j.progress("training")
		result, stopped = trainer.Train(ctx, data, j.options)
	}
	err := j.finishTraining(result, stopped, modelPath, func(r *report) { r.set("read_seconds", (reading + result.Reading).Seconds()) })
	if result != nil {
		err = errors.Join(err, files.write(result, eachChunk))
	}
	return err
}

const partialSuffix = ".partial"

// checkModelPath refuses, before any work is done, a path where the model could not be saved.
func checkModelPath(path string, inputs ...string) error {
	if err := refuseInputs(path, inputs...); err != nil {
		return err
	}
	if _, err := os.Lstat(path + partialSuffix); err == nil {
		if err := model.CheckPath(path + partialSuffix); err != nil {
			return err
		}
	}
	return model.CheckPath(path)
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

// finishTraining saves and reports what a training returned. A model that stopped early goes beside
// the path. extend adds to the report.
func (j *job) finishTraining(result *trainer.Result, stopped error, path string, extend func(*report)) error {
	if j.endProgress(); result == nil {
		return stopped
	}
	if errors.Is(stopped, trainer.ErrStopped) {
		path += partialSuffix
		stopped = fmt.Errorf("%w; the model so far is in %s", stopped, path)
	}
	if err := result.Model.Save(path); err != nil {
		return err
	}
	r := trainingReport(result)
	extend(r)
	r.set("model", path)
	r.linef("saved %s", path)
	return errors.Join(j.print(r), stopped)
}

func trainingReport(result *trainer.Result) *report {
	m := result.Model
	r := summary(m)
	r.set("device", result.Device)
	r.set("device_reason", result.DeviceReason)
	r.set("train_seconds", result.Elapsed.Seconds())
	r.set("startup_seconds", result.Startup.Seconds())
	if result.Problems != nil {
		r.set("gap", result.Gap)
		r.set("kernel_entries", result.Entries)
		r.set("kernel_flops", result.Flops)
		r.set("floor_entries", result.FloorEntries)
	}
	r.linef("trained in %.3g s on %s", result.Elapsed.Seconds(), result.Device)
	return r
}
