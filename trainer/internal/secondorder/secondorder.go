// Package secondorder minimises the objective of a linear model with a smooth loss and a quadratic penalty.
// A penalty that also has ‖w‖₁ in it takes proximal steps (proximal.go).
//
// It sees the rows in two ways only: through a function that passes over all of them, and through a sample
// on the host. Each step of L-BFGS takes about one pass, and the sample gives its preconditioner. So the
// rows may lie on any device, in a stream, or on other machines.
package secondorder

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/lbfgs"
)

const (
	// Once H has fallen by this share, the rows' curvatures have changed enough for a new preconditioner.
	staleFall = 0.01
	// resolution is the share of H below which a fall is lost in the rounding of a pass.
	resolution = 1e-8
)

// ErrUnconverged says that the steps ended above the optimum, as far as they can tell.
var ErrUnconverged = errors.New("the second-order steps did not converge")

// Pass returns the sum of all rows' losses at some weights, and adds the sum of their gradients to gradient.
type Pass func(ctx context.Context, weights, gradient []float64) (loss float64, err error)

// Problem is the minimum of H = (1/Rows)·Σ loss + λ·penalty.
type Problem struct {
	// Objective has one λ, and is one that Suits, but for any multiple of ‖w‖₁ in its penalty.
	Objective *backend.Objective
	Rows      int
	Pass      Pass
	// Sample is all rows, or a fair sample of them. It should have tens of rows for each column. If it is
	// nil, there is no preconditioner.
	Sample *backend.Examples
	// Scale is the size of a score that matters: 1 for classes, or the spread of the targets.
	Scale float64
	// The steps end once H seems to be within Tolerance·(|H| + Floor) of its minimum.
	Tolerance, Floor float64
	MaxSteps         int
	// Negligible, unless 0, is for an H that falls toward 0 and has no minimum. Below it, the first slow step is the last.
	Negligible float64
	// Patience, unless 0, also asks that the last so many steps, or the last third, have gained less than that.
	// It suits a loss that is straight in most rows, whose curvature says little of how far H can fall.
	Patience int
	// Memory, if above its default, is the number of steps that L-BFGS learns from.
	Memory int
	// Stepped, unless nil, is told of each lower point, and of the share of H that seems left to gain.
	Stepped func(p Point, left float64)
}

// Point is some weights, and what a pass found there. Its slices are never changed.
type Point struct {
	Weights  []float64
	Loss     float64   // the mean
	Gradient []float64 // of Loss; nil if no pass has been taken
}

// Suits reports whether an objective's penalty is quadratic. Its loss must be smooth too.
func Suits(o *backend.Objective) bool {
	return o.Penalty.Inner == nil && o.Penalty.Absolute == 0 && o.Penalty.Norm == 0
}

// Minimise returns the lowest point that it finds from a start, even with an error.
func Minimise(ctx context.Context, pool *parallel.Pool, problem Problem, start Point) (Point, error) {
	m := &minimiser{Problem: problem, lowest: start, stiffness: stiffnessOf(problem.Objective), builtAt: -1}
	if problem.Sample != nil {
		m.preconditioner = newPreconditioner(pool, &problem)
	}
	run := m.run
	if problem.Objective.Penalty.Absolute != 0 {
		run = m.runProximal
	}
	err := run(ctx)
	if errors.Is(err, lbfgs.ErrStalled) || errors.Is(err, lbfgs.ErrNotFinite) || errors.Is(err, symmetric.ErrIndefinite) {
		err = ErrUnconverged
	}
	return m.lowest, err
}

// stiffnessOf returns the second derivative of λ·penalty in each weight of one output.
func stiffnessOf(o *backend.Objective) []float64 {
	stiffness := make([]float64, o.Columns)
	for j, unit := range o.Units {
		stiffness[j] = o.Lambdas[0] * o.Penalty.Decay * unit * unit
	}
	return stiffness
}

// minimiser is one call of Minimise.
type minimiser struct {
	Problem
	preconditioner *preconditioner
	builtAt        int // the step before which that was last built, or −1
	stiffness      []float64

	lowest      Point
	lowestValue float64
	values      []float64 // H at the start, and after each step
	slab        hugepage.Slab[float64]
}

func (m *minimiser) run(ctx context.Context) error {
	// A joint loss is the same if all outputs move together, and the penalty is least where they sum to 0.
	if m.Objective.Loss.Joint() {
		m.lowest.Weights = slices.Clone(m.lowest.Weights)
		centreOutputs(m.Objective, m.lowest.Weights)
	}
	descent, err := lbfgs.Start(ctx, m.evaluate, nil, m.lowest.Weights)
	if err != nil {
		return err
	}
	descent.Memory = max(descent.Memory, m.Memory)
	m.values = append(m.values, descent.Value)
	for step := range m.MaxSteps {
		if built, err := m.refresh(ctx, step, descent.X); err != nil {
			return err
		} else if built {
			descent.Restart(m.preconditioner.apply)
		}
		if descent.Promise() <= resolution*m.size() {
			return nil
		}
		if err := descent.Step(ctx); errors.Is(err, lbfgs.ErrStalled) && descent.Promise() <= m.Tolerance*m.size() {
			return nil
		} else if err != nil {
			return err
		}
		if m.endStep(descent.Value, descent.Promise()) {
			return nil
		}
	}
	return ErrUnconverged
}

// refresh builds the preconditioner before a step, if that is due, and reports whether it did.
func (m *minimiser) refresh(ctx context.Context, step int, weights []float64) (bool, error) {
	if m.preconditioner == nil {
		return false, nil
	}
	cost := EstimateCost(m.Objective, m.Sample, m.Rows)
	affordable := float64(step-m.builtAt)*cost.Step >= cost.Preconditioner/2
	if due := m.builtAt < 0 || affordable && m.isStale(m.builtAt); !due {
		return false, nil
	}
	m.builtAt = step
	return true, m.preconditioner.build(ctx, weights, m.stiffness)
}

// endStep notes H after a step, and what the next one promises. It reports whether H is within the tolerance.
func (m *minimiser) endStep(value, promise float64) bool {
	m.values = append(m.values, value)
	left := max(promise, m.extrapolatedFall()) / m.size()
	if m.Stepped != nil {
		m.Stepped(m.lowest, left)
	}
	return m.crawlsTowardZero() || left <= m.Tolerance && (m.Patience == 0 || m.hasLevelledOff())
}

func (m *minimiser) crawlsTowardZero() bool {
	const slowFall = 0.05 // of H, in one step
	before, now := m.values[len(m.values)-2], m.values[len(m.values)-1]
	return math.Abs(now) < m.Negligible && before-now < slowFall*before
}

func (m *minimiser) hasLevelledOff() bool {
	last := len(m.values) - 1
	first := last - max(m.Patience, last/3)
	return first >= 0 && m.values[first]-m.values[last] <= m.Tolerance*m.size()
}

// size is what a change of H is measured against.
func (m *minimiser) size() float64 {
	return math.Abs(m.values[len(m.values)-1]) + m.Floor + math.SmallestNonzeroFloat64
}

// isStale reports whether H has fallen far since a step.
func (m *minimiser) isStale(step int) bool {
	return m.values[step]-m.values[len(m.values)-1] > staleFall*m.size()
}

// extrapolatedFall returns how much further H would fall, if its recent falls went on shrinking at their rate.
func (m *minimiser) extrapolatedFall() float64 {
	const slowest = 0.9 // ratio of one fall to the one before
	last := len(m.values) - 1
	window := max(1, last/6)
	recent, ratio := m.values[last-window]-m.values[last], slowest
	if last >= 2*window {
		ratio = min(slowest, recent/(m.values[last-2*window]-m.values[last-window]))
	}
	return recent * ratio / (1 - ratio)
}

// evaluate is an lbfgs.Function. It keeps the lowest point, and takes no pass for a start that has had one.
func (m *minimiser) evaluate(ctx context.Context, weights, gradient []float64) (float64, error) {
	p, isStart := m.lowest, len(m.values) == 0
	if !isStart || p.Gradient == nil {
		p = Point{Weights: weights, Gradient: m.slab.Make(len(weights))}
		sum, err := m.Pass(ctx, weights, p.Gradient)
		if err != nil {
			return 0, err
		}
		p.Loss = sum / float64(m.Rows)
		floats.Scale(1/float64(m.Rows), p.Gradient)
	}
	for first := 0; first < len(weights); first += len(m.stiffness) {
		floats.MulTo(gradient[first:][:len(m.stiffness)], weights[first:][:len(m.stiffness)], m.stiffness)
	}
	value := p.Loss + floats.Dot(gradient, weights)/2 + m.absolutePenalty(weights)
	floats.Add(gradient, p.Gradient)
	if isStart || value < m.lowestValue {
		m.lowest, m.lowestValue = p, value
	}
	return value, nil
}

// centreOutputs takes the mean over the outputs off each column's weights.
func centreOutputs(o *backend.Objective, weights []float64) {
	sum := make([]float64, o.Columns)
	for output := range slices.Chunk(weights, o.Columns) {
		floats.Add(sum, output)
	}
	for output := range slices.Chunk(weights, o.Columns) {
		floats.AddScaled(output, -1/float64(o.Outputs), sum)
	}
}
