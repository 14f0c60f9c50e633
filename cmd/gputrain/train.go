package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/model"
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
			if err := j.checkSplit(); err != nil {
				return err
			}
			return j.train(command.Context(), paths[0], paths[1], &files)
		},
	}
	j.addTrainingFlags(command)
	files.addFlags(command)
	return command
}

// checkSplit refuses a way to split the rows where no calibration would use it. A column of groups always
// has an effect, since it is no feature.
func (j *trainingJob) checkSplit() error {
	calibrates := j.Options.Probability && !j.descends() && j.Options.Task != dataset.OneClass
	if !calibrates && (j.Reading.Time != "" || j.ValidationFile != "") {
		return console.Usagef("train uses --time-column and --validation only for the --probability of an SVM that classifies or regresses")
	}
	return nil
}

func (j *trainingJob) train(ctx context.Context, dataPath, modelPath string, files *descentFiles) error {
	if err := j.checkModel(modelPath, dataPath); err != nil {
		return err
	}
	var result *trainer.Result
	var reading time.Duration
	var stopped error
	eachChunk := func(use func(*dataset.Dataset) error) error {
		if err := j.EachChunk(ctx, dataPath, use); ctx.Err() == nil {
			return err
		}
		return nil // Ctrl-C costs a plot its points, but must not cost the model.
	}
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
	j.EndProgress()
	if result == nil {
		return stopped
	}
	r := report.Training(result)
	r.Set("read_seconds", (reading + result.Reading).Seconds())
	return j.finishTraining(result.Model, stopped, modelPath, r, files.outputs(result, eachChunk)...)
}

// finishTraining saves and reports what a training returned, together with its other files. A model that
// stopped early goes beside the path.
func (j *trainingJob) finishTraining(m *model.Model, stopped error, path string, r *report.Report, others ...output.File) error {
	if errors.Is(stopped, trainer.ErrStopped) {
		path = output.PartialPath(path)
		stopped = fmt.Errorf("%w; the model so far is in %s", stopped, path)
	} else if stopped != nil {
		return stopped
	}
	if err := output.CheckModel(path); err != nil { // Another file may have come there meanwhile.
		return err
	}
	r.Set("model", path)
	r.Linef("saved %s", path)
	files := append(others, output.File{Path: path, Write: m.Write})
	return cmp.Or(output.Save(func() error { return j.Print(r) }, files...), stopped)
}

// checkModel refuses, before any work is done, a path that does not suit the model.
func (j *trainingJob) checkModel(path, dataPath string) error {
	return cmp.Or(output.CheckModel(path, dataPath, j.Reading.LabelFile, j.ValidationFile), output.CheckName(path, "a model"))
}
