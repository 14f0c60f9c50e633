package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/model"
	"gputrain/trainer"
)

func trainCommand() *cobra.Command {
	var j flagset.Training
	var resume string
	command := &cobra.Command{
		Use:     "train [flags] DATA MODEL",
		Short:   "Train a model on a file",
		Example: "  gputrain train data.txt model\n  gputrain train --scale none -c 8 -g 0.5 data.txt model",
		Args:    console.Operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			return train(command.Context(), &j, job.Path(paths[0]), paths[1], resume)
		},
	}
	j.AddTo(command)
	j.AddDescentFiles(command, &resume)
	return command
}

func train(ctx context.Context, j *flagset.Training, data job.Path, modelPath, resume string) (err error) {
	if resume != "" {
		if j.Options.Resume, err = model.Load(resume); err != nil {
			return err
		}
	}
	err = cmp.Or(
		j.Complete(),
		output.ClaimWithModel(&j.Console, modelPath, j.HistoryFile, j.PlotFile),
		j.SettleTraining(data),
		checkModel(modelPath, j.Inputs(data)),
	)
	if err != nil {
		return err
	}
	outcome, err := j.Train(ctx, data)
	return save(&j.Console, outcome, err, modelPath)
}

// save saves and reports what a training returned, together with its other files. A model that stopped
// early goes beside the path.
func save(c *console.Console, outcome *job.Outcome, stopped error, path string) error {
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
	return cmp.Or(output.Save(func() error { return c.Print(r) }, files...), stopped)
}

// checkModel refuses, before any work is done, a path that does not suit the model.
func checkModel(path string, inputs []string) error {
	return cmp.Or(output.CheckModel(path, inputs...), output.CheckName(path, "a model"))
}
