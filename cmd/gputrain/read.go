package main

import (
	"context"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/report"
)

func readCommand() *cobra.Command {
	var j job.Job
	command := &cobra.Command{
		Use:     "read [flags] DATA",
		Short:   "Show how a file is read, without training",
		Example: "  gputrain read data.csv\n  gputrain read --label price --ignore street data.parquet",
		Args:    console.Operands("DATA"),
		RunE:    func(command *cobra.Command, paths []string) error { return read(command.Context(), &j, paths[0]) },
	}
	flagset.AddReading(command, &j)
	flagset.AddColumns(command, &j.Reading)
	command.Flags().BoolVar(&j.Reading.Unlabelled, "unlabelled", false, "read as --task one-class does, with no need for labels")
	command.Flags().Var(flagset.Count(&j.Reading.Threads), "threads", "CPU threads (default: one for each processor)")
	j.AddFlags(command)
	command.Flags().SortFlags = false
	return command
}

func read(ctx context.Context, j *job.Job, path string) error {
	j.Options.Device = "cpu" // Nothing is computed, so no GPU is started.
	data, elapsed, err := j.ReadTraining(ctx, job.Path(path))
	if err != nil {
		return err
	}
	transform, err := dataset.Fit(ctx, data, dataset.ScaleAuto, j.Reading.Threads)
	if err != nil {
		return err
	}
	r := &report.Report{Lines: data.Describe()}
	r.Set("format", data.Format)
	r.Set("rows", data.Rows())
	r.Set("features", data.Features())
	r.Set("read_seconds", elapsed.Seconds())
	if data.Schema != nil {
		r.Set("columns", transform.Schema().Columns)
	}
	if data.Labels != nil {
		if task, reason, err := data.Labels.Task(); err != nil {
			r.Linef("task: %s", flagset.AsFlags.Error(err))
		} else {
			r.Set("task", task)
			r.Linef("task: %s, since %s", task, reason)
		}
	}
	r.Lines = append(r.Lines, transform.Describe()...)
	return j.Print(r)
}
