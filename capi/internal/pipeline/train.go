package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"gputrain/capi/internal/call"
	"gputrain/capi/internal/source"
	"gputrain/dataset"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/model"
	"gputrain/trainer"
)

// TrainingRequest is the request of Train, CrossValidate and Tune.
type TrainingRequest struct {
	Request
	Validation *source.Request
	Resume     call.Handle // a model to continue from, for Train
}

// TrainingResult is the result of Train, CrossValidate and Tune.
type TrainingResult struct {
	Result
	Model   call.Handle // 0 if there is none
	Stopped string      // why the job ended early, if it did
}

func (s *session) startTraining(request *TrainingRequest, addFlags func(*cobra.Command)) (err error) {
	if err := s.start(&request.Request, addFlags); err != nil || request.Validation == nil {
		return err
	}
	s.job.Validation, err = s.borrow(request.Validation)
	return err
}

// Train is the command train, up to the saving of the model.
func Train(ctx context.Context, c *call.Call, request TrainingRequest) (_ *TrainingResult, err error) {
	var j flagset.Training
	s := &session{Call: c, job: &j.Job}
	defer s.close()
	err = s.startTraining(&request, func(command *cobra.Command) {
		j.AddTo(command)
		j.AddDescentFiles(command, new(string))
	})
	if err == nil && request.Resume != 0 {
		j.Options.Resume, err = call.Find[*model.Model](c.Handles, request.Resume)
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(j.Complete(), output.Claim(&j.Console, j.HistoryFile, j.PlotFile), j.SettleTraining(s.data)); err != nil {
		return nil, err
	}
	s.showTraining()
	outcome, err := j.Train(ctx, s.data)
	return s.finish(ctx, &request, outcome, err)
}

// CrossValidate is the command cv.
func CrossValidate(ctx context.Context, c *call.Call, request TrainingRequest) (*TrainingResult, error) {
	var j flagset.Training
	var metric trainer.Metric
	s := &session{Call: c, job: &j.Job}
	defer s.close()
	err := s.startTraining(&request, func(command *cobra.Command) {
		flagset.AddMetric(command, &metric)
		j.AddTo(command)
	})
	if err := cmp.Or(err, j.Complete(), j.SettleValidation()); err != nil {
		return nil, err
	}
	s.showTraining()
	r, err := j.CrossValidate(ctx, s.data, metric)
	if err != nil {
		return s.finish(ctx, &request, nil, err)
	}
	return &TrainingResult{Result: s.result(r)}, nil
}

// Tune is the command tune, up to the saving of the model. It writes its results only to a file that is named.
func Tune(ctx context.Context, c *call.Call, request TrainingRequest) (*TrainingResult, error) {
	return tune(ctx, c, request, nil)
}

func tune(ctx context.Context, c *call.Call, request TrainingRequest, deal trainer.Deal) (*TrainingResult, error) {
	var j flagset.Tuning
	s := &session{Call: c, job: &j.Job}
	defer s.close()
	if err := s.startTraining(&request, j.AddTo); err != nil {
		return nil, err
	}
	if err := cmp.Or(j.Complete(), j.SettleSearch(s.data, j.Search), output.Claim(&j.Console, j.Search.Results, j.PlotFile)); err != nil {
		return nil, err
	}
	s.showTraining()
	j.Search.Deal = deal
	outcome, err := j.Tune(ctx, s.data, j.Search)
	return s.finish(ctx, &request, outcome, err)
}

// finish returns what a training has made, and saves its files. A stop is no error, unless the caller asked for it.
func (s *session) finish(ctx context.Context, request *TrainingRequest, outcome *job.Outcome, stopped error) (*TrainingResult, error) {
	result := &TrainingResult{}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(stopped, trainer.ErrStopped):
		result.Stopped = s.Spelling.Error(stopped)
	case stopped != nil:
		return nil, stopped
	}
	if outcome == nil {
		return result, nil
	}
	m := outcome.Model
	m.Training.TextLabels = m.Task == dataset.Classify && labelTypeOf(m) != textLabels && request.Data.HasTextLabels(labelPlace(m))
	result.Result, result.Model = s.result(outcome.Report), s.Keep(m)
	return result, output.Save(nil, outcome.Files...)
}

// labelPlace returns the place of the labels in the model's schema, or −1.
func labelPlace(m *model.Model) int {
	schema := m.Transform.Schema()
	if schema == nil {
		return -1
	}
	return slices.IndexFunc(schema.Columns, func(c dataset.Column) bool { return c.Role == dataset.Label })
}
