package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gputrain/dataset"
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
