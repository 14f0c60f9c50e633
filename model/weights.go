package model

import (
	"context"

	"gputrain/internal/parallel"
	"gputrain/kernels"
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
	_, vectors, weights, err := m.expansion()
	if err != nil {
		return nil, err
	}
	linear, err := newLinearScorer(ctx, parallel.NewPool(0), vectors, weights)
	if linear == nil || err != nil {
		return nil, err
	}
	scores := make([]LinearScore, len(m.Bias))
	for output, name := range m.ScoreNames() {
		scores[output] = LinearScore{Score: name, Intercept: m.Bias[output], Columns: []ColumnWeight{}}
	}
	for place := range linear.width {
		column := int32(place)
		if linear.used != nil {
			column = linear.used[place]
		}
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
