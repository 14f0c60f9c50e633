package main

import (
	"context"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/dataset/formats"
)

// addReadingFlags adds the flags that say how to read a file, for training and for prediction.
func (j *job) addReadingFlags(command *cobra.Command) {
	j.reading.Spelling = asFlags
	flags, r := command.Flags(), &j.reading
	flags.StringVar(&r.Label, "label", "", "the `column` of a table that holds the labels, by name or by number from 1")
	flags.StringVar(&r.LabelFile, "labels", "", "a `file` of labels, for DATA that holds features alone")
	flags.StringSliceVar(&r.Ignore, "ignore", nil, "`columns` of a table to leave out")
	addChoice(command, &r.Format, "format", "DATA's format", append([]string{"auto"}, formats.Names()...)...)
	addChoice(command, &r.Header, "header", "whether a table's first row names its columns", "auto", "yes", "no")
	addChoice(command, &r.Decimal, "decimal", "a table's decimal mark", "auto", "point", "comma")
	flags.StringVar(&r.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1252 (default UTF-8)")
}

// addColumnFlags adds the flags for the uses of columns that only training decides.
func (j *job) addColumnFlags(command *cobra.Command) {
	command.Flags().StringVar(&j.reading.Weight, "weight-column", "", "the `column` of a table that holds row weights")
	command.Flags().StringSliceVar(&j.reading.Categorical, "categorical", nil, "`columns` of a table whose numbers are categories")
}

func readCommand() *cobra.Command {
	var j job
	command := &cobra.Command{
		Use:     "read [flags] DATA",
		Short:   "Show how a file is read, without training",
		Example: "  gputrain read data.csv\n  gputrain read --label price --ignore street data.parquet",
		Args:    operands("DATA"),
		RunE:    func(command *cobra.Command, paths []string) error { return j.read(command.Context(), paths[0]) },
	}
	j.addReadingFlags(command)
	j.addColumnFlags(command)
	command.Flags().BoolVar(&j.reading.Unlabelled, "unlabelled", false, "read as --task one-class does, with no need for labels")
	command.Flags().Var(count(&j.reading.Threads), "threads", "CPU threads (default: one for each processor)")
	j.addFlags(command)
	command.Flags().SortFlags = false
	return command
}

func (j *job) read(ctx context.Context, path string) error {
	data, elapsed, err := j.readTraining(ctx, path)
	if err != nil {
		return err
	}
	transform, err := dataset.Fit(ctx, data, dataset.ScaleAuto, j.reading.Threads)
	if err != nil {
		return err
	}
	r := &report{lines: data.Describe()}
	r.set("format", data.Format)
	r.set("rows", data.Rows())
	r.set("features", data.Features())
	r.set("read_seconds", elapsed.Seconds())
	if data.Schema != nil {
		r.set("columns", transform.Schema().Columns)
	}
	if data.Labels != nil {
		if task, reason, err := data.Labels.Task(); err != nil {
			r.linef("task: %s", asFlags.Error(err))
		} else {
			r.set("task", task)
			r.linef("task: %s, since %s", task, reason)
		}
	}
	r.lines = append(r.lines, transform.Describe()...)
	return j.print(r)
}
