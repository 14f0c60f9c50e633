package descent

import (
	"context"

	"gputrain/model"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/solver/sgd"
)

// featureMap turns rows into the features that the solver descends on.
type featureMap interface {
	// apply returns the data with the features in place of its rows.
	apply(ctx context.Context, data sgd.Data) (sgd.Data, error)
	// weightsOf returns the weights that a model gives to the features.
	weightsOf(m *model.Model) (sgd.Model, error)
	// setWeights makes m the model that gives these weights to the features.
	setWeights(m *model.Model, weights sgd.Model) error
}

// newFeatureMap fits the feature map that a job asks for to its rows.
func newFeatureMap(ctx context.Context, j *job.Job, data sgd.Data) (featureMap, error) {
	if j.Degree != nil {
		return newPolynomialBasis(ctx, j, data)
	}
	return linear{}, nil
}

// linear is the feature map that changes nothing.
type linear struct{}

func (linear) apply(_ context.Context, data sgd.Data) (sgd.Data, error) { return data, nil }

func (linear) weightsOf(m *model.Model) (sgd.Model, error) {
	return sgd.Model{Weights: m.Weights, Bias: m.Bias}, nil
}

func (linear) setWeights(m *model.Model, weights sgd.Model) error {
	m.Weights, m.Bias = weights.Weights, weights.Bias
	return nil
}
