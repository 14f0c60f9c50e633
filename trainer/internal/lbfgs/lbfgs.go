// Package lbfgs minimises a function by preconditioned, limited-memory BFGS.
//
// It is made for functions that are dear to evaluate, such as a sum over all rows. Most steps take one
// evaluation, and the caller decides when to stop. gonum's method takes no preconditioner and no context.
package lbfgs

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/hugepage"
)

const (
	defaultMemory = 16
	mostTrials    = 20 // evaluations in one line search

	// The weak Wolfe conditions, which also suit a function with kinks (Lewis and Overton, 2013).
	sufficientFall = 1e-4 // of what the slope promises
	flattenedSlope = 0.9  // of the slope at the start
)

var (
	// ErrStalled says that no step along the direction lowers the function. The cause is rounding, or a kink.
	ErrStalled = errors.New("no step lowers the objective")
	// ErrNotFinite says that the function or its gradient is not finite at the start.
	ErrNotFinite = errors.New("the objective is not finite at the starting weights")
)

// Function returns its value at x, and overwrites gradient with its gradient there. It must not change x.
type Function func(ctx context.Context, x, gradient []float64) (float64, error)

// Preconditioner replaces v with P⁻¹v, for a positive definite P that is near the Hessian.
type Preconditioner func(v []float64)

// Point is an argument of the function, and what the function gives there. Its slices are never changed.
type Point struct {
	X, Gradient []float64
	Value       float64
}

// Minimiser is a descent in progress. It holds about 3·Memory vectors.
type Minimiser struct {
	// Point is the lowest so far.
	Point
	// Memory is the number of steps that it learns the curvature from.
	Memory int
	// Evaluations counts the calls of the function.
	Evaluations int

	function     Function
	precondition Preconditioner
	newton       []float64 // P⁻¹·Gradient
	pairs        []pair    // the oldest first
	direction    []float64 // of the next step; nil until it is asked for
	slab         hugepage.Slab[float64]
	spare        [][]float64 // Fresh memory costs more than the sums in it.
}

// pair is a step, and the change of the gradient over it.
type pair struct {
	step, change []float64
	solved       []float64 // P⁻¹·change
	curvature    float64   // step·change
}

// Start evaluates the function at x, which it keeps. A nil preconditioner stands for the identity.
func Start(ctx context.Context, function Function, precondition Preconditioner, x []float64) (*Minimiser, error) {
	m := &Minimiser{Memory: defaultMemory, function: function}
	start, err := m.evaluate(ctx, x)
	if err != nil {
		return nil, err
	}
	if math.IsInf(start.Value, 1) {
		return nil, ErrNotFinite
	}
	m.Point = start
	m.Restart(precondition)
	return m, nil
}

// Restart takes another preconditioner, and forgets the steps so far.
func (m *Minimiser) Restart(precondition Preconditioner) {
	m.forgetPairs(len(m.pairs))
	m.release(m.newton, m.direction)
	m.precondition, m.direction = precondition, nil
	m.newton = m.solve(m.Gradient)
}

// Promise returns by how much the next step is expected to lower the value. Near the minimum of a smooth
// function, and with a fair preconditioner, that estimates the distance from the least value.
func (m *Minimiser) Promise() float64 { return -floats.Dot(m.Gradient, m.nextDirection()) / 2 }

// NewtonPromise is Promise by the preconditioner alone. It errs on the high side where that lacks curvature,
// whereas one steep step can leave Promise far too low.
func (m *Minimiser) NewtonPromise() float64 { return floats.Dot(m.Gradient, m.newton) / 2 }

// Step moves to a lower point. After an error, Point is still the lowest so far.
func (m *Minimiser) Step(ctx context.Context) error {
	next, err := m.search(ctx, m.nextDirection())
	if next.X != nil {
		m.moveTo(next)
	}
	return err
}

// evaluate gives the value +∞ to a point where anything is not finite.
func (m *Minimiser) evaluate(ctx context.Context, x []float64) (p Point, err error) {
	p = Point{X: x, Gradient: m.slab.Make(len(x))}
	if p.Value, err = m.function(ctx, x, p.Gradient); err != nil {
		return p, err
	}
	m.Evaluations++
	if total := p.Value + floats.Sum(p.Gradient); math.IsNaN(total) || math.IsInf(total, 0) {
		p.Value = math.Inf(1)
	}
	return p, nil
}

func (m *Minimiser) solve(v []float64) []float64 {
	solved := m.clone(v)
	if m.precondition != nil {
		m.precondition(solved)
	}
	return solved
}

func (m *Minimiser) moveTo(next Point) {
	newton := m.solve(next.Gradient)
	p := pair{step: m.minus(next.X, m.X), change: m.minus(next.Gradient, m.Gradient), solved: m.minus(newton, m.newton)}
	m.release(m.newton, m.direction)
	p.curvature = floats.Dot(p.step, p.change)
	if p.curvature > 0 && floats.Dot(p.change, p.solved) > 0 {
		m.pairs = append(m.pairs, p)
		m.forgetPairs(max(0, len(m.pairs)-m.Memory))
	}
	m.Point, m.newton, m.direction = next, newton, nil
}

// forgetPairs drops so many of the oldest.
func (m *Minimiser) forgetPairs(count int) {
	for _, p := range m.pairs[:count] {
		m.release(p.step, p.change, p.solved)
	}
	m.pairs = slices.Delete(m.pairs, 0, count)
}

// release takes back vectors that no Point has. Any may be nil.
func (m *Minimiser) release(vectors ...[]float64) {
	for _, v := range vectors {
		if v != nil {
			m.spare = append(m.spare, v)
		}
	}
}

// newVector returns a vector with unspecified content.
func (m *Minimiser) newVector() (v []float64) {
	last := len(m.spare) - 1
	if last < 0 {
		return m.slab.Make(len(m.X))
	}
	v, m.spare = m.spare[last], m.spare[:last]
	return v
}

func (m *Minimiser) minus(a, b []float64) []float64 { return floats.SubTo(m.newVector(), a, b) }

func (m *Minimiser) clone(v []float64) []float64 { return append(m.newVector()[:0], v...) }

// nextDirection is the two-loop recursion (Nocedal and Wright, algorithm 7.4). It carries P⁻¹ of its vector
// along, so that a step applies the preconditioner only once.
func (m *Minimiser) nextDirection() []float64 {
	if m.direction != nil {
		return m.direction
	}
	rest, direction := m.clone(m.Gradient), m.clone(m.newton)
	shares := make([]float64, len(m.pairs))
	for i, p := range slices.Backward(m.pairs) {
		shares[i] = floats.Dot(p.step, rest) / p.curvature
		floats.AddScaled(rest, -shares[i], p.change)
		floats.AddScaled(direction, -shares[i], p.solved)
	}
	if len(m.pairs) > 0 {
		last := m.pairs[len(m.pairs)-1]
		floats.Scale(last.curvature/floats.Dot(last.change, last.solved), direction)
	}
	for i, p := range m.pairs {
		floats.AddScaled(direction, shares[i]-floats.Dot(p.change, direction)/p.curvature, p.step)
	}
	floats.Scale(-1, direction)
	m.release(rest)
	m.direction = direction
	return direction
}

// trial is a length of step, with the value and the slope there.
type trial struct{ length, value, slope float64 }

// search looks along a direction for a point that meets the Wolfe conditions. It returns the lowest point
// that it saw, even with an error, or the zero Point if none was lower than the present one.
func (m *Minimiser) search(ctx context.Context, direction []float64) (lowest Point, err error) {
	start := trial{0, m.Value, floats.Dot(m.Gradient, direction)}
	if !(start.slope < 0) {
		return lowest, ErrStalled
	}
	short, long := start, trial{length: math.Inf(1)} // An acceptable length lies between them.
	length, lowestValue := 1.0, m.Value
	for range mostTrials {
		p, err := m.evaluate(ctx, floats.AddScaledTo(m.newVector(), m.X, length, direction))
		if err != nil {
			return lowest, err
		}
		if p.Value < lowestValue {
			lowest, lowestValue = p, p.Value
		}
		here := trial{length, p.Value, floats.Dot(p.Gradient, direction)}
		switch {
		case here.value >= start.value+sufficientFall*length*start.slope:
			long = here
		case here.slope < flattenedSlope*start.slope:
			short = here
		default:
			return lowest, nil
		}
		length = between(short, long)
	}
	if lowest.X == nil {
		return lowest, ErrStalled
	}
	return lowest, nil
}

// between returns the next length to try: the minimum of the cubic through both trials, kept away from them.
func between(short, long trial) float64 {
	const growth, margin = 4, 0.1
	if math.IsInf(long.length, 1) {
		return growth * short.length
	}
	width := long.length - short.length
	bend := short.slope + long.slope - 3*(long.value-short.value)/width
	root := math.Sqrt(bend*bend - short.slope*long.slope)
	share := 1 - (long.slope+root-bend)/(long.slope-short.slope+2*root)
	if math.IsNaN(share) {
		share = margin
	}
	return short.length + width*min(max(share, margin), 1-margin)
}
