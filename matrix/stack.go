package matrix

import (
	"slices"

	"gputrain/internal/hugepage"
)

// Stack returns the rows of one or more matrices, one matrix after another. It is dense if they all are, and
// are alike. Otherwise it is sparse, and as wide as the widest.
func Stack(parts ...*Matrix) (*Matrix, error) {
	rows, columns, stored := 0, 0, 0
	var singles [][]float32
	var doubles [][]float64
	for _, part := range parts {
		rows, columns, stored = rows+part.rows, max(columns, part.columns), stored+part.Stored()
		singles, doubles = append(singles, part.singles), append(doubles, part.doubles)
	}
	switch {
	case stored != rows*columns:
	case !slices.ContainsFunc(parts, func(part *Matrix) bool { return part.singles == nil }):
		return FromValues(rows, columns, slices.Concat(singles...))
	case !slices.ContainsFunc(parts, func(part *Matrix) bool { return part.doubles == nil }):
		return FromValues(rows, columns, slices.Concat(doubles...))
	}
	all := CSR{Start: make([]int, 1, rows+1), Index: hugepage.Make[int32](stored)[:0], Values: hugepage.Make[float64](stored)[:0]}
	var scratch []float64
	for _, part := range parts {
		for row := range part.rows {
			index, values := part.Row(row, &scratch)
			all.Index, all.Values = append(all.Index, index...), append(all.Values, values...)
			all.Start = append(all.Start, len(all.Values))
		}
	}
	return NewSparse(columns, all)
}
