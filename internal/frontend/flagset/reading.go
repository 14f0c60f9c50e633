// Package flagset defines the flags that set up a job. The Python package's keywords are these same flags.
package flagset

import (
	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/frontend/job"
)

// AddReading adds the flags that say how to read a file, for training and for prediction.
func AddReading(command *cobra.Command, j *job.Job) {
	j.Reading.Spelling, j.Options.Spelling = AsFlags, AsFlags
	flags, r := command.Flags(), &j.Reading
	flags.StringVar(&r.Label, "label", "", "the `column` of a table that holds the labels, by name or by number from 1")
	flags.StringVar(&r.LabelFile, "labels", "", "a `file` of labels, for DATA that holds features alone")
	flags.StringSliceVar(&r.Ignore, "ignore", nil, "`columns` of a table to leave out")
	AddChoice(command, &r.Format, "format", "DATA's format", append([]string{"auto"}, formats.Names()...)...)
	AddChoice(command, &r.Header, "header", "whether a table's first row names its columns", "auto", "yes", "no")
	AddChoice(command, &r.Decimal, "decimal", "a table's decimal mark", "auto", "point", "comma")
	AddChoice(command, &r.DateOrder, "date-order", "whether the day or the month comes first in 03/04/2024", "auto", "dmy", "mdy")
	flags.StringVar(&r.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1252 (default UTF-8)")
}

// AddColumns adds the flags for the uses of columns that only training decides.
func AddColumns(command *cobra.Command, r *dataset.Options) {
	command.Flags().StringVar(&r.Weight, "weight-column", "", "the `column` of a table that holds row weights")
	command.Flags().StringSliceVar(&r.Features, "features", nil, "`columns` of a table to keep as features, whatever they look like")
	command.Flags().StringSliceVar(&r.Categorical, "categorical", nil, "`columns` of a table whose numbers are categories")
	command.Flags().StringSliceVar(&r.Text, "text", nil, "`columns` of a table that hold free text, whatever they look like")
}

// AddCommon adds the flags that say how to read a file, and what to compute on.
func AddCommon(command *cobra.Command, j *job.Job) {
	flags, o := command.Flags(), &j.Options
	AddReading(command, j)
	flags.StringVar(&o.Device, "device", "auto", "the `name` of the device: auto, cpu, gpu or gpu:N")
	CompleteWith(command, "device", "auto", "cpu", "gpu")
	flags.IntVar(&o.Threads, "threads", 0, "CPU threads (default: one for each processor)")
	flags.Var(size(&o.Memory), "memory", "memory for all but the data and one model, such as 512MB (default: chosen to fit)")
	flags.Var(Duration(&o.TimeLimit), "time-limit", "stop after so long, such as 90s or 2h")
	j.AddFlags(command)
	flags.SortFlags = false
}

// AddPrediction adds every flag of predict.
func AddPrediction(command *cobra.Command, p *job.Prediction) {
	command.Flags().BoolVar(&p.Wanted.Probabilities, "probability", false, "add a column with the probability of each class")
	command.Flags().Var(positive(&p.Wanted.Threshold), "threshold", "the probability from which the later of two classes is predicted")
	command.Flags().BoolVar(&p.Wanted.Scores, "decision-values", false, "add a column for each decision value")
	command.Flags().StringSliceVar(&p.Reading.ID, "id-column", nil, "`columns` of a table to copy in front of each prediction")
	AddCommon(command, &p.Job)
}
