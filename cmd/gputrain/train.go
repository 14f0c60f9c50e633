package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/model"
	"gputrain/trainer"
)

func trainCommand() *cobra.Command {
	var j trainingJob
	var resume string
	command := &cobra.Command{
		Use:     "train [flags] DATA MODEL",
		Short:   "Train a model on a file",
		Example: "  gputrain train data.txt model\n  gputrain train --scale none -c 8 -g 0.5 data.txt model",
		Args:    console.Operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			return j.train(command.Context(), job.Path(paths[0]), paths[1], resume)
		},
	}
	j.addTrainingFlags(command)
	j.addDescentFiles(command, &resume)
	return command
}

func (j *trainingJob) train(ctx context.Context, data job.Path, modelPath, resume string) (err error) {
	if resume != "" {
		if j.Options.Resume, err = model.Load(resume); err != nil {
			return err
		}
	}
	err = cmp.Or(
		j.parseClassWeights(),
		output.ClaimWithModel(&j.Console, modelPath, j.HistoryFile, j.PlotFile),
		j.SettleTraining(data),
		j.checkModel(modelPath, data),
	)
	if err != nil {
		return err
	}
	outcome, err := j.Train(ctx, data)
	return j.save(outcome, err, modelPath)
}

// save saves and reports what a training returned, together with its other files. A model that stopped
// early goes beside the path.
func (j *trainingJob) save(outcome *job.Outcome, stopped error, path string) error {
	if outcome == nil {
		return stopped
	}
	if errors.Is(stopped, trainer.ErrStopped) {
		path = output.PartialPath(path)
		stopped = fmt.Errorf("%w; the model so far is in %s", stopped, path)
	} else if stopped != nil {
		return stopped
	}
	if err := output.CheckModel(path); err != nil { // Another file may have come there meanwhile.
		return err
	}
	r := outcome.Report
	r.Set("model", path)
	r.Linef("saved %s", path)
	files := append(outcome.Files, output.File{Path: path, Write: outcome.Model.Write})
	return cmp.Or(output.Save(func() error { return j.Print(r) }, files...), stopped)
}

// checkModel refuses, before any work is done, a path that does not suit the model.
func (j *trainingJob) checkModel(path string, data job.Path) error {
	return cmp.Or(output.CheckModel(path, j.Inputs(data)...), output.CheckName(path, "a model"))
}
