package descent

import (
	"cmp"
	"context"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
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

// newFeatureMap fits the feature map that the job asks for to its rows. It reports whether it has chosen the
// settings' penalty and λ, as it does for a regression with more terms than rows.
func (f *fitter) newFeatureMap(ctx context.Context, data sgd.Data, path []search.Point, s *sgd.Settings) (_ featureMap, chosen bool, err error) {
	j := f.job
	if j.Degree == nil {
		return linear{}, false, nil
	}
	b, err := newPolynomialBasis(ctx, j, data)
	if err != nil {
		return nil, false, err
	}
	// All rows decide, so that the folds score the kind of model that is fitted at last.
	rows := f.allRows.Training.Rows
	if b.Terms() <= rows || j.Penalty == "none" || j.OwnPenalty != nil {
		return b, false, b.makeOrthonormal(ctx, j, data)
	}
	terms, err := b.makeDamped(ctx, data)
	if err != nil {
		return nil, false, err
	}
	j.Noticef("the polynomial has %d terms and there are %d rows, so its penalty is on the terms, and the heavier the higher their degree", b.Terms(), rows)
	isRidge := f.data.Task == dataset.Regress && j.OwnLoss == nil && cmp.Or(j.Penalty, "l2") == "l2"
	if j.Penalty == "" {
		s.Penalty, err = graph.PenaltyNamed("l2", 0)
	}
	if err != nil || !isRidge || f.lambdaFrom != byDefault || path[0][search.Lambda] != 0 {
		return b, false, err
	}
	lambda, err := terms.likeliestLambda(ctx, j.Pool)
	s.Lambdas = []float64{lambda * f.lambdaUnit(s.Loss, "l2")}
	return b, true, err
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
