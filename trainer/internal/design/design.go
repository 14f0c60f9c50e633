// Package design holds the rows of a linear model in float64, with the sums over them that solvers
// which keep a weight vector need.
package design

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/exact"
	"gputrain/internal/parallel"
	"gputrain/internal/prefetch"
	"gputrain/matrix"
)

const (
	taskWork = 1 << 16 // multiply-adds that repay a thread
	maxParts = 16      // of a sum over rows
)

// Rows are the packed rows of a space. They are safe for concurrent use.
type Rows struct {
	Columns int
	// Cost is the mean number of stored values in a row.
	Cost float64
	Pool *parallel.Pool

	// SquaredLengths has one for each row.
	SquaredLengths []float64

	// Dense rows have values alone.
	dense    bool
	stored   matrix.CSR
	borrowed bool // the values are the caller's, and must not change
	rising   bool // each sparse row's columns are in order
}

// pack copies the rows, unless they are sparse already and leave few columns unused.
func pack(ctx context.Context, pool *parallel.Pool, space *backend.Space) (*Rows, error) {
	m := space.Rows
	r := &Rows{Columns: space.Columns, Pool: pool, SquaredLengths: make([]float64, m.Rows()), dense: space.Dense}
	if r.borrowed = !space.Dense && m.Sparse() != nil && m.Columns() <= space.Columns+space.Columns/8; r.borrowed {
		r.Columns, r.stored, r.rising = max(1, m.Columns()), *m.Sparse(), true
	} else {
		points, err := backend.PackAll[float64](ctx, pool, space)
		if err != nil {
			return nil, err
		}
		r.stored = matrix.CSR{Start: points.Start, Index: points.Index, Values: points.Values}
	}
	r.Cost = float64(len(r.stored.Values)) / float64(max(1, m.Rows()))
	r.measure()
	return r, nil
}

// measure sets SquaredLengths.
func (r *Rows) measure() {
	r.Pool.Do(len(r.SquaredLengths), r.grain(), func(from, to int) {
		for row := from; row < to; row++ {
			_, values := r.Row(int32(row))
			r.SquaredLengths[row] = floats.Dot(values, values)
		}
	})
}

// Row returns the stored values of a row, and their columns unless it has them all in order.
func (r *Rows) Row(row int32) (columns []int32, values []float64) {
	if r.dense {
		return nil, r.stored.Values[int(row)*r.Columns:][:r.Columns]
	}
	from, to := r.stored.Start[row], r.stored.Start[row+1]
	return r.stored.Index[from:to], r.stored.Values[from:to]
}

// Prefetch starts to bring a row into the cache.
func (r *Rows) Prefetch(row int32) {
	columns, values := r.Row(row)
	prefetch.Slice(columns)
	prefetch.Slice(values)
}

// Column returns the column of value k of a row.
func Column(columns []int32, k int) int {
	if columns == nil {
		return k
	}
	return int(columns[k])
}

// Dot returns the product of a row with the first Columns elements of v.
func (r *Rows) Dot(row int32, v []float64) float64 {
	columns, values := r.Row(row)
	if r.dense {
		return floats.Dot(values, v[:len(values)])
	}
	var even, odd float64
	values = values[:len(columns)]
	for k := 1; k < len(columns); k += 2 {
		even += values[k-1] * v[columns[k-1]]
		odd += values[k] * v[columns[k]]
	}
	if last := len(columns) - 1; last%2 == 0 {
		even += values[last] * v[columns[last]]
	}
	return even + odd
}

// AddTo adds a multiple of a row to the first Columns elements of v.
func (r *Rows) AddTo(v []float64, weight float64, row int32) {
	columns, values := r.Row(row)
	if r.dense {
		floats.AddScaled(v[:len(values)], weight, values)
		return
	}
	values = values[:len(columns)]
	for k, column := range columns {
		v[column] += weight * values[k]
	}
}

// Centre subtracts its mean from each column that every row stores, and returns what it subtracted.
func (r *Rows) Centre() []float64 {
	count, centre := len(r.SquaredLengths), make([]float64, r.Columns)
	full, found := r.fullColumns()
	if !found {
		return centre
	}
	if r.borrowed {
		r.stored.Values, r.borrowed = slices.Clone(r.stored.Values), false
	}
	for row := range int32(count) {
		r.AddTo(centre, 1/float64(count), row)
	}
	floats.Mul(centre, full)
	for row := range int32(count) {
		columns, values := r.Row(row)
		for k := range values {
			values[k] -= centre[Column(columns, k)]
		}
	}
	r.measure()
	return centre
}

// fullColumns returns 1 for each column that every row stores and 0 for the others, unless there is none.
func (r *Rows) fullColumns() (full []float64, found bool) {
	if r.dense {
		return slices.Repeat([]float64{1}, r.Columns), true
	}
	count, streaks := int32(len(r.SquaredLengths)), make([]int32, r.Columns)
	for row := range count {
		columns, _ := r.Row(row)
		found = false
		for _, column := range columns {
			if streaks[column] == row {
				streaks[column], found = row+1, true
			}
		}
		if !found {
			return nil, false
		}
	}
	full = make([]float64, r.Columns)
	for column, streak := range streaks {
		if streak == count {
			full[column] = 1
		}
	}
	return full, true
}

// Combine returns Σ weight(i)·rows[i], rounded once.
func (r *Rows) Combine(rows []int32, weight func(i int) float64) []float64 {
	sums := make([]exact.Sum, r.Columns)
	for i, row := range rows {
		if w := weight(i); w != 0 {
			columns, values := r.Row(row)
			for k, value := range values {
				sums[Column(columns, k)].Add(w, value)
			}
		}
	}
	combined := make([]float64, r.Columns)
	for j := range sums {
		combined[j] = sums[j].Value()
	}
	return combined
}

// Outputs returns the product of each of the rows with v.
func (r *Rows) Outputs(rows []int32, v []float64) []float64 {
	outputs := make([]float64, len(rows))
	if !slices.ContainsFunc(v[:r.Columns], func(w float64) bool { return w != 0 }) {
		return outputs
	}
	r.Pool.Do(len(rows), r.grain(), func(from, to int) {
		for i := from; i < to; i++ {
			outputs[i] = r.Dot(rows[i], v)
		}
	})
	return outputs
}

// Each shares count rows' worth of work among the threads.
func (r *Rows) Each(ctx context.Context, count int, work func(from, to int)) error {
	return r.Pool.For(ctx, count, r.grain(), work)
}

// grain returns how many rows repay a thread.
func (r *Rows) grain() int { return 1 + int(taskWork/(r.Cost+8)) }

// Adder sums over rows in parallel. It belongs to one goroutine.
type Adder struct {
	Rows  *Rows
	parts []float64
}

// Add has work add the share of each range of [0, count) to a vector like sum, and adds those to
// sum. The ranges do not depend on the threads, so neither does the result.
func (a *Adder) Add(ctx context.Context, count int, sum []float64, work func(from, to int, sum []float64)) error {
	parts := min(maxParts, int(float64(count)*(a.Rows.Cost+8))/max(taskWork, 16*len(sum)))
	if parts <= 1 {
		work(0, count, sum)
		return ctx.Err()
	}
	grain, stride := (count+parts-1)/parts, len(sum)+16 // Parts keep off each other's cache lines.
	a.parts = buffer.Resize(a.parts, parts*stride)
	clear(a.parts)
	err := a.Rows.Pool.For(ctx, count, grain, func(from, to int) {
		work(from, to, a.parts[from/grain*stride:][:len(sum)])
	})
	for part := range parts {
		floats.Add(sum, a.parts[part*stride:][:len(sum)])
	}
	return err
}
