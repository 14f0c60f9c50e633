package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/trainer"
)

func tuneCommand() *cobra.Command {
	var j flagset.Tuning
	command := &cobra.Command{
		Use:   "tune [flags] DATA MODEL",
		Short: "Search for the best model and hyper-parameters, and train with them",
		Example: "  gputrain tune data.csv model\n  gputrain tune --grid libsvm --plot scores.png data.txt model\n" +
			"  gputrain tune --scale standard --costs 1,10,100 --gammas 0.001:1:7 data.csv model",
		Args: console.Operands("DATA", "MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			return tune(command.Context(), &j, job.Path(paths[0]), paths[1])
		},
	}
	j.AddTo(command)
	return command
}

// nameResults gives the results file its default name.
func nameResults(s *trainer.Search, modelPath string) {
	if output.IsStream(modelPath) {
		s.Results = cmp.Or(s.Results, os.DevNull)
	}
	s.Results = cmp.Or(s.Results, modelPath+flagset.ResultsSuffix)
}

func tune(ctx context.Context, j *flagset.Tuning, data job.Path, modelPath string) error {
	nameResults(&j.Search, modelPath)
	err := cmp.Or(
		j.Complete(),
		j.SettleSearch(data, j.Search),
		output.ClaimWithModel(&j.Console, modelPath, j.Search.Results, j.PlotFile),
		checkModel(modelPath, j.Inputs(data)),
	)
	if err != nil {
		return err
	}
	outcome, err := j.Tune(ctx, data, j.Search)
	return save(&j.Console, outcome, err, modelPath)
}
