package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gputrain/cmd/gputrain/internal/console"
	"gputrain/cmd/gputrain/internal/output"
	"gputrain/cmd/gputrain/internal/report"
	"gputrain/dataset"
	"gputrain/trainer"
)

func trainCommand() *cobra.Command {
	var j trainingJob
	var files descentFiles
	command := &cobra.Command{
		Use:     "train [flags] DATA MODEL",
		Short:   "Train a model on a file",
		Example: "  gputrain train data.txt model\n  gputrain train --scale none -c 8 -g 0.5 data.txt model",
		Args:    console.Operands("DATA", "MODEL"),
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

func (j *trainingJob) train(ctx context.Context, dataPath, modelPath string, files *descentFiles) error {
	if err := output.CheckModel(modelPath, dataPath, j.Reading.LabelFile); err != nil {
		return err
	}
	var result *trainer.Result
	var reading time.Duration
	var stopped error
	eachChunk := func(use func(*dataset.Dataset) error) error { return j.EachChunk(ctx, dataPath, use) }
	if files.stream {
		j.Options.Progress = j.Progress("training")
		result, stopped = j.trainStream(ctx, dataPath)
	} else {
		data, elapsed, err := j.ReadTraining(ctx, dataPath)
		if err != nil {
			return err
		}
		reading, eachChunk = elapsed, func(use func(*dataset.Dataset) error) error { return use(data) }
		j.Options.Progress = j.Progress("training")
		result, stopped = trainer.Train(ctx, data, j.Options)
	}
	err := j.finishTraining(result, stopped, modelPath, func(r *report.Report) {
		r.Set("read_seconds", (reading + result.Reading).Seconds())
	})
	if result != nil {
		err = errors.Join(err, files.write(result, eachChunk))
	}
	return err
}

// finishTraining saves and reports what a training returned. A model that stopped early goes beside
// the path. extend adds to the report.
func (j *trainingJob) finishTraining(result *trainer.Result, stopped error, path string, extend func(*report.Report)) error {
	j.EndProgress()
	if result == nil {
		return stopped
	}
	if errors.Is(stopped, trainer.ErrStopped) {
		path += output.PartialSuffix
		stopped = fmt.Errorf("%w; the model so far is in %s", stopped, path)
	}
	if err := result.Model.Save(path); err != nil {
		return err
	}
	r := report.Training(result)
	extend(r)
	r.Set("model", path)
	r.Linef("saved %s", path)
	return errors.Join(j.Print(r), stopped)
}
