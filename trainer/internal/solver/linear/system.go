package linear

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/qp"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/design"
)

const (
	maxFactored   = 4096 // unknowns
	maxIterations = 2000 // of conjugate gradients
	leastGain     = 0.1  // of an iteration, over the mean of those so far
	diagonalShare = 0.01
)

// system solves H·direction = −gradient, with H = diag(1 for w, 0 for b) + Σ σ·aaᵀ over the free
// variables, and a = (x, the unit vector of the group's bias).
//
// It uses conjugate gradients until one solve has cost as much as a factorisation, and then factors.
type system struct {
	rows  *design.Rows
	adder design.Adder
	size  int
	steps int64

	free         []design.Term // weighted by their ranges
	ids          []int32       // of the free variables
	hasFree      [qp.MaxGroups]bool
	typicalRange float64

	direct                                      *direct
	residual, scaled, search, product, diagonal []float64
}

func newSystem(rows *design.Rows, size, variables int, typicalRange float64) *system {
	return &system{
		rows: rows, adder: design.Adder{Rows: rows}, size: size, typicalRange: typicalRange,
		free: make([]design.Term, 0, variables), ids: make([]int32, 0, variables),
	}
}

func (x *variable) isFree() bool { return x.beta > x.lower && x.beta < x.upper }

// list sets the free variables for the next solve.
func (s *system) list(variables []variable) {
	s.free, s.ids, s.hasFree = s.free[:0], s.ids[:0], [qp.MaxGroups]bool{}
	for i := range variables {
		if x := &variables[i]; x.isFree() {
			s.free, s.ids = append(s.free, design.Term{Row: x.row, Bias: x.group, Weight: x.upper - x.lower}), append(s.ids, x.id)
			s.hasFree[x.group] = true
		}
	}
}

// sameFree reports whether the free variables are still those of the last solve.
func (s *system) sameFree(n *newton) bool {
	k := 0
	for i := range n.variables {
		if x := &n.variables[i]; x.isFree() {
			if k == len(s.ids) || s.ids[k] != x.id {
				return false
			}
			k++
		}
	}
	return k == len(s.ids)
}

// solve reports whether the direction is exact, but for rounding.
func (s *system) solve(ctx context.Context, n *newton, direction []float64) (exact bool, err error) {
	s.steps++
	if s.direct == nil {
		iterations := maxIterations
		if free := float64(len(s.free)); s.size <= maxFactored {
			direct := design.FactorCost(s.size) + free*s.rows.OuterCost()/2
			iterations = min(iterations, int(direct/(free*(2*s.rows.Cost+8)+8*float64(s.size))))
		}
		converged, err := s.iterate(ctx, n, direction, iterations)
		if converged || err != nil || s.size > maxFactored {
			return false, err
		}
		s.direct = &direct{sum: symmetric.New(s.rows.Pool, s.size), factor: symmetric.New(s.rows.Pool, s.size)}
	}
	floats.ScaleTo(direction, -1, n.gradient)
	return s.direct.solve(ctx, s, n.sharpness, direction)
}

// own returns the part of H's diagonal that does not come from the free variables. A group
// with none would leave H singular, so its bias gets the curvature of a typical one.
func (s *system) own(j int, sharpness float64) float64 {
	switch {
	case j < s.rows.Columns:
		return 1
	case s.hasFree[j-s.rows.Columns]:
		return 0
	}
	return sharpness * s.typicalRange
}

// iterate runs preconditioned conjugate gradients, until an iteration gains little beside the mean.
func (s *system) iterate(ctx context.Context, n *newton, direction []float64, iterations int) (converged bool, err error) {
	if iterations < 4 {
		return false, nil
	}
	if s.residual == nil {
		for _, vector := range []*[]float64{&s.residual, &s.scaled, &s.search, &s.product, &s.diagonal} {
			*vector = make([]float64, s.size)
		}
	}
	if err := s.precondition(ctx, n.sharpness); err != nil {
		return false, err
	}
	clear(direction)
	clear(s.search)
	floats.ScaleTo(s.residual, -1, n.gradient)
	previous, gained := 1.0, 0.0
	for i := 1; i <= iterations; i++ {
		size := floats.Dot(floats.MulTo(s.scaled, s.residual, s.diagonal), s.residual)
		floats.AddScaledTo(s.search, s.scaled, size/previous, s.search)
		if err := s.multiply(ctx, n.sharpness); err != nil {
			return false, err
		}
		length := size / floats.Dot(s.search, s.product)
		if !(length > 0) || math.IsInf(length, 0) {
			return true, nil
		}
		floats.AddScaled(direction, length, s.search)
		floats.AddScaled(s.residual, -length, s.product)
		previous, gained = size, gained+length*size
		if float64(i)*length*size <= leastGain*gained {
			return true, nil
		}
	}
	return false, nil
}

// precondition inverts a diagonal that is mostly I. H's own would spread the eigenvalues that are 1,
// which on wide data are most of them.
func (s *system) precondition(ctx context.Context, sharpness float64) error {
	clear(s.diagonal)
	err := s.adder.Add(ctx, len(s.free), s.diagonal, func(from, to int, diagonal []float64) {
		for _, term := range s.free[from:to] {
			columns, values := s.rows.Row(term.Row)
			for k, value := range values {
				diagonal[design.Column(columns, k)] += term.Weight * value * value
			}
			diagonal[s.rows.Columns+int(term.Bias)] += term.Weight
		}
	})
	for j, sum := range s.diagonal {
		s.diagonal[j] = 1 / (s.own(j, sharpness) + diagonalShare*sharpness*sum)
	}
	return err
}

// multiply sets product to H·search.
func (s *system) multiply(ctx context.Context, sharpness float64) error {
	columns := s.rows.Columns
	copy(s.product, s.search)
	for j := columns; j < s.size; j++ {
		s.product[j] *= s.own(j, sharpness)
	}
	return s.adder.Add(ctx, len(s.free), s.product, func(from, to int, product []float64) {
		for _, term := range s.free[from:to] {
			bias := columns + int(term.Bias)
			weight := sharpness * term.Weight * (s.rows.Dot(term.Row, s.search) + s.search[bias])
			s.rows.AddTo(product, weight, term.Row)
			product[bias] += weight
		}
	})
}

// direct keeps Σ range·aaᵀ over the free variables, of which few change from step to step.
type direct struct {
	sum, factor *symmetric.Matrix
	terms       []design.Term
	ids         []int32
	changes     []design.Term
	removed     int // since the sum was last built afresh
}

// update brings the sum to the system's free variables. A term that is taken out leaves its rounding
// error behind, so the sum is built afresh before there are many more of those than live ones.
func (d *direct) update(ctx context.Context, s *system) error {
	d.changes = slices.Grow(d.changes[:0], len(s.free))
	for old, now := 0, 0; (old < len(d.ids) || now < len(s.ids)) && len(d.changes) < len(s.free); {
		switch {
		case now == len(s.ids) || old < len(d.ids) && d.ids[old] < s.ids[now]:
			d.terms[old].Weight *= -1
			d.changes, old, d.removed = append(d.changes, d.terms[old]), old+1, d.removed+1
		case old == len(d.ids) || s.ids[now] < d.ids[old]:
			d.changes, now = append(d.changes, s.free[now]), now+1
		default:
			old, now = old+1, now+1
		}
	}
	d.terms, d.ids = append(d.terms[:0], s.free...), append(d.ids[:0], s.ids...)
	if len(d.changes) < len(s.free) && d.removed < 2*len(s.free) {
		return s.rows.AddOuter(ctx, d.sum, d.changes)
	}
	clear(d.sum.Values)
	d.removed = 0
	return s.rows.AddOuter(ctx, d.sum, s.free)
}

// solve replaces x with H⁻¹x. Where rounding has left H indefinite, it inflates the diagonal.
func (d *direct) solve(ctx context.Context, s *system, sharpness float64, x []float64) (exact bool, err error) {
	if err := d.update(ctx, s); err != nil {
		return false, err
	}
	for inflation := 0.0; inflation < 1; inflation = max(1e-14, 100*inflation) {
		for j := range s.size {
			row := d.factor.Row(j)
			floats.ScaleTo(row[j:], sharpness, d.sum.Row(j)[j:])
			row[j] = math.Abs(row[j])*(1+inflation) + s.own(j, sharpness)
		}
		if err := d.factor.Factor(ctx); err == nil {
			d.factor.Solve(x)
			return inflation == 0, nil
		} else if !errors.Is(err, symmetric.ErrIndefinite) {
			return false, err
		}
	}
	return false, ErrPrecision
}
