package dataset

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gputrain/internal/columns"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// rowGrain returns the rows in one task of a parallel loop: enough to be worth a thread, and where
// there are many, so many that threads rarely wait for each other's first touch of a huge page.
func rowGrain(pool *parallel.Pool, rows, values int) int {
	perTask := min(max(values/(4*pool.Threads()), 1<<15), 1<<21)
	return 1 + rows*perTask/(values+1)
}

// scaler is a Scaling arranged for speed.
type scaler struct {
	maps  columns.Table[columnMap] // with a spread of 0 for the other columns
	other columnMap
	zero  entries // what becomes of a row of zeros
	width int     // one more than the last column of zero
}

// columnMap is what becomes of one column's values.
type columnMap struct {
	centre, spread float64 // An infinite spread drops the column.
	clip           *Clip   // may be nil
}

func (c columnMap) of(v float64) float64 {
	if c.clip != nil {
		v = c.clip.of(v)
	}
	return (v - c.centre) / c.spread
}

func newScaler(scaling Scaling) scaler {
	s, dropped := scaler{other: columnMap{spread: 1}}, columnMap{spread: math.Inf(1)}
	if scaling.Closed {
		s.other = dropped
	}
	listed := slices.Concat(scaling.Columns, scaling.Dropped)
	for _, clip := range scaling.Clips {
		listed = append(listed, clip.Column)
	}
	slices.Sort(listed)
	if len(listed) > 0 {
		s.maps.Cover(min(int(listed[len(listed)-1])+1, 16*len(listed)+1<<12), len(listed))
	}
	for k, column := range scaling.Columns {
		*s.maps.At(column) = columnMap{centre: scaling.Centre[k], spread: scaling.Spread[k]}
	}
	for k, clip := range scaling.Clips {
		clipped := s.at(clip.Column)
		clipped.clip = &scaling.Clips[k]
		*s.maps.At(clip.Column) = clipped
	}
	for _, column := range scaling.Dropped {
		*s.maps.At(column) = dropped
	}
	for _, column := range slices.Compact(listed) {
		if moved := s.at(column).of(0); moved != 0 {
			s.zero.add(column, moved)
			s.width = int(column) + 1
		}
	}
	return s
}

func (s *scaler) at(column int32) columnMap {
	if listed := s.maps.Get(column); listed.spread != 0 {
		return listed
	}
	return s.other
}

// row scales the stored entries of a row, and adds those of its zeros that do not stay zero.
func (s *scaler) row(columns []int32, values []float64, out *entries) {
	out.reset()
	next := 0
	for k, column := range columns {
		for ; next < len(s.zero.columns) && s.zero.columns[next] <= column; next++ {
			if s.zero.columns[next] < column {
				out.add(s.zero.columns[next], s.zero.values[next])
			}
		}
		out.add(column, s.at(column).of(values[k]))
	}
	out.columns, out.values = append(out.columns, s.zero.columns[next:]...), append(out.values, s.zero.values[next:]...)
}

// matrix returns a scaled copy of m.
func (s *scaler) matrix(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix) (*matrix.Matrix, error) {
	if m.Sparse() == nil && s.width <= m.Columns() {
		return s.dense(ctx, pool, m)
	}
	shape := outputShape{m.Rows(), max(m.Columns(), s.width), m.Stored() + m.Rows()*len(s.zero.columns)}
	return shape.build(ctx, pool, func(i int, buffer *RowBuffer) *entries {
		columns, values := m.Row(i, &buffer.cells)
		s.row(columns, values, &buffer.scaled)
		return &buffer.scaled
	})
}

func (s *scaler) dense(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix) (*matrix.Matrix, error) {
	maps := make([]columnMap, m.Columns())
	for column := range maps {
		maps[column] = s.at(int32(column))
	}
	scaled := hugepage.Make[float64](m.Stored())
	err := pool.For(ctx, m.Rows(), rowGrain(pool, m.Rows(), m.Stored()), func(from, to int) {
		var scratch []float64
		for i := from; i < to; i++ {
			_, values := m.Row(i, &scratch)
			values, out := values[:len(maps)], scaled[i*len(maps):][:len(maps)]
			for j, a := range maps {
				out[j] = a.of(values[j])
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return scaledMatrix(matrix.FromValues(m.Rows(), m.Columns(), scaled))
}

func scaledMatrix(m *matrix.Matrix, err error) (*matrix.Matrix, error) {
	if err != nil {
		return nil, fmt.Errorf("a value is too far outside the training data to be scaled: %w", err)
	}
	return m, nil
}

// outputShape is the size of a transformed matrix, with an upper bound on its entries.
type outputShape struct{ rows, columns, entries int }

// build collects rows as a dense matrix or as CSR, whichever is smaller.
func (o outputShape) build(ctx context.Context, pool *parallel.Pool, row func(int, *RowBuffer) *entries) (*matrix.Matrix, error) {
	each := func(use func(int, *entries)) error {
		return pool.For(ctx, o.rows, rowGrain(pool, o.rows, o.entries), func(from, to int) {
			var buffer RowBuffer
			for i := from; i < to; i++ {
				use(i, row(i, &buffer))
			}
		})
	}
	if 2*o.rows*o.columns <= 3*o.entries {
		values := hugepage.Make[float64](o.rows * o.columns)
		if err := each(func(i int, e *entries) { scatter(values[i*o.columns:], o.columns, e.columns, e.values) }); err != nil {
			return nil, err
		}
		return scaledMatrix(matrix.FromValues(o.rows, o.columns, values))
	}
	c := matrix.CSR{Start: make([]int, o.rows+1)}
	if err := each(func(i int, e *entries) { c.Start[i+1] = len(e.columns) }); err != nil {
		return nil, err
	}
	for i := range o.rows {
		c.Start[i+1] += c.Start[i]
	}
	c.Index, c.Values = hugepage.Make[int32](c.Start[o.rows]), hugepage.Make[float64](c.Start[o.rows])
	err := each(func(i int, e *entries) {
		copy(c.Index[c.Start[i]:], e.columns)
		copy(c.Values[c.Start[i]:], e.values)
	})
	if err != nil {
		return nil, err
	}
	return scaledMatrix(matrix.NewSparse(o.columns, c))
}
