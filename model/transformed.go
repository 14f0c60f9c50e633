package model

import (
	"context"
	"errors"

	"gputrain/matrix"
)

// PredictTransformed predicts, on the CPU, a few rows that the model's Transform has already been applied to.
func (m *Model) PredictTransformed(ctx context.Context, x *matrix.Matrix, threads int) (*Predictions, error) {
	p, err := m.NewPredictor(ctx, PredictOptions{Threads: threads})
	if err != nil {
		return nil, err
	}
	all := &Predictions{}
	err = p.eachBatch(ctx, x, nil, func(_, _ int, batch *Predictions) error {
		all.Classes, all.Values = append(all.Classes, batch.Classes...), append(all.Values, batch.Values...)
		return nil
	})
	return all, errors.Join(err, p.Close())
}
