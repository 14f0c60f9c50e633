package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/trainer"
)

func cvCommand() *cobra.Command {
	var j flagset.Training
	var metric trainer.Metric
	command := &cobra.Command{
		Use:     "cv [flags] DATA",
		Short:   "Score a model's settings by cross-validation",
		Example: "  gputrain cv data.csv\n  gputrain cv -c 8 --folds 10 --metric auc data.csv",
		Args:    console.Operands("DATA"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := cmp.Or(j.Complete(), j.SettleValidation()); err != nil {
				return err
			}
			r, err := j.CrossValidate(command.Context(), job.Path(paths[0]), metric)
			if err != nil {
				return err
			}
			return j.Print(r)
		},
	}
	flagset.AddMetric(command, &metric)
	j.AddTo(command)
	return command
}
