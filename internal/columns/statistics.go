package columns

import (
	"context"

	"gputrain/internal/parallel"
	"gputrain/matrix"
)

const (
	maxStripes   = 16
	stripeValues = 1 << 17 // the least work that is worth a thread
	blockRows    = 1 << 10 // between looks at the context
)

// Statistics holds the moments of each column's non-zeros. The zero value has seen no rows.
type Statistics struct {
	Rows, Stored int
	NonZeros     Table[Moments]
}

// Add counts the rows of m. They are summed in stripes whose number depends on the data alone, so
// that the number of threads does not change the rounding.
func (s *Statistics) Add(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix) error {
	stripes := make([]Statistics, min(maxStripes, 1+m.Stored()/(stripeValues+16*m.Columns())))
	err := pool.For(ctx, len(stripes), 1, func(stripe, _ int) {
		stripes[stripe].NonZeros.Cover(m.Columns(), m.Stored())
		from, to := m.Rows()*stripe/len(stripes), m.Rows()*(stripe+1)/len(stripes)
		for ; from < to && ctx.Err() == nil; from += blockRows {
			stripes[stripe].addRows(m, from, min(from+blockRows, to))
		}
	})
	if err != nil {
		return err
	}
	if s.Rows == 0 {
		s.NonZeros, stripes = stripes[0].NonZeros, stripes[1:]
	}
	s.Rows, s.Stored = s.Rows+m.Rows(), s.Stored+m.Stored()
	s.NonZeros.Cover(m.Columns(), s.Stored)
	for i := range stripes {
		for column, part := range stripes[i].Used {
			s.NonZeros.At(column).Merge(*part)
		}
	}
	return nil
}

// Merge counts the rows of other too.
func (s *Statistics) Merge(other *Statistics) {
	s.Rows, s.Stored = s.Rows+other.Rows, s.Stored+other.Stored
	s.NonZeros.Cover(len(other.NonZeros.Low), s.Stored)
	for column, part := range other.Used {
		s.NonZeros.At(column).Merge(*part)
	}
}

// Deviation returns the standard deviation of all values together, in rows of some width.
func (s *Statistics) Deviation(width int) float64 {
	var nonZeros Moments
	for _, column := range s.Used {
		nonZeros.Merge(*column)
	}
	_, deviation := nonZeros.Padded(s.Rows * width).Summary()
	return deviation
}

func (s *Statistics) addRows(m *matrix.Matrix, from, to int) {
	if rows := m.Sparse(); rows != nil { // It does not matter where one row ends.
		s.addValues(rows.Index[rows.Start[from]:rows.Start[to]], rows.Values[rows.Start[from]:])
		return
	}
	var scratch []float64
	for row := from; row < to; row++ {
		s.addValues(m.Row(row, &scratch))
	}
}

func (s *Statistics) addValues(columns []int32, values []float64) {
	low := s.NonZeros.Low
	for k, value := range values[:len(columns)] {
		switch column := columns[k]; {
		case value == 0:
		case int(column) < len(low): // At costs a call.
			low[column].Add(value)
		default:
			s.NonZeros.At(column).Add(value)
		}
	}
}

// Used yields the columns that are not all zeros, in rising order, with the moments of their non-zeros.
func (s *Statistics) Used(yield func(int32, *Moments) bool) {
	for column, nonZeros := range s.NonZeros.All {
		if nonZeros.Count > 0 && !yield(column, nonZeros) {
			return
		}
	}
}
