package model

import (
	"context"
	"errors"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/memory"
	"gputrain/matrix"
)

// PredictEach is Predictor.Each for several models, which it tells use by their place. Successive kernel
// machines with the very same Transform, Kernel and Vectors share one pass over the kernel values.
func PredictEach(ctx context.Context, models []*Model, data *dataset.Dataset, options PredictOptions,
	use func(model, first int, batch *Predictions) error,
) error {
	for from := 0; from < len(models); {
		to := from + 1
		for to < len(models) && shareKernelValues(models[from], models[to]) {
			to++
		}
		p, err := newPredictor(ctx, models[from:to], options)
		if err != nil {
			return err
		}
		err = p.each(ctx, data, func(model, first int, batch *Predictions) error { return use(from+model, first, batch) })
		if err = errors.Join(err, p.Close()); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func shareKernelValues(a, b *Model) bool {
	sameValues := a.Vectors != nil && a.Vectors == b.Vectors && a.Kernel == b.Kernel && a.Transform == b.Transform
	return sameValues && a.Task == b.Task && len(a.Bias) == len(b.Bias)
}

// stackWeights puts the weights of more models below the first's, and returns the row of each model's
// scores. A score whose weights are those of the model before shares its row, as many do along a path of C.
func stackWeights(first *matrix.Matrix, more []*Model) (stacked *matrix.Matrix, rowOf [][]int32, err error) {
	rowOf = [][]int32{buffer.Sequence(first.Rows())}
	if len(more) == 0 {
		return first, rowOf, nil
	}
	type weights struct {
		columns []int32
		values  []float64
	}
	var distinct []weights
	stored := 0
	add := func(row weights) int32 {
		distinct, stored = append(distinct, row), stored+len(row.values)
		return int32(len(distinct) - 1)
	}
	rowAt := func(m *matrix.Matrix, score int) weights {
		var scratch []float64 // A dense row is kept in it.
		columns, values := m.Row(score, &scratch)
		return weights{columns, values}
	}
	for score := range first.Rows() {
		add(rowAt(first, score))
	}
	for _, m := range more {
		own := slices.Clone(rowOf[len(rowOf)-1])
		for score, before := range own {
			row, old := rowAt(m.Weights, score), distinct[before]
			if !slices.Equal(row.values, old.values) || !slices.Equal(row.columns, old.columns) {
				own[score] = add(row)
			}
		}
		rowOf = append(rowOf, own)
	}

	if err := memory.Check(12 * int64(stored)); err != nil {
		return nil, nil, err
	}
	rows := matrix.CSR{Start: make([]int, 1, len(distinct)+1), Index: make([]int32, 0, stored), Values: make([]float64, 0, stored)}
	for _, row := range distinct {
		rows.Index, rows.Values = append(rows.Index, row.columns...), append(rows.Values, row.values...)
		rows.Start = append(rows.Start, len(rows.Index))
	}
	stacked, err = matrix.NewSparse(first.Columns(), rows)
	return stacked, rowOf, err
}
