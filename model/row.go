package model

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"gonum.org/v1/gonum/floats"

	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// RowPredictor predicts one row at a time on the CPU, in float64 and without allocating. It belongs to
// one goroutine. Those of one model share its data, so each goroutine can cheaply have its own.
type RowPredictor struct {
	decider decider
	result  RowPrediction
	row     dataset.RowBuffer

	linear *linearScorer // nil for a kernel model
	kernel *rowScorer
	buffer rowBuffer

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

// NewRowPredictor returns a predictor for single rows. The first call lays out the model.
func (m *Model) NewRowPredictor(ctx context.Context) (*RowPredictor, error) {
	kept, err := m.keptPredictor(ctx, PredictOptions{})
	if err != nil {
		return nil, err
	}
	p := &RowPredictor{decider: decider{model: m, calibrated: m.picksMostProbable()}}
	p.result.Scores = make([]float64, len(m.Bias))
	switch s := kept.scorer.(type) {
	case *linearScorer:
		p.linear = s
	case polynomialScorer:
		p.linear, p.expander = s.linearScorer, s.expander.Clone()
		p.terms, p.every = make([]float64, m.Polynomial.Terms()), buffer.Sequence(m.Polynomial.Terms())
	case *kernelScorer:
		p.kernel = s.rowScorer()
	}
	if m.HasProbabilities() {
		p.result.Probabilities = make([]float64, m.Classes.Len())
	}
	return p, nil
}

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
	if p.linear != nil {
		p.linear.row(columns, values, scores)
	} else {
		p.kernel.row(columns, values, scores, &p.buffer)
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

// rowScorer computes a kernel model's scores, less their bias, for one row at a time.
type rowScorer struct {
	kernel  *cpu.RowKernel
	weights *matrix.Matrix
	idle    sync.Pool // of *rowBuffer
}

// rowBuffer is the working memory of one goroutine's use of a rowScorer.
type rowBuffer struct {
	kernel         cpu.RowBuffer
	query, weights []float64
}

func (s *kernelScorer) rowScorer() *rowScorer {
	if s.byRow.Load() == nil {
		idle := func() any { return new(rowBuffer) }
		s.byRow.CompareAndSwap(nil, &rowScorer{kernel: cpu.NewRowKernel(s.space), weights: s.weights, idle: sync.Pool{New: idle}})
	}
	return s.byRow.Load()
}

// row sets out to the scores of one row.
func (s *rowScorer) row(columns []int32, values, out []float64, b *rowBuffer) {
	kernel := s.kernel.Values(columns, values, &b.kernel)
	for output := range out {
		members, weights := s.weights.Row(output, &b.weights)
		out[output] = gatheredDot(members, weights, kernel)
	}
}

// rows sets out to the scores of some rows, by row and then by output.
func (s *rowScorer) rows(queries *matrix.Matrix, out []float64) {
	b, outputs := s.idle.Get().(*rowBuffer), s.weights.Rows()
	for query := range queries.Rows() {
		columns, values := queries.Row(query, &b.query)
		s.row(columns, values, out[query*outputs:][:outputs], b)
	}
	s.idle.Put(b)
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
