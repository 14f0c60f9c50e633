package backend

import (
	"slices"

	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

const (
	usageSample  = 256  // rows of a dense matrix from which the use of its columns is estimated
	searchedRows = 8192 // that a thread takes at once, in the search for the columns that the sample lacks
)

// usedColumns lists, in rising order, the columns that are not all zeros.
func usedColumns(pool *parallel.Pool, m *matrix.Matrix) []usedColumn {
	var used []usedColumn
	add := func(column int32, count, rows int) {
		if count > 0 {
			used = append(used, usedColumn{index: column, share: float64(count) / float64(rows)})
		}
	}
	switch {
	case m.Singles() != nil:
		countDense(pool, m.Singles(), m.Rows(), m.Columns(), add)
	case m.Doubles() != nil:
		countDense(pool, m.Doubles(), m.Rows(), m.Columns(), add)
	default:
		var counts columns.Table[int32]
		counts.Cover(m.Columns(), m.Stored())
		clear(counts.Low) // A fresh page that is read before it is written costs two faults.
		distinct := 0
		for _, column := range m.Sparse().Index {
			count := counts.At(column)
			distinct += branchless.Count(*count == 0)
			*count++
		}
		used = make([]usedColumn, 0, distinct)
		for column, count := range counts.All {
			add(column, int(*count), m.Rows())
		}
	}
	return used
}

// usedAmong returns the candidates among the columns in which some dense row is not zero. It reorders them.
func usedAmong[T matrix.Float](values []T, columns int, candidates []int32) []int32 {
	used := 0
	for ; len(values) > 0 && used < len(candidates); values = values[columns:] {
		for k := used; k < len(candidates); k++ {
			if values[candidates[k]] != 0 {
				candidates[used], candidates[k] = candidates[k], candidates[used]
				used++
			}
		}
	}
	return candidates[:used]
}

// countDense counts each column's non-zeros in a sample of the rows. A column that has none there
// counts once if any row uses it.
func countDense[T matrix.Float](pool *parallel.Pool, values []T, rows, columns int, add func(column int32, count, rows int)) {
	sample := min(rows, usageSample)
	counts := make([]int, columns)
	for i := range sample {
		for column, v := range values[spreadRow(i, sample, rows)*columns:][:columns] {
			if v != 0 {
				counts[column]++
			}
		}
	}
	unseen := slices.DeleteFunc(buffer.Sequence(columns), func(column int32) bool { return counts[column] > 0 })
	found := parallel.Map(pool, rows, searchedRows, func(from, to int) []int32 {
		return usedAmong(values[from*columns:to*columns], columns, slices.Clone(unseen))
	})
	for _, column := range slices.Concat(found...) {
		counts[column] = 1
	}
	for column, count := range counts {
		add(int32(column), count, sample)
	}
}

// newColumnMap maps order[k] to k + 1, and any other column to 0.
func newColumnMap(m *matrix.Matrix, order []int32) (places columns.Table[int32]) {
	places.Cover(m.Columns(), m.Stored())
	for packed, column := range order {
		*places.At(column) = int32(packed) + 1
	}
	return places
}
