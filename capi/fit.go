package capi

import (
	"context"
	"errors"
	"fmt"

	"gputrain/capi/internal/call"
	"gputrain/capi/internal/sklearn"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer"
)

// fitRequest is the arguments of an estimator's fit.
type fitRequest struct {
	X       call.Matrix
	Y       call.Array // the targets, or each row's place among the Classes; none for a one-class model
	Weights call.Array
	Classes []string
	Verbose bool
}

// fitResult is what every estimator's fit returns.
type fitResult struct {
	Model   call.Handle
	Gamma   float64
	Stopped string // why the fit did not converge
}

func (r *fitRequest) borrow(c *call.Call) (*dataset.Dataset, error) {
	x, xErr := r.X.Borrow(c)
	y, yErr := call.Borrow[float64](c, r.Y)
	weights, weightsErr := call.Borrow[float64](c, r.Weights)
	if err := errors.Join(xErr, yErr, weightsErr); err != nil {
		return nil, err
	}
	data := &dataset.Dataset{X: x, Weights: weights}
	if y != nil {
		data.Labels = dataset.Numbers(y)
	}
	return data, nil
}

func (r *fitRequest) classes() dataset.Classes {
	classes := dataset.Classes{Names: r.Classes}
	for place := range r.Classes {
		classes.Values = append(classes.Values, float64(place))
	}
	return classes
}

// train fits a model. One that did not converge is no error.
func (r *fitRequest) train(ctx context.Context, c *call.Call, data *dataset.Dataset, options trainer.Options) (*trainer.Result, error) {
	return r.trainBy(ctx, c, options, func(o trainer.Options) (*trainer.Result, error) { return trainer.Train(ctx, data, o) })
}

// trainBy is train, by any of the trainer's functions.
func (r *fitRequest) trainBy(
	ctx context.Context, c *call.Call, options trainer.Options, train func(trainer.Options) (*trainer.Result, error),
) (*trainer.Result, error) {
	c.Spelling = options.Spelling
	if r.Classes != nil && options.Resume == nil {
		options.Classes = new(r.classes())
	}
	if r.Verbose {
		options.Notice, options.Progress = c.Notice, c.Progress
	}
	result, err := train(options)
	if result == nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	if r.Verbose {
		objective := result.Model.Training.Objective
		c.Notice(fmt.Sprintf("trained in %.3g s on %s, to the objective %.6g", result.Elapsed.Seconds(), result.Device, objective))
	}
	return result, nil
}

func newFitResult(m *model.Model) fitResult {
	return fitResult{Gamma: m.Kernel.Gamma, Stopped: m.Training.Partial}
}

type svmRequest struct {
	fitRequest
	Parameters sklearn.SVM
}

// svmResult has the arrays of a sklearn.Dual, and for each pair of classes its steps and any sigmoid.
type svmResult struct {
	fitResult
	Rows, ClassSizes, Coefficients, Intercepts call.Array
	Steps, Slopes, Offsets                     call.Array
}

// fitSVM is the fit of the five SVM estimators.
func fitSVM(ctx context.Context, c *call.Call, request svmRequest) (*svmResult, error) {
	data, err := request.borrow(c)
	if err != nil {
		return nil, err
	}
	options, err := request.Parameters.Options(ctx, data)
	if err != nil {
		return nil, err
	}
	trained, err := request.train(ctx, c, data, options)
	if err != nil {
		return nil, err
	}
	if err := request.Parameters.Check(trained); err != nil {
		return nil, err
	}

	dual, steps := sklearn.DualOf(trained, data.Weights), make([]int64, len(trained.Problems))
	for i, problem := range trained.Problems {
		steps[i] = problem.Steps
	}
	result := &svmResult{
		fitResult: newFitResult(trained.Model), Steps: call.Return(c, steps),
		Rows: call.Return(c, dual.Rows), ClassSizes: call.Return(c, dual.ClassSizes),
		Coefficients: call.Return(c, dual.Coefficients), Intercepts: call.Return(c, dual.Intercepts),
	}
	if sigmoids := trained.Model.Calibration; sigmoids != nil {
		result.Slopes, result.Offsets = call.Return(c, sigmoids.Slopes), call.Return(c, sigmoids.Intercepts)
	}
	result.Model = c.Keep(trained.Model)
	return result, nil
}

type sgdRequest struct {
	fitRequest
	Parameters sklearn.SGD
	// Where to start, unless from zero: a linear model's attributes, or a kernel model.
	Linear *linearStart
	Resume call.Handle
	Steps  int // the rows that the start has seen, over all its epochs
}

type linearStart struct {
	Weights call.Matrix
	Bias    []float64
}

// sgdResult has Landmarks only under a kernel, and its Weights are then theirs. It has a Model only if the weights
// do not apply to the rows as they are.
type sgdResult struct {
	fitResult
	Weights   call.Matrix
	Bias      call.Array
	Landmarks *call.Matrix
	Epochs    int // of this fit
}

// start returns the model to continue from, or nil.
func (r *sgdRequest) start(c *call.Call) (*model.Model, error) {
	if r.Resume != 0 {
		return modelRequest{r.Resume}.find(c)
	}
	if r.Linear == nil {
		return nil, nil
	}
	weights, err := r.Linear.Weights.Borrow(c)
	return r.Parameters.LinearStart(r.classes(), weights, r.Linear.Bias, r.Steps), err
}

// fitSGD is the fit and partial_fit of SGDClassifier and SGDRegressor.
func fitSGD(ctx context.Context, c *call.Call, request sgdRequest) (*sgdResult, error) {
	data, dataErr := request.borrow(c)
	start, startErr := request.start(c)
	if err := errors.Join(dataErr, startErr); err != nil {
		return nil, err
	}
	options, err := request.Parameters.Options(ctx, data)
	if err != nil {
		return nil, err
	}
	if start != nil {
		request.Parameters.Resume(&options, start)
	} else if err := request.Parameters.CheckFirstRows(data, request.Classes); err != nil {
		return nil, err
	}
	var narrowing *sklearn.Narrowing
	if request.Linear != nil {
		if narrowing, err = request.Parameters.Narrow(data, start); err != nil {
			return nil, err
		}
	}
	trained, err := request.train(ctx, c, data, options)
	switch {
	case err != nil:
	case narrowing != nil:
		err = narrowing.Widen(trained.Model)
	case start != nil && start.HasLandmarks() && request.Parameters.Partial:
		share := float64(data.Rows()) / float64(request.Steps+data.Rows())
		err = sklearn.Blend(trained.Model, start, share, data)
	}
	if err != nil {
		return nil, err
	}
	result := newSGDResult(c, trained.Model)
	if request.Parameters.Partial { // Its rows count once, however many passes a kernel model took over them.
		result.Epochs = 1
	} else if start != nil {
		result.Epochs -= epochsOf(start)
	}
	return result, nil
}

// newSGDResult returns a model of sgd as the estimators adopt it.
func newSGDResult(c *call.Call, m *model.Model) *sgdResult {
	result := &sgdResult{
		fitResult: newFitResult(m), Weights: call.ReturnMatrix(c, m.Weights), Bias: call.Return(c, m.Bias), Epochs: epochsOf(m),
	}
	if m.HasLandmarks() {
		result.Landmarks = new(call.ReturnMatrix(c, m.Vectors))
	}
	if m.HasLandmarks() || m.Transform.Rescales() || m.Transform.Schema() != nil {
		result.Model = c.Keep(m)
	}
	return result
}

// epochsOf returns the epochs that a descent has taken since its weights were zero.
func epochsOf(m *model.Model) int {
	epochs, _ := m.Training.Settings["epochs"].(float64) // The settings are decoded JSON.
	return int(epochs)
}
