package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/plots"
	"gputrain/internal/frontend/report"
	"gputrain/option"
	"gputrain/trainer"
)

// SettleValidation makes the job ready for CrossValidate, which has a use of its own for Options.Folds.
func (t *Training) SettleValidation() error {
	folds := t.Options.Folds
	defer func() { t.Options.Folds = folds }()
	t.Options.Folds = 0
	return t.settle()
}

// CrossValidate scores the model that Train would fit.
func (t *Training) CrossValidate(ctx context.Context, source Source, metric trainer.Metric) (*report.Report, error) {
	data, reading, err := t.ReadTraining(ctx, source)
	if err != nil {
		return nil, err
	}
	t.Options.Progress = t.Progress("cross-validating")
	validation, err := trainer.CrossValidate(ctx, data, t.Options, metric)
	t.EndProgress()
	if err != nil {
		return nil, err
	}
	r := &report.Report{}
	r.Set("read_seconds", reading.Seconds())
	r.AddValidation(validation)
	return r, nil
}

// SettleSearch makes the job ready for Tune.
func (t *Training) SettleSearch(data Source, s trainer.Search) error {
	t.Options = s.Imply(t.Options)
	if s.Results != os.DevNull && output.IsStream(s.Results) {
		return option.Invalid(option.Results, "%s is read again to resume a search, so it must be a file", option.Results)
	}
	return cmp.Or(
		t.SettleValidation(),
		plots.Check(t.PlotFile, t.Inputs(data)...),
		output.RefuseInputs(s.Results, t.Inputs(data)...),
		output.CheckName(s.Results, "the results", ".csv"),
	)
}

// Tune searches for the best model. Beside an error that wraps trainer.ErrStopped, there may be an outcome too.
func (t *Training) Tune(ctx context.Context, source Source, s trainer.Search) (*Outcome, error) {
	data, reading, err := t.ReadTraining(ctx, source)
	if err != nil {
		return nil, err
	}
	t.Options.Progress = t.Progress("searching")
	tuning, err := trainer.Tune(ctx, data, t.Options, s)
	t.EndProgress()
	if errors.Is(err, trainer.ErrStopped) && s.Results != "" && !output.IsStream(s.Results) {
		err = fmt.Errorf("%w; the same command resumes from %s", err, s.Results)
	}
	if tuning == nil {
		return nil, err
	}
	r, best := report.Training(tuning.Final), tuning.Best
	r.Set("read_seconds", reading.Seconds())
	r.Set("candidates", len(tuning.Candidates))
	r.Set("results", s.Results)
	r.Set("scale", best.Model.Scale)
	r.Linef("\nbest of %d candidates: %s", len(tuning.Candidates), best.Describe())
	r.AddFinalFit(tuning)
	if tuning.FoldScores != nil {
		r.AddValidation(&tuning.Validation)
	}
	return &Outcome{Model: tuning.Final.Model, Report: r, Files: []output.File{plots.HeatMap(t.PlotFile, tuning)}}, err
}
