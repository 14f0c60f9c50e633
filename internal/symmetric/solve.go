package symmetric

import (
	"gonum.org/v1/gonum/floats"

	"gputrain/internal/prefetch"
	"gputrain/internal/simd"
)

// Products with a vector take the rows in strips, which are counted from the last row. What lies to the right of a
// strip's own square is then whole vectors. Only the first strip may have fewer rows.
const stripRows = simd.CombinedRows

// strip holds the rows from top to bottom. It belongs to one goroutine.
type strip struct {
	*Matrix
	top, bottom int
	rest        [stripRows]*float64 // each row from the column bottom on; a short strip repeats its last
	values      [stripRows]float64  // by row
	partial     [stripRows * stripRows]float64
}

// endAt makes the strip the one above the given row.
func (s *strip) endAt(bottom int) {
	s.top, s.bottom = max(0, bottom-stripRows), bottom
	for k := 0; k < stripRows && bottom < s.Size; k++ {
		s.rest[k] = &s.Row(min(s.top+k, bottom-1))[bottom]
	}
}

// prefetchRow starts to bring the first values of a row into the cache, from the diagonal on. The processor cannot
// foresee where each row of a triangle starts, and a short one is over before it has caught up.
func (m *Matrix) prefetchRow(i int) {
	const mostValues = 256
	if i < m.Size {
		prefetch.Slice(m.Row(i)[i:min(m.Size, i+mostValues)])
	}
}

// firstBottom returns where the first strip ends.
func (m *Matrix) firstBottom() int { return (m.Size+stripRows-1)%stripRows + 1 }

// addRest adds Σᵢ factor·x[i]·row i to out, over the columns to the right of the square.
func (s *strip) addRest(out []float64, factor float64, x []float64) {
	if s.bottom == s.Size {
		return
	}
	clear(s.values[:])
	floats.ScaleTo(s.values[:s.bottom-s.top], factor, x[s.top:s.bottom])
	s.routines.Combine(&out[s.bottom:s.Size][0], &s.rest, &s.values, s.Size-s.bottom)
}

// restProducts returns each row's product with x, over those columns.
func (s *strip) restProducts(x []float64) []float64 {
	clear(s.values[:])
	if s.bottom < s.Size {
		s.routines.Dots(&s.partial[0], &s.rest, &x[s.bottom:s.Size][0], s.Size-s.bottom)
		s.routines.Total(&s.values[0], &s.partial[0], stripRows)
	}
	return s.values[:s.bottom-s.top]
}

// AddProduct adds factor times the product of the matrix and x to out.
func (m *Matrix) AddProduct(out []float64, factor float64, x []float64) {
	s := &strip{Matrix: m}
	for bottom := m.firstBottom(); bottom <= m.Size; bottom += stripRows {
		s.endAt(bottom)
		floats.AddScaled(out[s.top:bottom], factor, s.restProducts(x))
		s.addRest(out, factor, x)
		for i := s.top; i < bottom; i++ {
			row := m.Row(i)
			out[i] += factor * row[i] * x[i]
			for j := i + 1; j < bottom; j++ {
				out[i] += factor * row[j] * x[j]
				out[j] += factor * row[j] * x[i]
			}
		}
	}
}

// Solve replaces x with (UᵀU)⁻¹x, on a factored matrix.
func (m *Matrix) Solve(x []float64) {
	s := &strip{Matrix: m}
	s.solveTransposed(x)
	s.solveFactor(x)
}

// SolveTransposed replaces x with U⁻ᵀx.
func (m *Matrix) SolveTransposed(x []float64) { (&strip{Matrix: m}).solveTransposed(x) }

// SolveFactor replaces x with U⁻¹x.
func (m *Matrix) SolveFactor(x []float64) { (&strip{Matrix: m}).solveFactor(x) }

func (s *strip) solveTransposed(x []float64) {
	m := s.Matrix
	for bottom := m.firstBottom(); bottom <= m.Size; bottom += stripRows {
		s.endAt(bottom)
		for i := s.top; i < bottom; i++ {
			m.prefetchRow(i + stripRows)
			row, rest := m.Row(i), x[i]
			for k := s.top; k < i; k++ {
				rest -= m.Values[k*m.Size+i] * x[k]
			}
			x[i] = rest / row[i]
		}
		s.addRest(x, -1, x)
	}
}

func (s *strip) solveFactor(x []float64) {
	m := s.Matrix
	for bottom := m.Size; bottom > 0; bottom -= stripRows {
		s.endAt(bottom)
		floats.Sub(x[s.top:bottom], s.restProducts(x))
		for i := bottom - 1; i >= s.top; i-- {
			row, rest := m.Row(i), x[i]
			for j := bottom - 1; j > i; j-- { // The latest value comes last, so that the other terms need not wait for it.
				rest -= row[j] * x[j]
			}
			x[i] = rest / row[i]
		}
	}
}
