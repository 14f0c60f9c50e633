package dataset

import (
	"context"
	"math"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// moments sums values as distances from the first, so that a large offset costs no precision.
type moments struct {
	count               int
	first, sum, squares float64
	low, high           float64
}

func (m *moments) add(v float64) {
	if m.count == 0 {
		m.first, m.low, m.high = v, v, v
	}
	distance := v - m.first
	m.count++
	m.sum += distance
	m.squares += distance * distance
	if v < m.low {
		m.low = v
	}
	if v > m.high {
		m.high = v
	}
}

func (m *moments) merge(other moments) {
	switch {
	case other.count == 0:
	case m.count == 0:
		*m = other
	default:
		shift, count := other.first-m.first, float64(other.count)
		m.count += other.count
		m.squares += other.squares + shift*(2*other.sum+count*shift)
		m.sum += other.sum + count*shift
		m.low, m.high = min(m.low, other.low), max(m.high, other.high)
	}
}

// padded returns the moments with as many zeros as bring the count to rows.
func (m *moments) padded(rows int) moments {
	all := moments{count: rows - m.count}
	all.merge(*m)
	return all
}

// summary returns the mean and the standard deviation of the values, padded with zeros. Where their
// squares leave the range of float64, it falls back on their extremes.
func (m *moments) summary(rows int) (mean, deviation float64) {
	all := m.padded(rows)
	if all.low == all.high {
		return all.low, 0
	}
	shift := all.sum / float64(rows)
	mean, deviation = all.first+shift, math.Sqrt(all.squares/float64(rows)-shift*shift)
	if !finite(mean) {
		mean = all.low/2 + all.high/2
	}
	if !finite(deviation) || deviation == 0 {
		deviation = all.high/2 - all.low/2
	}
	return mean, deviation
}

// columnTable holds a value for each column in use: in a slice for the low columns, and in a map for
// those that would make the slice out of proportion to the data.
type columnTable[T any] struct {
	low  []T
	high map[int32]*T
}

// cover lets the slice reach the given number of columns, as far as so many stored values warrant.
func (t *columnTable[T]) cover(columns, stored int) {
	if size := min(columns, stored/4+1<<16); size > len(t.low) {
		t.low = append(t.low, make([]T, size-len(t.low))...)
		for column, value := range t.high {
			if int(column) < size {
				t.low[column] = *value
				delete(t.high, column)
			}
		}
	}
}

func (t *columnTable[T]) at(column int32) *T {
	if int(column) < len(t.low) {
		return &t.low[column]
	}
	return t.atHigh(column)
}

func (t *columnTable[T]) atHigh(column int32) *T {
	value := t.high[column]
	if value == nil {
		if t.high == nil {
			t.high = map[int32]*T{}
		}
		value = new(T)
		t.high[column] = value
	}
	return value
}

// all yields the values by rising column.
func (t *columnTable[T]) all(yield func(int32, *T) bool) {
	columns := slices.Grow(buffer.Sequence(len(t.low)), len(t.high))
	for column := range t.high {
		columns = append(columns, column)
	}
	slices.Sort(columns[len(t.low):])
	for _, column := range columns {
		if !yield(column, t.at(column)) {
			return
		}
	}
}

// statistics holds the moments of each column's non-zeros.
type statistics struct {
	rows, stored int
	columns      columnTable[moments]
}

const (
	maxStripes     = 16
	stripeValues   = 1 << 17 // the least work that is worth a thread
	cancelInterval = 1 << 10 // rows between looks at the context
)

// add counts the rows of m. They are summed in stripes whose number depends on the data alone, so
// that the number of threads does not change the rounding.
func (s *statistics) add(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix) error {
	stripes := make([]columnTable[moments], min(maxStripes, 1+m.Stored()/(stripeValues+16*m.Columns())))
	err := pool.For(ctx, len(stripes), 1, func(stripe, _ int) {
		stripes[stripe].cover(m.Columns(), m.Stored())
		addRows(ctx, &stripes[stripe], m, m.Rows()*stripe/len(stripes), m.Rows()*(stripe+1)/len(stripes))
	})
	if err != nil {
		return err
	}
	s.rows, s.stored = s.rows+m.Rows(), s.stored+m.Stored()
	s.columns.cover(m.Columns(), s.stored)
	for i := range stripes {
		for column, part := range stripes[i].all {
			if part.count > 0 {
				s.columns.at(column).merge(*part)
			}
		}
	}
	return nil
}

func addRows(ctx context.Context, table *columnTable[moments], m *matrix.Matrix, from, to int) {
	var scratch []float64
	for i := from; i < to && (i%cancelInterval != 0 || ctx.Err() == nil); i++ {
		columns, values := m.Row(i, &scratch)
		for k, v := range values {
			if v != 0 {
				table.at(columns[k]).add(v)
			}
		}
	}
}

// TotalVariance returns the sum of the variances of a matrix's columns.
func TotalVariance(ctx context.Context, m *matrix.Matrix, threads int) (float64, error) {
	var s statistics
	if err := s.add(ctx, parallel.NewPool(threads), m); err != nil {
		return 0, err
	}
	total := 0.0
	for _, column := range s.columns.all {
		_, deviation := column.summary(s.rows)
		total += deviation * deviation
	}
	return total, nil
}
