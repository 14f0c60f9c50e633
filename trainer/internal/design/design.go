// Package design holds the rows of a linear model in float64, with the sums over them that solvers
// which keep a weight vector need.
package design

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/exact"
	"gputrain/internal/parallel"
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

	dense  bool
	points *backend.Points[float64]
}

func pack(ctx context.Context, pool *parallel.Pool, space *backend.Space) (*Rows, error) {
	points, err := backend.PackAll[float64](ctx, pool, space)
	if err != nil {
		return nil, err
	}
	return &Rows{Columns: space.Columns, Cost: space.EntryCost(), Pool: pool, dense: space.Dense, points: points}, nil
}

// Row returns the stored values of a row, and their columns unless it has them all in order.
func (r *Rows) Row(row int32) (columns []int32, values []float64) {
	if r.dense {
		return nil, r.points.Values[int(row)*r.Columns:][:r.Columns]
	}
	from, to := r.points.Start[row], r.points.Start[row+1]
	return r.points.Index[from:to], r.points.Values[from:to]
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
	sum := 0.0
	for k, column := range columns {
		sum += values[k] * v[column]
	}
	return sum
}

// AddTo adds a multiple of a row to the first Columns elements of v.
func (r *Rows) AddTo(v []float64, weight float64, row int32) {
	columns, values := r.Row(row)
	if r.dense {
		floats.AddScaled(v[:len(values)], weight, values)
		return
	}
	for k, column := range columns {
		v[column] += weight * values[k]
	}
}

// Centre subtracts its mean from each column that every row stores, and returns what it subtracted.
func (r *Rows) Centre() []float64 {
	count := r.points.Count
	centre, stored := make([]float64, r.Columns), make([]int32, r.Columns)
	for row := range int32(count) {
		columns, _ := r.Row(row)
		r.AddTo(centre, 1/float64(count), row)
		for _, column := range columns {
			stored[column]++
		}
	}
	for column, rows := range stored {
		if !r.dense && int(rows) < count {
			centre[column] = 0
		}
	}
	for row := range int32(count) {
		columns, values := r.Row(row)
		for k := range values {
			values[k] -= centre[Column(columns, k)]
		}
	}
	return centre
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
