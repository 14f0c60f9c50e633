package explain

import (
	"maps"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/model"
)

// usedColumns returns a table's features, or the numbered features that are not 0 in every row.
func usedColumns(data *dataset.Dataset) []int32 {
	if data.Schema != nil {
		return buffer.Sequence(data.X.Columns())
	}
	used := map[int32]bool{}
	var scratch []float64
	for row := 0; row < data.Rows() && len(used) < data.X.Columns(); row++ {
		columns, values := data.X.Row(row, &scratch)
		for k, value := range values {
			if value != 0 {
				used[columns[k]] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(used))
}

func columnNames(m *model.Model, data *dataset.Dataset, columns []int32) (names []string) {
	if data.Schema != nil {
		return dataset.Names(data.Schema.Features())
	}
	if schema := m.Transform.Schema(); schema != nil { // The array's columns are the table's features.
		features := schema.Features()
		for _, column := range columns {
			names = append(names, features[column].Name)
		}
		return names
	}
	for _, column := range columns {
		names = append(names, m.FeatureName(column))
	}
	return names
}

// withColumnFrom returns a copy of x in which row i has, in one column, the value of row order[i].
func withColumnFrom(x *matrix.Matrix, column int32, order []int32) (*matrix.Matrix, error) {
	var scratch []float64
	changed := matrix.CSR{Start: []int{0}, Values: make([]float64, 0, x.Stored())}
	for row, source := range order {
		columns, values := x.Row(row, &scratch)
		before, found := slices.BinarySearch(columns, column)
		after := before
		if found {
			after++
		}
		value := x.At(int(source), int(column))
		stored := value != 0 || x.Sparse() == nil
		changed.Values = splice(changed.Values, values[:before], value, stored, values[after:])
		if x.Sparse() != nil {
			changed.Index = splice(changed.Index, columns[:before], column, stored, columns[after:])
			changed.Start = append(changed.Start, len(changed.Index))
		}
	}
	if x.Sparse() == nil {
		return matrix.FromValues(x.Rows(), x.Columns(), changed.Values)
	}
	return matrix.NewSparse(x.Columns(), changed)
}

// splice appends the parts of a row, with the middle one only if it is stored.
func splice[T any](to, before []T, middle T, stored bool, after []T) []T {
	to = append(to, before...)
	if stored {
		to = append(to, middle)
	}
	return append(to, after...)
}
