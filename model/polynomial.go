package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/matrix"
)

// MaxTerms is the largest number of terms in a Polynomial.
const MaxTerms = 1000

// Polynomial is the φ of a polynomial model: every term up to a degree, over some columns.
//
// Powers of x lose their digits to cancellation, so a term is a product of Chebyshev polynomials of
// (x − Centre)/Reach, which runs from −1 to 1 over the training rows. The terms come in the order of
// Exponents.
type Polynomial struct {
	Degree  int       `json:"degree"`
	Columns []int32   `json:"columns"` // rising
	Centre  []float64 `json:"centre"`
	Reach   []float64 `json:"reach"`
}

// Terms returns the number of terms, the constant included, or MaxTerms + 1 if there are more.
func (p *Polynomial) Terms() int {
	terms := 1
	for i := 1; i <= len(p.Columns) && terms <= MaxTerms; i++ {
		terms = terms * (min(p.Degree, MaxTerms) + i) / i
	}
	return min(terms, MaxTerms+1)
}

// Exponents returns each term's degree in each column: by rising total degree, and within that by
// falling degree in the first column, then in the second, and so on.
func (p *Polynomial) Exponents() [][]int {
	var all [][]int
	term := make([]int, len(p.Columns))
	var spread func(column, left int)
	spread = func(column, left int) {
		if left == 0 {
			all = append(all, slices.Clone(term))
			return
		}
		for degree := left; column < len(term) && degree >= 0; degree-- {
			term[column] = degree
			spread(column+1, left-degree)
		}
	}
	for total := 0; total <= p.Degree && total < MaxTerms; total++ {
		spread(0, total)
	}
	return all
}

func (p *Polynomial) validate(m *Model) error {
	n := len(p.Columns)
	if p.Degree < 1 || p.Degree >= MaxTerms || len(p.Centre) != n || len(p.Reach) != n || !finite(p.Centre) || !finite(p.Reach) ||
		!slices.IsSorted(p.Columns) || slices.Contains(p.Reach, 0) || p.Terms() > MaxTerms || p.Terms() != m.Weights.Columns() || m.Vectors != nil {
		return errors.New("the polynomial's terms do not match its weights")
	}
	return nil
}

// Expander computes the terms of rows. It belongs to one goroutine.
type Expander struct {
	polynomial *Polynomial
	// Term t is term rest[t] times factors[last[t]].
	rest, last []int
	factors    []float64 // by column, then degree
}

// NewExpander returns an Expander of the polynomial.
func (p *Polynomial) NewExpander() *Expander {
	e := &Expander{polynomial: p, factors: make([]float64, len(p.Columns)*(p.Degree+1))}
	places := map[string]int{}
	for t, term := range p.Exponents() {
		places[fmt.Sprint(term)] = t
		last := 0
		if column := slices.IndexFunc(term, func(degree int) bool { return degree > 0 }); column >= 0 {
			last, term[column] = column*(p.Degree+1)+term[column], 0
		}
		e.rest, e.last = append(e.rest, places[fmt.Sprint(term)]), append(e.last, last)
	}
	return e
}

// Clone returns an Expander for another goroutine.
func (e *Expander) Clone() *Expander {
	return &Expander{e.polynomial, e.rest, e.last, make([]float64, len(e.factors))}
}

// Expand fills terms, which has the polynomial's number of them, for a row with rising columns.
func (e *Expander) Expand(columns []int32, values, terms []float64) {
	p := e.polynomial
	next := 0 // of the row's columns
	for i, column := range p.Columns {
		for next < len(columns) && columns[next] < column {
			next++
		}
		x := 0.0
		if next < len(columns) && columns[next] == column {
			x = values[next]
		}
		chebyshev := e.factors[i*(p.Degree+1):][:p.Degree+1]
		chebyshev[0], chebyshev[1] = 1, (x-p.Centre[i])/p.Reach[i]
		for degree := 2; degree <= p.Degree; degree++ {
			chebyshev[degree] = 2*chebyshev[1]*chebyshev[degree-1] - chebyshev[degree-2]
		}
	}
	terms[0] = 1
	rest, last, factors := e.rest[:len(terms)], e.last[:len(terms)], e.factors
	for t := 1; t < len(terms); t++ {
		terms[t] = terms[rest[t]] * factors[last[t]]
	}
}

// polynomialScorer is a linearScorer of the terms.
type polynomialScorer struct {
	*linearScorer
	expander *Expander
}

func (s polynomialScorer) exact(ctx context.Context, queries *matrix.Matrix, out []float64) error {
	every := buffer.Sequence(len(s.expander.rest))
	return s.pool.For(ctx, queries.Rows(), rowsPerTask, func(from, to int) {
		expander, terms := s.expander.Clone(), make([]float64, len(every))
		var scratch []float64
		for row := from; row < to; row++ {
			columns, values := queries.Row(row, &scratch)
			expander.Expand(columns, values, terms)
			s.row(every, terms, out[row*s.outputs:][:s.outputs])
		}
	})
}

func (s polynomialScorer) estimate(ctx context.Context, queries *matrix.Matrix, out []float64, _ errorBound) ([]float64, error) {
	return nil, s.exact(ctx, queries, out)
}
