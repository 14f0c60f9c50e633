package secondorder

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/trainer/internal/lbfgs"
)

// absoluteWeight returns the factor on the size of one of the flat weights, in λ·penalty.
func (m *minimiser) absoluteWeight(place int) float64 {
	o := m.Objective
	if column := place % o.Columns; column < len(o.Units) {
		return o.Lambdas[0] * o.Penalty.Absolute * o.Units[column]
	}
	return 0
}

// absolutePenalty returns the part of λ·penalty that has no gradient at 0.
func (m *minimiser) absolutePenalty(weights []float64) (sum float64) {
	if m.Objective.Penalty.Absolute == 0 {
		return 0
	}
	for place, weight := range weights {
		sum += m.absoluteWeight(place) * math.Abs(weight)
	}
	return sum
}

// runProximal is the proximal quasi-Newton method (Lee, Sun and Saunders, 2014). Each step goes toward the minimum
// of ‖w‖₁'s part plus a quadratic model of the rest, which has exact zeros.
func (m *minimiser) runProximal(ctx context.Context) (err error) {
	here := lbfgs.Point{X: m.lowest.Weights, Gradient: make([]float64, len(m.lowest.Weights))}
	if here.Value, err = m.evaluate(ctx, here.X, here.Gradient); err != nil {
		return err
	}
	m.values = append(m.values, here.Value)
	model := newQuadratic(m.Objective, nil)
	for step := range m.MaxSteps {
		if built, err := m.refresh(ctx, step, here.X); err != nil {
			return err
		} else if built {
			model = newQuadratic(m.Objective, m.preconditioner.blocks)
		}
		goal := model.minimum(ctx, here, m.absoluteWeight)
		direction := floats.SubTo(make([]float64, len(goal)), goal, here.X)
		slope := floats.Dot(here.Gradient, direction) + m.absolutePenalty(goal) - m.absolutePenalty(here.X)
		promise := -slope / 2
		if err := ctx.Err(); err != nil || promise <= resolution*m.size() || step > 0 && m.endStep(here.Value, promise) {
			return err
		}
		next, err := m.backtrack(ctx, here, direction, slope)
		if err != nil {
			return err
		}
		model.learn(here, next)
		here = next
	}
	return ErrUnconverged
}

// backtrack shortens a step until it lowers H by a fair part of what its slope promises.
func (m *minimiser) backtrack(ctx context.Context, from lbfgs.Point, direction []float64, slope float64) (to lbfgs.Point, err error) {
	const mostTrials, sufficientFall, mostCut, leastCut = 12, 1e-4, 0.1, 0.5
	length := 1.0
	for range mostTrials {
		to = lbfgs.Point{X: slices.Clone(from.X), Gradient: make([]float64, len(from.X))}
		floats.AddScaled(to.X, length, direction)
		to.Value, err = m.evaluate(ctx, to.X, to.Gradient)
		if err != nil || to.Value <= from.Value+sufficientFall*length*slope {
			return to, err
		}
		// A parabola through both values has its minimum at this share of the length.
		share := -slope * length / (2 * (to.Value - from.Value - slope*length))
		if math.IsNaN(share) {
			share = mostCut
		}
		length *= min(max(share, mostCut), leastCut)
	}
	return to, lbfgs.ErrStalled
}
