package flagset

import (
	"strings"

	"github.com/spf13/cobra"

	"gputrain/graph"
	"gputrain/trainer"
)

// addDescentFlags adds the options of the solvers sgd and gd.
func addDescentFlags(command *cobra.Command, o *trainer.Options) {
	flags := command.Flags()
	var losses, penalties []string
	for _, loss := range graph.Losses() {
		losses = append(losses, loss.Name)
	}
	for _, penalty := range graph.Penalties(0) {
		penalties = append(penalties, penalty.Name)
	}
	flags.Var(Count(&o.Landmarks), "landmarks", "the most rows that sgd or gd builds a kernel model on (default: chosen from the data)")
	flags.StringVar(&o.Loss, "loss", "", "the `name` of the loss of sgd or gd: "+strings.Join(losses, ", ")+" (default: logistic, softmax or squared, by task)")
	CompleteWith(command, "loss", losses...)
	AddChoice(command, &o.Penalty, "penalty", "the penalty (none by default for polynomial regression)", penalties...)
	flags.Var(optional(&o.Lambda, parseNumber), "lambda", "the penalty's weight λ (default: 1 / twice the rows; with a kernel, chosen from the data)")
	flags.Var(optional(&o.L1Ratio, parseNumber), "l1-ratio", "the share of l1 in the elastic penalty (default 0.5)")
	flags.Var(Count(&o.Batch), "batch", "rows in a step of sgd (default: chosen from the data)")
	AddChoice(command, &o.Sampling, "sampling", "how sgd draws rows", trainer.Samplings()...)
	AddChoice(command, &o.Schedule, "schedule", "how the rate changes", trainer.Schedules()...)
	flags.Var(positive(&o.Rate), "rate", "the first rate α₀ (default: chosen from the data)")
	flags.Var(positive(&o.Decay), "decay", "η in the rate α₀ / (1 + η·step^β) (default: chosen from the data)")
	flags.Var(positive(&o.Power), "power", "β of the power schedule, at most 1 (default 0.75)")
	flags.Var(Count(&o.Epochs), "epochs", "run exactly so many passes over the rows (default: until convergence)")
	flags.BoolVar(&o.Plain, "plain", false, "no averaging of sgd's iterates, and no acceleration of gd")
}

// AddDescentFiles adds the flags of train that name further files for sgd and gd.
func (j *Training) AddDescentFiles(command *cobra.Command, resume *string) {
	flags := command.Flags()
	flags.BoolVar(&j.Stream, "stream", false, "train sgd or gd from a file that need not fit in memory")
	flags.StringVar(resume, "resume", "", "continue from a `model`, such as a partial one; an SVM needs the same rows")
	flags.StringVar(&j.HistoryFile, "history", "", "write the objective after each epoch to a CSV `file`")
	flags.StringVar(&j.PlotFile, "plot", "", "draw the objective by epoch, or a regression in one variable, to a .png or .svg `file`")
}
