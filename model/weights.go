package model

import (
	"context"

	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// LinearScore is one score of a linear model as a sum over the columns, in the units that they were read in.
type LinearScore struct {
	Score     string         `json:"score"` // one of ScoreNames
	Intercept float64        `json:"intercept"`
	Columns   []ColumnWeight `json:"columns"` // without those of weight 0
}

// ColumnWeight is the part that a column, or one category of it, has in a LinearScore.
type ColumnWeight struct {
	Column string  `json:"column"`
	Weight float64 `json:"weight"` // for one unit of the column
	// Scaled is the weight for one unit of the scaled column, by which columns can be compared.
	Scaled float64 `json:"scaled"`
}

// HasLinearScores reports whether the model is a linear one, or an SVM with the linear kernel.
func (m *Model) HasLinearScores() bool {
	return m.Polynomial == nil && (m.Vectors == nil || m.Kernel.Kind == kernels.Linear)
}

// LinearScores writes out each score of a model that HasLinearScores. It returns nil for any other, and
// where there would be millions of weights more than the model itself holds.
func (m *Model) LinearScores(ctx context.Context) ([]LinearScore, error) {
	if !m.HasLinearScores() {
		return nil, nil
	}
	linear, err := m.multipliedOut(ctx)
	if linear == nil || err != nil {
		return nil, err
	}
	scores := make([]LinearScore, len(m.Bias))
	for output, name := range m.ScoreNames() {
		scores[output] = LinearScore{Score: name, Intercept: m.Bias[output], Columns: []ColumnWeight{}}
	}
	for place := range linear.width {
		column := linear.column(place)
		name := m.FeatureName(column)
		centre, spread := m.Transform.Scaling().Of(column)
		for output, scaled := range linear.table[place*len(scores):][:len(scores)] {
			if score := &scores[output]; scaled != 0 {
				score.Columns = append(score.Columns, ColumnWeight{Column: name, Weight: scaled / spread, Scaled: scaled})
				score.Intercept -= scaled * (centre / spread)
			}
		}
	}
	return scores, nil
}

// LinearWeights returns the weights that a Linear model without a Polynomial has on the transformed columns, with
// a row for each score. It returns nil where there would be millions more than the model itself holds.
func (m *Model) LinearWeights(ctx context.Context) (*matrix.Matrix, error) {
	linear, err := m.multipliedOut(ctx)
	if linear == nil || err != nil {
		return nil, err
	}
	weights, width := matrix.CSR{Start: []int{0}}, 0
	for output := range linear.outputs {
		for place := range linear.width {
			if weight := linear.table[place*linear.outputs+output]; weight != 0 {
				weights.Index, weights.Values = append(weights.Index, linear.column(place)), append(weights.Values, weight)
				width = max(width, int(linear.column(place))+1)
			}
		}
		weights.Start = append(weights.Start, len(weights.Index))
	}
	return matrix.NewSparse(width, weights)
}

func (m *Model) multipliedOut(ctx context.Context) (*linearScorer, error) {
	_, vectors, weights, err := m.expansion()
	if err != nil {
		return nil, err
	}
	return newLinearScorer(ctx, parallel.NewPool(0), vectors, weights)
}
