package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/exact"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// freeTableSize is the number of values that a table may have however small the model is.
const freeTableSize = 1 << 22

// linearScorer computes scores that are linear in the row from w, without any kernel values.
type linearScorer struct {
	pool    *parallel.Pool
	outputs int
	width   int
	used    []int32   // the columns that have weights, or nil for all below width
	table   []float64 // by column, then by output
}

// newLinearScorer multiplies out w = weights·vectors. It returns nil if that would take memory out of
// proportion to the model, as with thousands of class pairs over a wide vocabulary.
func newLinearScorer(ctx context.Context, pool *parallel.Pool, vectors, weights *matrix.Matrix) (*linearScorer, error) {
	s := &linearScorer{pool: pool, outputs: weights.Rows(), width: vectors.Columns()}
	if sparse := vectors.Sparse(); sparse != nil && s.width > vectors.Stored() {
		s.used = slices.Compact(slices.Sorted(slices.Values(sparse.Index)))
		s.width = len(s.used)
	}
	if s.width*s.outputs > freeTableSize+4*(vectors.Stored()+weights.Stored()) {
		return nil, nil
	}
	s.table = hugepage.Make[float64](s.width * s.outputs)
	return s, pool.For(ctx, s.outputs, 1, func(output, _ int) {
		var weightScratch, vectorScratch []float64
		w := make([]exact.Sum, s.width)
		add := func(member int32, coefficient float64) {
			columns, values := vectors.Row(int(member), &vectorScratch)
			for k, column := range columns {
				w[s.place(column)].Add(coefficient, values[k])
			}
		}
		members, coefficients := weights.Row(output, &weightScratch)
		for i, member := range members {
			add(member, coefficients[i])
		}
		// Coefficients that should sum to 0 miss it by rounding, which a feature's offset would magnify.
		if total := exact.Total(coefficients); math.Abs(total) < 1e-12*floats.Norm(coefficients, 1) {
			add(members[0], -total)
		}
		for place := range w {
			s.table[place*s.outputs+output] = w[place].Value()
		}
	})
}

// place returns a column's row of the table, or a number that is not below width.
func (s *linearScorer) place(column int32) int {
	if s.used == nil {
		return int(column)
	}
	if place, found := slices.BinarySearch(s.used, column); found {
		return place
	}
	return s.width
}

// column is the inverse of place.
func (s *linearScorer) column(place int) int32 {
	if s.used == nil {
		return int32(place)
	}
	return s.used[place]
}

// row sets out to the scores of one row, without the bias.
func (s *linearScorer) row(columns []int32, values, out []float64) {
	clear(out)
	for k, value := range values[:len(columns)] {
		if place := s.place(columns[k]); value != 0 && place < s.width {
			for output, weight := range s.table[place*len(out):][:len(out)] {
				out[output] += weight * value
			}
		}
	}
}

func (s *linearScorer) exact(ctx context.Context, queries *matrix.Matrix, out []float64) error {
	return s.pool.For(ctx, queries.Rows(), rowsPerTask, func(from, to int) {
		var scratch []float64
		for row := from; row < to; row++ {
			columns, values := queries.Row(row, &scratch)
			s.row(columns, values, out[row*s.outputs:][:s.outputs])
		}
	})
}

func (s *linearScorer) estimate(ctx context.Context, queries *matrix.Matrix, out []float64, _ errorBound) ([]float64, error) {
	return nil, s.exact(ctx, queries, out)
}

func (s *linearScorer) close() error { return nil }
