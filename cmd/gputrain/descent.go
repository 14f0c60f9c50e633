package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/graph"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/plots"
	"gputrain/model"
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
	flags.Var(count(&o.Landmarks), "landmarks", "the most rows that sgd or gd builds a kernel model on (default: chosen from the data)")
	flags.StringVar(&o.Loss, "loss", "", "the `name` of the loss of sgd or gd: "+strings.Join(losses, ", ")+" (default: logistic, softmax or squared, by task)")
	completeWith(command, "loss", losses...)
	addChoice(command, &o.Penalty, "penalty", "the penalty (none by default for polynomial regression)", penalties...)
	flags.Var(optional(&o.Lambda, parseNumber), "lambda", "the penalty's weight λ (default: 1 / twice the rows)")
	flags.Var(optional(&o.L1Ratio, parseNumber), "l1-ratio", "the share of l1 in the elastic penalty (default 0.5)")
	flags.Var(count(&o.Batch), "batch", "rows in a step of sgd (default: chosen from the data)")
	addChoice(command, &o.Sampling, "sampling", "how sgd draws rows", trainer.Samplings()...)
	addChoice(command, &o.Schedule, "schedule", "how the rate changes", trainer.Schedules()...)
	flags.Var(positive(&o.Rate), "rate", "the first rate α₀ (default: chosen from the data)")
	flags.Var(positive(&o.Decay), "decay", "η in the rate α₀ / (1 + η·step^β) (default: chosen from the data)")
	flags.Var(positive(&o.Power), "power", "β of the power schedule, at most 1 (default 0.75)")
	flags.Var(count(&o.Epochs), "epochs", "run exactly so many passes over the rows (default: until convergence)")
	flags.BoolVar(&o.Plain, "plain", false, "no averaging of sgd's iterates, and no acceleration of gd")
}

// descentFiles holds the flags of train that name further files for sgd and gd.
type descentFiles struct {
	stream                bool
	resume, history, plot string
}

func (d *descentFiles) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&d.stream, "stream", false, "train sgd or gd from a file that need not fit in memory")
	flags.StringVar(&d.resume, "resume", "", "continue from a `model` of sgd or gd")
	flags.StringVar(&d.history, "history", "", "write the objective after each epoch to a CSV `file`")
	flags.StringVar(&d.plot, "plot", "", "draw the objective by epoch, or a regression in one variable, to a .png or .svg `file`")
}

// settle passes the files on to the job, before its options are checked.
func (d *descentFiles) settle(j *trainingJob, dataPath, modelPath string) (err error) {
	o := &j.Options
	if d.resume != "" {
		if o.Resume, err = model.Load(d.resume); err != nil {
			return err
		}
		j.Reading.Like = o.Resume.Transform.Schema()
		if o.Resume.Training.Solver == "gd" {
			o.Solver = cmp.Or(o.Solver, "gd")
		}
		o.Solver = cmp.Or(o.Solver, "sgd")
	}
	if !j.descends() && (d.stream || d.history != "" || d.plot != "") {
		return console.Usagef("--stream, --history and --plot need --solver sgd or --solver gd")
	}
	if d.stream && formats.IsPipe(dataPath) {
		return console.Usagef("--stream reads DATA several times, so it must be a file and not a pipe")
	}
	o.History = d.history != "" || d.plot != ""

	inputs := []string{dataPath, d.resume, j.Reading.LabelFile}
	return cmp.Or(
		output.ClaimWithModel(&j.Console, modelPath, d.history, d.plot),
		plots.Check(d.plot, inputs...),
		output.Check(d.history, inputs...),
		output.CheckName(d.history, "the history", ".csv", ".tsv"),
	)
}

func (j *trainingJob) descends() bool { return j.Options.Solver == "sgd" || j.Options.Solver == "gd" }

// trainStream trains without holding the file in memory.
func (j *trainingJob) trainStream(ctx context.Context, path string) (*trainer.Result, error) {
	return trainer.TrainStream(ctx, trainer.File{
		Open: func(ctx context.Context, chunkBytes int) (dataset.Stream, error) {
			reading := j.Reading
			reading.ChunkBytes = chunkBytes
			return formats.Open(ctx, path, reading)
		},
		OpenPieces: func(pieceBytes int) (dataset.Pieces, error) { return formats.OpenPieces(path, pieceBytes, j.Reading) },
	}, j.Options)
}

// outputs returns the history and the plot of a training. points passes over its rows.
func (d *descentFiles) outputs(result *trainer.Result, points func(use func(*dataset.Dataset) error) error) []output.File {
	history := output.File{Path: d.history, Write: func(w io.Writer) error {
		records := [][]string{{"epoch", "objective"}}
		for _, record := range result.History {
			records = append(records, []string{strconv.Itoa(record.Epoch), fmt.Sprintf("%.9g", record.Objective)})
		}
		return output.NewTable(w, d.history).WriteAll(records)
	}}
	return []output.File{history, plots.Training(d.plot, result, points)}
}
