package sgd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gputrain/internal/branchless"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// tableColumns is the number of columns that are found through a table. Later ones, which may be
// spread over billions, go through a map.
const tableColumns = 1 << 20

// moments sums up the values of a column as offsets from a pivot, which keeps a large mean from
// cancelling the variance.
type moments struct {
	pivot, sum, squares float64
	stored, nonZero     int32 // the other rows hold zeros
}

func (m *moments) add(v float64) {
	d := v - m.pivot
	m.sum, m.squares, m.stored = m.sum+d, m.squares+d*d, m.stored+1
	m.nonZero += int32(branchless.Count(v != 0))
}

func (m *moments) merge(other *moments) {
	m.sum, m.squares = m.sum+other.sum, m.squares+other.squares
	m.stored, m.nonZero = m.stored+other.stored, m.nonZero+other.nonZero
}

// common reports whether most of so many rows are not zero.
func (m *moments) common(rows int) bool { return 2*int(m.nonZero) > rows }

// summary returns the mean and the variance over so many rows.
func (m *moments) summary(rows int) (mean, variance float64) {
	zeros := float64(rows - int(m.stored))
	offset := (m.sum - zeros*m.pivot) / float64(rows)
	return m.pivot + offset, max(0, (m.squares+zeros*m.pivot*m.pivot)/float64(rows)-offset*offset)
}

// columnMoments holds the moments of each column.
type columnMoments struct {
	near []moments
	far  map[int32]*moments
}

func (c *columnMoments) at(column int32) *moments {
	if column < tableColumns {
		if missing := int(column) + 1 - len(c.near); missing > 0 {
			c.near = append(c.near, make([]moments, missing)...)
		}
		return &c.near[column]
	}
	if c.far == nil {
		c.far = map[int32]*moments{}
	}
	if c.far[column] == nil {
		c.far[column] = &moments{}
	}
	return c.far[column]
}

func (c *columnMoments) add(columns []int32, values []float64) {
	for k, v := range values[:len(columns)] {
		if column := columns[k]; int(column) < len(c.near) {
			c.near[column].add(v)
		} else {
			c.at(column).add(v)
		}
	}
}

// each visits the columns in rising order.
func (c *columnMoments) each(use func(column int32, m *moments)) {
	for column := range c.near {
		use(int32(column), &c.near[column])
	}
	for _, column := range slices.Sorted(maps.Keys(c.far)) {
		use(column, c.far[column])
	}
}

// survey is what one pass learns of the rows.
type survey struct {
	rows, width int
	classes     int
	columns     columnMoments
	pivots      matrix.CSR // the first row
	targets     moments
}

func surveyRows(ctx context.Context, pool *parallel.Pool, data Data) (s *survey, err error) {
	s = &survey{classes: data.Classes}
	add := func(c Chunk) error { return s.add(ctx, pool, c) }
	if data.Stream == nil {
		err = add(data.Chunk)
	} else {
		err = data.Stream(ctx, 0, add)
	}
	if err == nil && s.rows == 0 {
		err = errors.New("there are no rows to train on")
	}
	return s, err
}

func (s *survey) add(ctx context.Context, pool *parallel.Pool, c Chunk) error {
	x := c.X
	if x == nil || len(c.Targets) != x.Rows() || c.Weights != nil && len(c.Weights) != x.Rows() {
		return errors.New("each row needs one target, and one weight if any has")
	}
	if x.Rows() == 0 {
		return nil
	}
	if s.rows == 0 {
		s.pivots.Index, s.pivots.Values = x.Row(0, new([]float64))
		s.pivots.Index, s.pivots.Values = slices.Clone(s.pivots.Index), slices.Clone(s.pivots.Values)
		s.targets.pivot = c.Targets[0]
	}
	if s.rows, s.width = s.rows+x.Rows(), max(s.width, x.Columns()); s.rows > matrix.MaxSize {
		return fmt.Errorf("there are more than %d rows, which is the limit", matrix.MaxSize)
	}
	for _, target := range c.Targets {
		if s.classes > 0 && !(target >= 0 && target < float64(s.classes)) {
			return fmt.Errorf("%v is not the number of one of %d classes", target, s.classes)
		}
		s.targets.add(target)
	}

	// The parts depend on the data alone, so that the sums do not depend on the threads.
	parts := make([]columnMoments, max(1, min(16, x.Stored()/(1<<16+8*min(x.Columns(), tableColumns)))))
	err := pool.For(ctx, len(parts), 1, func(i, _ int) {
		part := s.newMoments(min(x.Columns(), tableColumns, x.Stored()))
		from, to := i*x.Rows()/len(parts), (i+1)*x.Rows()/len(parts)
		if rows := x.Sparse(); rows != nil { // It does not matter where one row ends.
			part.add(rows.Index[rows.Start[from]:rows.Start[to]], rows.Values[rows.Start[from]:])
		} else {
			for scratch := new([]float64); from < to; from++ {
				part.add(x.Row(from, scratch))
			}
		}
		parts[i] = part
	})
	if s.rows == x.Rows() {
		s.columns, parts = parts[0], parts[1:]
	}
	for i := range parts {
		parts[i].each(func(column int32, m *moments) { s.columns.at(column).merge(m) })
	}
	return err
}

// newMoments returns empty moments, with a table for at least so many columns.
func (s *survey) newMoments(columns int) columnMoments {
	c := columnMoments{near: hugepage.Make[moments](columns)}
	clear(c.near) // A fresh page that is read before it is written faults twice.
	for k, column := range s.pivots.Index {
		c.at(column).pivot = s.pivots.Values[k]
	}
	return c
}

// targetScale returns the size of a score that matters: the margin, or the spread of the targets.
func (s *survey) targetScale() float64 {
	if _, variance := s.targets.summary(s.rows); s.classes == 0 && variance > 0 {
		return math.Sqrt(variance)
	}
	return 1
}
