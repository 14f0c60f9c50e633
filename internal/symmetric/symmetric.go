// Package symmetric builds, factors and solves positive definite systems in float64.
//
// Both the building and the Cholesky factorisation are sums of outer products, which run on the CPU
// backend's vector routines. gonum's own are several times slower, and cannot be cancelled.
package symmetric

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// Batch is the number of rows that AddOuter works on at once. Fewer run slower.
const Batch = 384

const (
	tileRows   = 16 * simd.RowGroup
	leafRows   = 2 * simd.RowGroup // are factored one by one
	taskWork   = 1 << 20           // multiply-adds that repay a thread
	taskValues = 1 << 15           // and values to move that do
)

// ErrIndefinite says that a matrix is not positive definite, to within rounding.
var ErrIndefinite = errors.New("the matrix is not positive definite")

// Matrix is a symmetric matrix, or its Cholesky factor U. Only the upper triangle has a meaning.
type Matrix struct {
	Size int
	// Values holds Size rows of Size.
	Values []float64

	pool       *parallel.Pool
	routines   *simd.Routines[float64]
	transposed []float64
	rowStarts  []*float64
	zeros      []float64
	sequence   []int32
	workspaces sync.Pool
}

// New returns a matrix of zeros.
func New(pool *parallel.Pool, size int) *Matrix {
	return Over(pool, size, hugepage.Make[float64](size*size))
}

// Over returns the matrix that has the given values as its own.
func Over(pool *parallel.Pool, size int, values []float64) *Matrix {
	routines := simd.For[float64](simd.Best())
	return &Matrix{
		Size: size, Values: values, pool: pool, routines: routines,
		zeros: simd.Aligned[float64](nil, max(size, routines.PanelSize())), sequence: buffer.Sequence(size),
	}
}

// Row returns the whole of row i.
func (m *Matrix) Row(i int) []float64 { return m.Values[i*m.Size:][:m.Size] }

// AddOuter adds Σₖ weights[k]·rₖrₖᵀ, for rows rₖ of length Size that lie end to end.
func (m *Matrix) AddOuter(ctx context.Context, rows, weights []float64) error {
	return m.addOuterTo(ctx, 0, m.Size, rows, weights)
}

// addOuterTo is AddOuter on the matrix's rows from first to end.
func (m *Matrix) addOuterTo(ctx context.Context, first, end int, rows, weights []float64) error {
	for from := 0; from < len(weights); from += Batch {
		if err := m.addBatch(ctx, first, end, rows[from*m.Size:], weights[from:min(from+Batch, len(weights))]); err != nil {
			return err
		}
	}
	return nil
}

// addBatch is addOuterTo for up to Batch outer products.
func (m *Matrix) addBatch(ctx context.Context, first, end int, rows, weights []float64) error {
	depth, panelSize, width := len(weights), m.routines.PanelSize(), m.routines.Width
	m.transpose(first, end, rows, depth)
	panels := (m.Size - first + panelSize - 1) / panelSize
	return m.pool.For(ctx, panels, 1+taskWork/(panelSize*depth*(end-first)), func(from, to int) {
		space := m.borrow()
		defer m.workspaces.Put(space)
		panel, tile := (*space)[:depth*panelSize], (*space)[depth*panelSize:]
		for p := from; p < to; p++ {
			left := first + (panels-1-p)*panelSize // The tallest go first, to even out the threads.
			right := min(left+panelSize, m.Size)
			for k, weight := range weights {
				floats.ScaleTo(panel[k*panelSize:][:right-left], weight, rows[k*m.Size+left:k*m.Size+right])
			}
			for top, bottom := first, min(right, end); top < bottom; top += tileRows {
				count := min(tileRows, bottom-top)
				m.routines.Dense(&tile[0], &panel[0], &m.zeros[0], (right-left+width-1)/width,
					&m.transposed[0], &m.zeros[0], &m.sequence[top-first], count, depth)
				for i := range count {
					m.add(m.Row(top + i)[left:right], tile[i*panelSize:])
				}
			}
		}
	})
}

// transpose fills m.transposed with the columns from first to end of so many rows.
func (m *Matrix) transpose(first, end int, rows []float64, depth int) {
	width := m.routines.Width
	m.transposed, m.rowStarts = buffer.Resize(m.transposed, (end-first)*depth), buffer.Resize(m.rowStarts, depth)
	for k := range m.rowStarts {
		m.rowStarts[k] = &rows[k*m.Size]
	}
	m.pool.Do(end-first, buffer.RoundUp(taskValues/depth, width), func(from, to int) {
		columnStarts := make([]*float64, width)
		for left := first + from; left < first+to; left += width {
			right, columns, k := min(left+width, end), m.transposed[(left-first)*depth:], 0
			for j := range right - left {
				columnStarts[j] = &columns[j*depth]
			}
			for ; right-left == width && k+width <= depth; k += width {
				m.routines.Transpose(&columnStarts[0], &m.rowStarts[k], k, left)
			}
			for ; k < depth; k++ {
				for j, value := range rows[k*m.Size+left : k*m.Size+right] {
					columns[j*depth+k] = value
				}
			}
		}
	})
}

// borrow returns room for a panel and a tile.
func (m *Matrix) borrow() *[]float64 {
	if space, found := m.workspaces.Get().(*[]float64); found {
		return space
	}
	return new(simd.Aligned[float64](nil, (Batch+min(tileRows, m.Size))*m.routines.PanelSize()))
}

// add adds the first of some values to a part of a row.
func (m *Matrix) add(row, values []float64) {
	if len(row) == m.routines.PanelSize() {
		m.routines.Widen(&row[0], &values[0], len(row))
	} else {
		floats.Add(row, values[:len(row)])
	}
}

// Factor replaces the matrix with the U for which it is UᵀU. After an error it holds neither.
func (m *Matrix) Factor(ctx context.Context) error {
	return m.factor(ctx, 0, m.Size)
}

// Eliminate replaces so many first rows with those of U, and the rest of the matrix with their Schur complement.
func (m *Matrix) Eliminate(ctx context.Context, rows int) error {
	if err := m.factor(ctx, 0, rows); err != nil {
		return err
	}
	return m.addOuterTo(ctx, rows, m.Size, m.Values, slices.Repeat([]float64{-1}, rows))
}

// factor finishes the rows from top to bottom, from which the earlier rows' outer products have been taken.
// It halves them, so that nearly all of the work is in outer products.
func (m *Matrix) factor(ctx context.Context, top, bottom int) error {
	if bottom-top <= leafRows {
		return m.factorByRows(top, bottom)
	}
	middle := top + buffer.RoundUp((bottom-top)/2, leafRows)
	if err := m.factor(ctx, top, middle); err != nil {
		return err
	}
	minusOnes := slices.Repeat([]float64{-1}, middle-top)
	if err := m.addOuterTo(ctx, middle, bottom, m.Values[top*m.Size:], minusOnes); err != nil {
		return err
	}
	return m.factor(ctx, middle, bottom)
}

func (m *Matrix) factorByRows(top, bottom int) error {
	for i := top; i < bottom; i++ {
		row := m.Row(i)[i:]
		for k := top; k < i; k++ {
			above := m.Row(k)[i:]
			floats.AddScaled(row, -above[0], above)
		}
		if !(row[0] > 0) || math.IsInf(row[0], 0) {
			return ErrIndefinite
		}
		floats.Scale(1/math.Sqrt(row[0]), row)
	}
	return nil
}
