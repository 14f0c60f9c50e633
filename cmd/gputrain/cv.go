package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gputrain/trainer"
)

func cvCommand() *cobra.Command {
	var j job
	var metric trainer.Metric
	command := &cobra.Command{
		Use:     "cv [flags] DATA",
		Short:   "Score a model's settings by cross-validation",
		Example: "  gputrain cv data.csv\n  gputrain cv -c 8 --folds 10 --metric auc data.csv",
		Args:    operands("DATA"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := j.settleFolds(); err != nil {
				return err
			}
			data, reading, err := j.readTraining(command.Context(), paths[0])
			if err != nil {
				return err
			}
			j.options.Progress = j.progress("cross-validating")
			v, err := trainer.CrossValidate(command.Context(), data, j.options, metric)
			if j.endProgress(); err != nil {
				return err
			}
			r := &report{}
			r.set("read_seconds", reading.Seconds())
			addValidation(r, v)
			return j.print(r)
		},
	}
	addMetricFlag(command, &metric)
	j.addTrainingFlags(command)
	return command
}

func addMetricFlag(command *cobra.Command, metric *trainer.Metric) {
	addChoice(command, metric, "metric", "the score, which for regression is rmse", trainer.Metrics()...)
}

// settleFolds is settle for a command that has a use of its own for --folds.
func (j *job) settleFolds() error {
	folds := j.options.Folds
	defer func() { j.options.Folds = folds }()
	j.options.Folds = 0
	return j.settle()
}

func metricKey(metric trainer.Metric) string { return strings.ReplaceAll(string(metric), "-", "_") }

func formatScore(metric trainer.Metric, score float64) string {
	if metric == trainer.Accuracy || metric == trainer.BalancedAccuracy {
		return fmt.Sprintf("%.2f%%", 100*score)
	}
	return fmt.Sprintf("%.4g", score)
}

// addValidation adds a cross-validated score, with its spread and its baseline.
func addValidation(r *report, v *trainer.Validation) {
	usual := trainer.UsualMetric(v.Task)
	for key, value := range map[string]any{
		"task": v.Task, "metric": v.Metric, metricKey(usual): v.Usual, "spread": v.Spread, "fold_scores": v.FoldScores,
		"baseline": v.Baseline, "fits": v.Fits, "device": v.Device, "train_seconds": v.Elapsed.Seconds(), "startup_seconds": v.Startup.Seconds(),
	} {
		r.set(key, value)
	}
	r.set(metricKey(v.Metric), v.Score)

	const shownFolds = 20
	var folds []string
	for _, score := range v.FoldScores[:min(shownFolds, len(v.FoldScores))] {
		folds = append(folds, formatScore(v.Metric, score))
	}
	if len(v.FoldScores) > shownFolds {
		folds = append(folds, "…")
	}
	r.linef("cross-validated %s: %s ± %s", v.Metric, formatScore(v.Metric, v.Score), formatScore(v.Metric, v.Spread))
	r.linef("%d folds: %s", len(v.FoldScores), strings.Join(folds, " "))
	if v.Metric != usual {
		r.linef("cross-validated %s: %s", usual, formatScore(usual, v.Usual))
	}
	guess := "commonest class"
	if usual == trainer.RMSE {
		guess = "mean"
	}
	r.linef("baseline, always the %s: %s", guess, formatScore(v.Metric, v.Baseline))
	r.linef("%d fits in %.3g s on %s", v.Fits, v.Elapsed.Seconds(), v.Device)
}
