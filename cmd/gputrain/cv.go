package main

import (
	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/report"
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
			if err := j.settleFolds(); err != nil {
				return err
			}
			data, reading, err := j.ReadTraining(command.Context(), paths[0])
			if err != nil {
				return err
			}
			j.Options.Progress = j.Progress("cross-validating")
			v, err := trainer.CrossValidate(command.Context(), data, j.Options, metric)
			j.EndProgress()
			if err != nil {
				return err
			}
			r := &report.Report{}
			r.Set("read_seconds", reading.Seconds())
			r.AddValidation(v)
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

// settleFolds is settle for a command that has a use of its own for --folds.
func (j *trainingJob) settleFolds() error {
	folds := j.Options.Folds
	defer func() { j.Options.Folds = folds }()
	j.Options.Folds = 0
	return j.settle()
}
