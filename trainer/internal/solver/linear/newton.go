package linear

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/trainer/internal/design"
)

const (
	maxSteps = 60 // of Newton's method in one cycle
	// A search along a line ends when the slope is down to this share of what it was.
	slopeShare     = 0.01
	maxEvaluations = 60
	distanceSample = 1024
)

// variable is one β with what a pass over the variables needs.
type variable struct {
	residual     float64 // r
	move         float64 // the fall of r in a whole step along the direction
	beta, centre float64
	lower, upper float64
	id           int32 // rising; the variables of a row are neighbours
	row, group   int32
}

// at returns β after a step of length t. σ is the sharpness times the variable's range, so that all
// variables cross their boxes over the same width of residuals.
func (x *variable) at(t, sharpness float64) (beta float64, free bool) {
	beta = x.centre + sharpness*(x.upper-x.lower)*(x.residual-t*x.move)
	if beta <= x.lower {
		return x.lower, false
	} else if beta >= x.upper {
		return x.upper, false
	}
	return beta, true
}

// distance is how far the variable's residual is from making it free, in widths of its box.
func (x *variable) distance(sharpness float64) float64 {
	place := (x.centre-x.lower)/(x.upper-x.lower) + sharpness*x.residual
	return math.Abs(place-0.5) - 0.5
}

// newton minimises a cycle's function of (w, b). Variables that it lacks are held where they are.
type newton struct {
	rows      *design.Rows
	variables []variable
	sharpness float64
	point     []float64 // w, and then the biases
	gradient  []float64
	system    *system

	near *newton // storage for the variables that are free or nearly so
}

// minimise stops when the function is within accuracy·Σ(β − centre)²/σ of its minimum, which makes
// the error in β small beside the cycle's own move, or beside one that is well within the tolerance.
//
// Most variables are far from free, and a step is taken on the others alone for as long as that
// gains anything. The sum of those steps is then a direction for all.
func (n *newton) minimise(ctx context.Context, accuracy, tolerance float64) error {
	least := n.sharpness * n.system.typicalRange * tolerance * tolerance / 100
	direction := make([]float64, len(n.point))
	if err := n.advance(ctx, direction, 0); err != nil {
		return err
	}
	for last, widen := n.system.steps+maxSteps, 1; n.system.steps < last; widen *= 2 {
		near := n.narrow(widen)
		if near == nil {
			return n.descend(ctx, accuracy, least, last)
		}
		if err := near.descend(ctx, accuracy, least+n.proximity()-near.proximity(), last); err != nil {
			return err
		}
		floats.SubTo(direction, near.point, n.point)
		if _, err := n.step(ctx, direction); err != nil {
			return err
		}
		if done, err := n.solveStep(ctx, direction, accuracy, least); done || err != nil {
			return err
		}
	}
	return nil
}

// descend takes Newton steps. held is added to the proximity, for the variables that it lacks.
func (n *newton) descend(ctx context.Context, accuracy, held float64, last int64) error {
	direction := make([]float64, len(n.point))
	for n.system.steps < last {
		if done, err := n.solveStep(ctx, direction, accuracy, held); done || err != nil {
			return err
		}
	}
	return nil
}

// solveStep takes one Newton step, and reports whether that was the last one needed.
func (n *newton) solveStep(ctx context.Context, direction []float64, accuracy, held float64) (done bool, err error) {
	if err := n.freeBiases(ctx, direction); err != nil {
		return false, err
	}
	exact, err := n.system.solve(ctx, n, direction)
	if err != nil {
		return false, err
	}
	decrement := -floats.Dot(n.gradient, direction)
	t, err := n.step(ctx, direction)
	if t == 0 || exact && math.Abs(t-1) < 1e-9 && n.system.sameFree(n) {
		return true, err
	}
	return decrement*max(1, t) <= accuracy*(held+n.proximity()), err
}

// freeBiases lists the free variables for the system. Where a group has none, the function is linear
// in its bias, so that is first moved alone until one comes free.
func (n *newton) freeBiases(ctx context.Context, direction []float64) error {
	n.system.list(n.variables)
	for j := n.rows.Columns; j < len(direction); j++ {
		if n.system.hasFree[j-n.rows.Columns] {
			continue
		}
		if math.Abs(n.gradient[j]) <= rounding*n.system.typicalRange*float64(len(n.variables)) {
			n.gradient[j] = 0
			continue
		}
		clear(direction)
		direction[j] = -math.Copysign(1/n.sharpness, n.gradient[j])
		if _, err := n.step(ctx, direction); err != nil {
			return err
		}
		n.system.list(n.variables)
	}
	return nil
}

// proximity returns Σ(β − centre)²/σ.
func (n *newton) proximity() (sum float64) {
	for i := range n.variables {
		if x := &n.variables[i]; x.beta != x.centre {
			sum += (x.beta - x.centre) * (x.beta - x.centre) / (x.upper - x.lower)
		}
	}
	return sum / n.sharpness
}

// narrow returns a copy with only the variables nearest to being free, or nil if that saves little.
func (n *newton) narrow(widen int) *newton {
	count := len(n.variables)
	keep := widen * (3*len(n.system.free) + count/32 + 200)
	if n.system.steps == 0 || keep > count/2 {
		return nil
	}
	sample := make([]float64, distanceSample)
	for k := range sample {
		sample[k] = n.variables[uint64(uint32(k)*2654435761)*uint64(count)>>32].distance(n.sharpness)
	}
	slices.Sort(sample)
	reach := max(0, sample[keep*distanceSample/count])

	if n.near == nil {
		n.near = &newton{rows: n.rows, system: n.system}
	}
	near := n.near
	near.sharpness, near.variables = n.sharpness, slices.Grow(near.variables[:0], keep+keep/4)
	near.point, near.gradient = append(near.point[:0], n.point...), append(near.gradient[:0], n.gradient...)
	for i := range n.variables {
		if x := &n.variables[i]; x.distance(n.sharpness) <= reach {
			near.variables = append(near.variables, *x)
		}
	}
	return near
}

// step moves to the minimum along a direction, and returns its length.
func (n *newton) step(ctx context.Context, direction []float64) (float64, error) {
	slope := floats.Dot(n.gradient, direction)
	if !(slope < 0) || math.IsInf(slope, 0) {
		return 0, nil
	}
	biases := direction[n.rows.Columns:]
	err := n.rows.Each(ctx, len(n.variables), func(from, to int) {
		row, output := int32(-1), 0.0
		for i := from; i < to; i++ {
			x := &n.variables[i]
			if x.row != row {
				row, output = x.row, n.rows.Dot(x.row, direction)
			}
			x.move = output + biases[x.group]
		}
	})
	if err != nil {
		return 0, err
	}
	weights := direction[:n.rows.Columns]
	t, err := n.search(ctx, slope, floats.Dot(weights, weights))
	if err != nil {
		return 0, err
	}
	return t, n.advance(ctx, direction, t)
}

// search finds where the slope along the direction is zero. The slope is piecewise linear and rises
// by at least `curvature`, so Newton's method finds that, with bisection where it leaves the bracket.
func (n *newton) search(ctx context.Context, first, curvature float64) (float64, error) {
	t, below, above := 1.0, 0.0, math.Inf(1)
	for range maxEvaluations {
		sums := [2]float64{first + t*curvature, curvature}
		err := n.system.adder.Add(ctx, len(n.variables), sums[:], func(from, to int, sums []float64) {
			var slope, rise float64
			for i := from; i < to; i++ {
				x := &n.variables[i]
				beta, free := x.at(t, n.sharpness)
				slope += x.move * (x.beta - beta)
				if free {
					rise += (x.upper - x.lower) * x.move * x.move
				}
			}
			sums[0], sums[1] = sums[0]+slope, sums[1]+rise*n.sharpness
		})
		slope, rise := sums[0], sums[1]
		if err != nil || math.Abs(slope) <= -slopeShare*first {
			return t, err
		}
		if slope < 0 {
			below = t
		} else {
			above = t
		}
		switch next := t - slope/rise; {
		case next > below && next < min(above, 16*t):
			t = next
		case math.IsInf(above, 0):
			t *= 16
		case below == 0:
			t *= min(0.5, first/(first-slope)) // The secant from 0.
		default:
			t = math.Sqrt(below * above)
		}
	}
	return below, nil
}

// advance takes a step of length t, and brings β and the gradient up to date.
func (n *newton) advance(ctx context.Context, direction []float64, t float64) error {
	columns := n.rows.Columns
	floats.AddScaled(n.point, t, direction)
	floats.AddScaled(n.gradient[:columns], t, direction[:columns])
	return n.system.adder.Add(ctx, len(n.variables), n.gradient, func(from, to int, gradient []float64) {
		for i := from; i < to; i++ {
			x := &n.variables[i]
			x.residual -= t * x.move
			if beta, _ := x.at(0, n.sharpness); beta != x.beta {
				n.rows.AddTo(gradient, x.beta-beta, x.row)
				gradient[columns+int(x.group)] += x.beta - beta
				x.beta = beta
			}
		}
	})
}
