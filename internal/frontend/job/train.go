package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/plots"
	"gputrain/internal/frontend/report"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer"
)

// Training is a job that trains, cross-validates or tunes. Each of those has a method that settles the
// options, to be called first.
type Training struct {
	Job
	Stream      bool   // train without holding the rows in memory
	HistoryFile string // takes the objective after each epoch
	PlotFile    string // takes a plot of the training or of the search
}

// Outcome is what a training or a search has made. Nothing of it has been saved yet.
type Outcome struct {
	Model  *model.Model
	Report *report.Report
	Files  []output.File // besides the model
}

// settle completes the options, and checks them before any file is read.
func (t *Training) settle() error {
	if t.Options.Task == "auto" {
		t.Options.Task = ""
	}
	t.Reading.Unlabelled = t.Options.Task == dataset.OneClass
	return t.Settle()
}

// SettleTraining makes the job ready for Train.
func (t *Training) SettleTraining(data Source) error {
	o := &t.Options
	if o.Resume != nil {
		t.Reading.Like = o.Resume.Transform.Schema()
		o.Solver = cmp.Or(o.Solver, o.Resume.Training.Solver)
	}
	o.History = t.HistoryFile != "" || t.PlotFile != ""
	if !t.descends() && (t.Stream || o.History) {
		return option.Invalid(option.Solver, "%s, %s and %s need %s or %s",
			option.Stream, option.History, option.Plot, option.Solver.Is("sgd"), option.Solver.Is("gd"))
	}
	if t.Stream && formats.IsPipe(pathOf(data)) {
		return option.Invalid(option.Stream, "%s reads the data several times, so it must be a file and not a pipe", option.Stream)
	}
	return cmp.Or(
		t.settle(),
		t.checkSplit(),
		plots.Check(t.PlotFile, t.Inputs(data)...),
		output.Check(t.HistoryFile, t.Inputs(data)...),
		output.CheckName(t.HistoryFile, "the history", ".csv", ".tsv"),
	)
}

// Inputs returns the files that the job reads, which no output may replace.
func (t *Training) Inputs(data Source) []string {
	return []string{pathOf(data), t.Reading.LabelFile, pathOf(t.Validation)}
}

func (t *Training) descends() bool { return t.Options.Solver == "sgd" || t.Options.Solver == "gd" }

// checkSplit refuses a way to split the rows where no calibration would use it. A column of groups always
// has an effect, since it is no feature.
func (t *Training) checkSplit() error {
	calibrates := t.Options.Probability && !t.descends() && t.Options.Task != dataset.OneClass
	if !calibrates && (t.Reading.Time != "" || t.Validation != nil) {
		return option.Invalid(option.Probability, "train uses %s and %s only for the %s of an SVM that classifies or regresses",
			option.Time, option.Validation, option.Probability)
	}
	return nil
}

// Train fits a model. Beside an error that wraps trainer.ErrStopped, there may be an outcome too.
func (t *Training) Train(ctx context.Context, source Source) (*Outcome, error) {
	var result *trainer.Result
	var reading time.Duration
	var stopped error
	eachChunk := func(use func(*dataset.Dataset) error) error {
		if err := t.EachChunk(ctx, source, use); ctx.Err() == nil {
			return err
		}
		return nil // Ctrl-C costs a plot its points, but must not cost the model.
	}
	if t.Stream {
		t.Options.Progress = t.Progress("training")
		result, stopped = trainer.TrainStream(ctx, t.streamed(source), t.Options)
	} else {
		data, elapsed, err := t.ReadTraining(ctx, source)
		if err != nil {
			return nil, err
		}
		reading = elapsed
		if t.PlotFile != "" { // Without a plot, the training may free the rows.
			eachChunk = func(use func(*dataset.Dataset) error) error { return use(data) }
		}
		t.Options.Progress = t.Progress("training")
		result, stopped = trainer.Train(ctx, data, t.Options)
	}
	t.EndProgress()
	if result == nil {
		return nil, stopped
	}
	r := report.Training(result)
	r.Set("read_seconds", (reading + result.Reading).Seconds())
	files := []output.File{history(t.HistoryFile, result), plots.Training(t.PlotFile, result, eachChunk)}
	return &Outcome{Model: result.Model, Report: r, Files: files}, stopped
}

// streamed returns a source as trainer.TrainStream takes it.
func (t *Training) streamed(source Source) trainer.File {
	file := trainer.File{Open: func(ctx context.Context, chunkBytes int) (dataset.Stream, error) {
		reading := t.Reading
		reading.ChunkBytes = chunkBytes
		return source.Open(ctx, reading)
	}}
	if path := pathOf(source); path != "" {
		file.OpenPieces = func(pieceBytes int) (dataset.Pieces, error) { return formats.OpenPieces(path, pieceBytes, t.Reading) }
	}
	return file
}

// history returns the file that has the objective after each epoch.
func history(path string, result *trainer.Result) output.File {
	return output.File{Path: path, Write: func(w io.Writer) error {
		records := [][]string{{"epoch", "objective"}}
		for _, record := range result.History {
			records = append(records, []string{strconv.Itoa(record.Epoch), fmt.Sprintf("%.9g", record.Objective)})
		}
		return output.NewTable(w, path).WriteAll(records)
	}}
}
