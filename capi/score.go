package capi

import (
	"context"
	"errors"

	"gputrain/capi/internal/call"
	"gputrain/capi/internal/sklearn"
	"gputrain/dataset"
	"gputrain/internal/frontend/job"
	"gputrain/matrix"
	"gputrain/model"
)

// fewRows are predicted on the CPU, which takes less time than to make a model ready on another device.
const fewRows = 32

// scoreRequest asks for a model's classes or values on rows of numbers, or else for its scores or probabilities.
type scoreRequest struct {
	modelRequest
	X                     call.Matrix
	Scores, Probabilities bool
	Device                string
	Threads               int
}

// scoreRows is the predict, decision_function and predict_proba of the estimators. Classes come from the vote.
func scoreRows(ctx context.Context, c *call.Call, request scoreRequest) (call.Array, error) {
	c.Spelling = sklearn.Spell
	m, modelErr := request.find(c)
	x, rowsErr := request.X.Borrow(c)
	if err := errors.Join(modelErr, rowsErr); err != nil {
		return call.Array{}, err
	}
	p, err := request.predict(ctx, m, x)
	switch {
	case err != nil:
		return call.Array{}, err
	case request.Probabilities:
		return call.Return(c, p.Probabilities), nil
	case request.Scores:
		return call.Return(c, p.Scores), nil
	case m.Task == dataset.Regress:
		return call.Return(c, p.Values), nil
	}
	return call.Return(c, p.Classes), nil
}

func (r *scoreRequest) predict(ctx context.Context, m *model.Model, x *matrix.Matrix) (_ *model.Predictions, err error) {
	var j job.Job
	j.Options.Device, j.Options.Threads = r.Device, r.Threads
	options := model.PredictOptions{Threads: r.Threads, Scores: r.Scores, Probabilities: r.Probabilities, Vote: true, Keep: true}
	if !m.Linear() && x.Rows() > fewRows {
		choice, openErr := j.OpenDeviceFor(ctx, m, float64(x.Rows()))
		if openErr != nil {
			return nil, openErr
		}
		defer func() { err = errors.Join(err, choice.Device.Close()) }()
		options.Device = choice.Device
	}
	predictor, err := m.NewPredictor(ctx, options)
	if err != nil {
		return nil, err
	}
	predictions, err := predictor.Predict(ctx, &dataset.Dataset{X: x})
	return predictions, errors.Join(err, predictor.Close())
}
