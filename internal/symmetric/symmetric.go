// Package symmetric builds, factors and solves positive definite systems in float64.
//
// Both the building and the Cholesky factorisation are sums of outer products, which run on the CPU
// backend's vector routines. gonum's own are several times slower, and cannot be cancelled.
package symmetric

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// Batch is the most rows that AddOuter takes at once.
const Batch = 96

const (
	tileRows = 16 * simd.RowGroup
	taskWork = 1 << 20 // multiply-adds that repay a thread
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
	zeros      []float64
	sequence   []int32
}

// New returns a matrix of zeros.
func New(pool *parallel.Pool, size int) *Matrix {
	routines := simd.For[float64](simd.Best())
	return &Matrix{
		Size: size, Values: hugepage.Make[float64](size * size), pool: pool, routines: routines,
		zeros: simd.Aligned[float64](nil, max(size, routines.PanelSize())), sequence: buffer.Sequence(size),
	}
}

// Row returns the whole of row i.
func (m *Matrix) Row(i int) []float64 { return m.Values[i*m.Size:][:m.Size] }

// AddOuter adds Σₖ weights[k]·rₖrₖᵀ, for up to Batch rows rₖ of length Size that lie end to end.
func (m *Matrix) AddOuter(ctx context.Context, rows, weights []float64) error {
	return m.addOuterFrom(ctx, 0, rows, weights)
}

// addOuterFrom is AddOuter on the rows and columns from first on.
func (m *Matrix) addOuterFrom(ctx context.Context, first int, rows, weights []float64) error {
	depth, panelSize, width := len(weights), m.routines.PanelSize(), m.routines.Width
	if depth == 0 {
		return nil
	}
	m.transposed = buffer.Resize(m.transposed, m.Size*depth)
	for j := first; j < m.Size; j++ {
		column := m.transposed[j*depth:][:depth]
		for k, weight := range weights {
			column[k] = weight * rows[k*m.Size+j]
		}
	}
	panels := (m.Size - first + panelSize - 1) / panelSize
	return m.pool.For(ctx, panels, 1+taskWork/(panelSize*depth*m.Size), func(from, to int) {
		buffer := simd.Aligned[float64](nil, (depth+min(tileRows, m.Size))*panelSize)
		panel, tile := buffer[:depth*panelSize], buffer[depth*panelSize:]
		for p := from; p < to; p++ {
			left := first + (panels-1-p)*panelSize // The tallest go first, to even out the threads.
			right := min(left+panelSize, m.Size)
			for k := range depth {
				copy(panel[k*panelSize:], rows[k*m.Size+left:k*m.Size+right])
			}
			for top := first; top < right; top += tileRows {
				count := min(tileRows, right-top)
				m.routines.Dense(&tile[0], &panel[0], &m.zeros[0], (right-left+width-1)/width,
					&m.transposed[0], &m.zeros[0], &m.sequence[top], count, depth)
				for i := range count {
					floats.Add(m.Row(top + i)[left:right], tile[i*panelSize:][:right-left])
				}
			}
		}
	})
}

// Factor replaces the matrix with the U for which it is UᵀU. After an error it holds neither.
func (m *Matrix) Factor(ctx context.Context) error {
	var minusOnes [Batch / 2]float64
	floats.AddConst(-1, minusOnes[:])
	for top := 0; top < m.Size; top += len(minusOnes) {
		bottom := min(top+len(minusOnes), m.Size)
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
		if err := m.addOuterFrom(ctx, bottom, m.Values[top*m.Size:], minusOnes[:bottom-top]); err != nil {
			return err
		}
	}
	return nil
}

// Solve replaces x with (UᵀU)⁻¹x, on a factored matrix.
func (m *Matrix) Solve(x []float64) {
	m.SolveTransposed(x)
	m.SolveFactor(x)
}

// SolveTransposed replaces x with U⁻ᵀx.
func (m *Matrix) SolveTransposed(x []float64) {
	for i := range m.Size {
		row := m.Row(i)
		x[i] /= row[i]
		floats.AddScaled(x[i+1:], -x[i], row[i+1:])
	}
}

// SolveFactor replaces x with U⁻¹x.
func (m *Matrix) SolveFactor(x []float64) {
	for i := m.Size - 1; i >= 0; i-- {
		row := m.Row(i)
		x[i] = (x[i] - floats.Dot(row[i+1:], x[i+1:])) / row[i]
	}
}
