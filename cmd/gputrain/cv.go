package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/trainer"
)

func cvCommand() *cobra.Command {
	var j trainingJob
	var metric trainer.Metric
	command := &cobra.Command{
		Use:     "cv [flags] DATA",
		Short:   "Score a model's settings by cross-validation",
		Example: "  gputrain cv data.csv\n  gputrain cv -c 8 --folds 10 --metric auc data.csv",
		Args:    console.Operands("DATA"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := cmp.Or(j.parseClassWeights(), j.SettleValidation()); err != nil {
				return err
			}
			r, err := j.CrossValidate(command.Context(), job.Path(paths[0]), metric)
			if err != nil {
				return err
			}
			return j.Print(r)
		},
	}
	addMetricFlag(command, &metric)
	j.addTrainingFlags(command)
	return command
}

func addMetricFlag(command *cobra.Command, metric *trainer.Metric) {
	addChoice(command, metric, "metric", "the score (by default rmse for regression, and log-loss where there are probabilities)", trainer.Metrics()...)
}
