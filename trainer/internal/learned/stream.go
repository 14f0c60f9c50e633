package learned

import (
	"context"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/matrix"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// streamRows is how many rows of a stream the weights are learned from, unless it has fewer.
const streamRows = (1 + usualRounds) * mostFitRows

// inMemory returns the data itself, or for a stream, a sample of it.
func inMemory(ctx context.Context, j *job.Job, data *prepare.Data) (_ *prepare.Data, err error) {
	if data.Stream == nil {
		return data, nil
	}
	sample := *data
	sample.Stream = nil
	sample.Chunk, err = data.Stream.First(ctx, j.Seed, func(prepare.Chunk) int { return streamRows })
	return &sample, err
}

// weightedStream returns a stream whose columns are multiplied by weights.
func weightedStream(stream prepare.Stream, weights dataset.Weights) prepare.Stream {
	return func(ctx context.Context, seed uint64, use func(prepare.Chunk) error) error {
		return stream(ctx, seed, func(c prepare.Chunk) (err error) {
			if c.X, err = weightedRows(c.X, weights); err != nil {
				return err
			}
			return use(c)
		})
	}
}

// weightedRows returns a copy of some rows, with their columns multiplied by weights.
func weightedRows(x *matrix.Matrix, weights dataset.Weights) (*matrix.Matrix, error) {
	var table columns.Table[float64] // 0 for the weight 1
	table.Cover(x.Columns(), len(weights.Columns))
	for k, column := range weights.Columns {
		if int(column) < x.Columns() {
			*table.At(column) = weights.Values[k]
		}
	}
	switch {
	case x.Singles() != nil:
		return weightedDense(x, x.Singles(), &table)
	case x.Doubles() != nil:
		return weightedDense(x, x.Doubles(), &table)
	}
	rows := *x.Sparse()
	rows.Values = slices.Clone(rows.Values)
	for k, column := range rows.Index {
		if weight := table.Get(column); weight != 0 {
			rows.Values[k] *= weight
		}
	}
	return matrix.NewSparse(x.Columns(), rows)
}

func weightedDense[T matrix.Float](x *matrix.Matrix, values []T, table *columns.Table[float64]) (*matrix.Matrix, error) {
	values = slices.Clone(values)
	for row := range slices.Chunk(values, x.Columns()) {
		for column, value := range row {
			if weight := table.Get(int32(column)); weight != 0 {
				row[column] = T(weight * float64(value))
			}
		}
	}
	return matrix.FromValues(x.Rows(), x.Columns(), values)
}
