package model

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// RowPredictor predicts one row at a time on the CPU, in float64 and without allocating. It belongs to
// one goroutine. Those of one model share its data, so each goroutine can cheaply have its own.
type RowPredictor struct {
	shared  *rowScorer
	decider decider
	result  RowPrediction
	row     dataset.RowBuffer
	kernel  cpu.RowBuffer
	weights []float64

	// For a polynomial model:
	expander *Expander
	terms    []float64
	every    []int32
}

// RowPrediction is the result for one row. Its slices hold until the predictor's next use.
type RowPrediction struct {
	Class         int       // a place in the model's Classes
	Value         float64   // for regression
	Scores        []float64 // as the model's ScoreNames
	Probabilities []float64 // by class, if the model has them
}

// rowScorer is the part of a RowPredictor that is made once for a model.
type rowScorer struct {
	linear   *linearScorer
	expander *Expander // of a polynomial model
	kernel   *cpu.RowKernel
	weights  *matrix.Matrix
}

// NewRowPredictor returns a predictor for single rows. The first call lays out the model.
func (m *Model) NewRowPredictor(ctx context.Context) (*RowPredictor, error) {
	if m.byRow.Load() == nil {
		p, err := m.NewPredictor(ctx, PredictOptions{})
		if err != nil {
			return nil, err
		}
		shared := &rowScorer{}
		switch s := p.scorer.(type) {
		case *linearScorer:
			shared.linear = s
		case polynomialScorer:
			shared.linear, shared.expander = s.linearScorer, s.expander
		case *kernelScorer:
			shared.kernel, shared.weights = cpu.NewRowKernel(s.space), s.weights
		}
		m.byRow.CompareAndSwap(nil, shared)
	}
	p := &RowPredictor{shared: m.byRow.Load(), decider: decider{model: m, calibrated: m.picksMostProbable()}}
	p.result.Scores = make([]float64, len(m.Bias))
	if p.shared.expander != nil {
		p.expander = p.shared.expander.Clone()
		p.terms, p.every = make([]float64, m.Polynomial.Terms()), buffer.Sequence(m.Polynomial.Terms())
	}
	if m.HasProbabilities() {
		p.result.Probabilities = make([]float64, m.Classes.Len())
	}
	return p, nil
}

// Vote makes the predictor take the class from the scores, as PredictOptions.Vote does.
func (p *RowPredictor) Vote() { p.decider.calibrated = false }

// Predict predicts the row with the given values, in the given rising columns or, if columns is nil, in
// columns 0, 1, 2, …. A model that was trained on LIBSVM text needs the columns. For a model
// that was trained on a table, see [dataset.Transform.Row].
func (p *RowPredictor) Predict(columns []int32, values []float64) (RowPrediction, error) {
	return p.PredictWithTexts(columns, values, nil)
}

// PredictWithTexts is Predict for a table with free text. See [dataset.Transform.RowWithTexts].
func (p *RowPredictor) PredictWithTexts(columns []int32, values []float64, texts []string) (RowPrediction, error) {
	m, scores := p.decider.model, p.result.Scores
	if columns == nil {
		if err := m.checkPlainRow(len(values)); err != nil {
			return RowPrediction{}, err
		}
	}
	columns, values, err := m.Transform.RowWithTexts(columns, values, texts, &p.row)
	if err != nil {
		return RowPrediction{}, err
	}
	if p.expander != nil {
		p.expander.Expand(columns, values, p.terms)
		columns, values = p.every, p.terms
	}
	if p.shared.linear != nil {
		p.shared.linear.row(columns, values, scores)
	} else {
		kernel := p.shared.kernel.Values(columns, values, &p.kernel)
		for output := range scores {
			members, weights := p.shared.weights.Row(output, &p.weights)
			scores[output] = gatheredDot(members, weights, kernel)
		}
	}
	if floats.Add(scores, m.Bias); !finite(scores) {
		return RowPrediction{}, errScoreOverflow
	}
	if m.regresses() {
		p.result.Value = scores[0]
	} else {
		p.result.Class, _ = p.decider.decide(scores, nil, p.result.Probabilities)
	}
	return p.result, nil
}

// checkPlainRow refuses a row without column numbers where they cannot be taken for granted.
func (m *Model) checkPlainRow(values int) error {
	switch {
	case m.Training.Format == dataset.FormatLIBSVM:
		return errors.New("the model was trained on LIBSVM text, so a row needs its columns: the features' numbers there")
	case m.Transform.Schema() == nil && m.Training.Features > 0 && values != m.Training.Features:
		return fmt.Errorf("the row has %d features, but the model has %d", values, m.Training.Features)
	}
	return nil
}

// gatheredDot returns Σ weights[k]·values[places[k]], for rising places.
func gatheredDot(places []int32, weights, values []float64) (sum float64) {
	if len(places) == len(values) {
		return floats.Dot(weights, values)
	}
	for k, place := range places {
		sum += weights[k] * values[place]
	}
	return sum
}
