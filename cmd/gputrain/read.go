package main

import (
	"context"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/report"
)

// addReadingFlags adds the flags that say how to read a file, for training and for prediction.
func addReadingFlags(command *cobra.Command, j *job.Job) {
	j.Reading.Spelling, j.Options.Spelling = asFlags, asFlags
	flags, r := command.Flags(), &j.Reading
	flags.StringVar(&r.Label, "label", "", "the `column` of a table that holds the labels, by name or by number from 1")
	flags.StringVar(&r.LabelFile, "labels", "", "a `file` of labels, for DATA that holds features alone")
	flags.StringSliceVar(&r.Ignore, "ignore", nil, "`columns` of a table to leave out")
	addChoice(command, &r.Format, "format", "DATA's format", append([]string{"auto"}, formats.Names()...)...)
	addChoice(command, &r.Header, "header", "whether a table's first row names its columns", "auto", "yes", "no")
	addChoice(command, &r.Decimal, "decimal", "a table's decimal mark", "auto", "point", "comma")
	addChoice(command, &r.DateOrder, "date-order", "whether the day or the month comes first in 03/04/2024", "auto", "dmy", "mdy")
	flags.StringVar(&r.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1252 (default UTF-8)")
}

// addColumnFlags adds the flags for the uses of columns that only training decides.
func addColumnFlags(command *cobra.Command, r *dataset.Options) {
	command.Flags().StringVar(&r.Weight, "weight-column", "", "the `column` of a table that holds row weights")
	command.Flags().StringSliceVar(&r.Features, "features", nil, "`columns` of a table to keep as features, whatever they look like")
	command.Flags().StringSliceVar(&r.Categorical, "categorical", nil, "`columns` of a table whose numbers are categories")
	command.Flags().StringSliceVar(&r.Text, "text", nil, "`columns` of a table that hold free text, whatever they look like")
}

func readCommand() *cobra.Command {
	var j job.Job
	command := &cobra.Command{
		Use:     "read [flags] DATA",
		Short:   "Show how a file is read, without training",
		Example: "  gputrain read data.csv\n  gputrain read --label price --ignore street data.parquet",
		Args:    console.Operands("DATA"),
		RunE:    func(command *cobra.Command, paths []string) error { return read(command.Context(), &j, paths[0]) },
	}
	addReadingFlags(command, &j)
	addColumnFlags(command, &j.Reading)
	command.Flags().BoolVar(&j.Reading.Unlabelled, "unlabelled", false, "read as --task one-class does, with no need for labels")
	command.Flags().Var(count(&j.Reading.Threads), "threads", "CPU threads (default: one for each processor)")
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
			r.Linef("task: %s", asFlags.Error(err))
		} else {
			r.Set("task", task)
			r.Linef("task: %s, since %s", task, reason)
		}
	}
	r.Lines = append(r.Lines, transform.Describe()...)
	return j.Print(r)
}
