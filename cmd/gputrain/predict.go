package main

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
)

func predictCommand() *cobra.Command {
	p := job.Prediction{AllMetrics: true}
	command := &cobra.Command{
		Use:   "predict [flags] DATA MODEL [OUTPUT]",
		Short: "Predict each row of a file, and score the predictions if it has labels",
		Long: "Predict each row of DATA, one a line, and score the predictions if DATA has labels.\n" +
			"Without OUTPUT the predictions go to standard output, and the scores to standard error.",
		Example: "  gputrain predict test.txt model predictions.txt\n  gputrain predict --probability --id-column id new.csv model",
		Args:    console.Operands("DATA", "MODEL", "[OUTPUT]"),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := p.Settle(); err != nil {
				return err
			}
			return predict(command.Context(), &p, paths[0], paths[1], append(paths, "")[2])
		},
	}
	flagset.AddPrediction(command, &p)
	return command
}

func predict(ctx context.Context, p *job.Prediction, dataPath, modelPath, outputPath string) (err error) {
	if outputPath == "" && p.JSON && (p.Wanted.Probabilities || p.Wanted.Scores || len(p.Reading.ID) > 0) {
		return console.Usagef("--json takes standard output for itself: give a file as OUTPUT for the predictions")
	}
	if outputPath == "" && !p.JSON {
		outputPath = "-"
	}
	err = cmp.Or(
		output.Claim(&p.Console, outputPath),
		output.Check(outputPath, dataPath, modelPath, p.Reading.LabelFile),
		output.CheckName(outputPath, "predictions", ".csv", ".tsv"),
	)
	if err != nil {
		return err
	}
	if p.Model, err = p.LoadModel(modelPath); err != nil {
		return err
	}
	if p.Wanted.Probabilities && !p.Model.HasProbabilities() {
		return console.Usagef("%s gives no class probabilities: train a classifier with --probability", modelPath)
	}
	if err := p.Model.CheckThreshold(p.Wanted.Threshold); err != nil {
		return err
	}
	ctx, cancel := p.WithTimeLimit(ctx)
	defer cancel()
	if outputPath == "" {
		if err := p.Run(ctx, job.Path(dataPath), nil); err != nil {
			return err
		}
	}
	predictions := output.File{Path: outputPath, Write: func(w io.Writer) error {
		return p.Run(ctx, job.Path(dataPath), output.NewRowWriter(w, outputPath, p.Model).Write)
	}}
	return output.Save(func() error { return p.Print(p.Report()) }, predictions)
}
