package prepare

import (
	"slices"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/matrix"
)

// ScaleColumns returns a copy of some rows, with their columns multiplied by weights.
func ScaleColumns(x *matrix.Matrix, weights dataset.Weights) (*matrix.Matrix, error) {
	var table columns.Table[float64] // 0 for the weight 1
	table.Cover(x.Columns(), len(weights.Columns))
	for k, column := range weights.Columns {
		if int(column) < x.Columns() {
			*table.At(column) = weights.Values[k]
		}
	}
	switch {
	case x.Singles() != nil:
		return scaleDenseColumns(x, x.Singles(), &table)
	case x.Doubles() != nil:
		return scaleDenseColumns(x, x.Doubles(), &table)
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

func scaleDenseColumns[T matrix.Float](x *matrix.Matrix, values []T, table *columns.Table[float64]) (*matrix.Matrix, error) {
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
