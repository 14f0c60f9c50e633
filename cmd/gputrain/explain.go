package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/plots"
	"gputrain/internal/frontend/report"
	"gputrain/model"
	"gputrain/trainer/explain"
)

type explainJob struct {
	job.Job
	options explain.Options
	plot    string
}

func explainCommand() *cobra.Command {
	var j explainJob
	command := &cobra.Command{
		Use:     "explain [flags] DATA MODEL",
		Short:   "Measure how much a model depends on each column",
		Long:    "Measure how much worse a model scores on the labelled rows of DATA when each column is shuffled.",
		Example: "  gputrain explain test.csv model\n  gputrain explain --metric auc --plot columns.png test.csv model",
		Args:    console.Operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := j.Settle(); err != nil {
				return err
			}
			ctx, cancel := j.WithTimeLimit(command.Context())
			defer cancel()
			err := j.explain(ctx, paths[0], paths[1])
			if err != nil && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		},
	}
	flags := command.Flags()
	flagset.AddMetric(command, &j.options.Metric)
	flags.Var(flagset.Count(&j.options.Rows), "rows", "the most rows to use, drawn at random (default: 200 to 10,000, fewer for more columns)")
	flags.Var(flagset.Count(&j.options.Repeats), "repeats", "shuffles of each column (default 5)")
	flags.Uint64Var(&j.options.Seed, "seed", 0, "the seed of every random choice")
	flags.StringVar(&j.plot, "plot", "", "draw the importances as bars, in a PNG or SVG `file`")
	flagset.AddCommon(command, &j.Job)
	return command
}

func (j *explainJob) explain(ctx context.Context, dataPath, modelPath string) error {
	if err := cmp.Or(output.Claim(&j.Console, j.plot), plots.Check(j.plot, dataPath, modelPath, j.Reading.LabelFile)); err != nil {
		return err
	}
	m, err := j.LoadModel(modelPath)
	if err != nil {
		return err
	}
	j.Reading.Predicting, j.Reading.Like = true, m.Transform.Schema()
	data, err := j.ReadAll(ctx, job.Path(dataPath))
	if err != nil {
		return err
	}
	_, predictions := j.options.Size(data)
	choice, err := j.OpenDeviceFor(ctx, m, float64(predictions))
	if err != nil {
		return err
	}
	j.options.Predict = model.PredictOptions{Device: choice.Device, Threads: j.Options.Threads, Memory: j.Options.Memory}
	j.options.Progress = j.Progress("shuffling")
	result, err := explain.Permutation(ctx, m, data, j.options)
	j.EndProgress()
	if err = errors.Join(err, choice.Device.Close()); err != nil {
		return err
	}
	return output.Save(func() error { return j.Print(report.Explanation(result)) }, plots.Importances(j.plot, result))
}
