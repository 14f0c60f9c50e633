package graph

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
)

// Penalty is the function Outer(Σⱼ Inner(wⱼ)) of one output's weights, the intercept aside. A nil
// Outer leaves the sum as it is, and the zero value is no penalty.
type Penalty struct {
	Name         string
	Inner, Outer Formula

	// A built-in penalty with a kink is also known as the sum of a smooth part, whose gradient a step follows, and
	// of multiples of ‖w‖₁ and ‖w‖, which have no gradient at 0 and take proximal steps.
	smooth         Formula
	absolute, norm float64
}

// Penalties lists the built-in penalties. The elastic one is ratio·‖w‖₁ + (1 − ratio)·‖w‖².
func Penalties(ratio float64) []Penalty {
	mixed := func(absolute, squared float64) Formula {
		return func(in ...*gorgonia.Node) (*gorgonia.Node, error) {
			return gorgonia.Add(mul(Number(absolute), abs(in[0])), mul(Number(squared), square(in[0])))
		}
	}
	squares := Unary(gorgonia.Square)
	rest := func(in ...*gorgonia.Node) (*gorgonia.Node, error) {
		return gorgonia.Mul(Number(1-ratio), square(in[0]))
	}
	return []Penalty{
		{Name: "l2", Inner: squares},
		{Name: "l1", Inner: Unary(gorgonia.Abs), absolute: 1},
		{Name: "elastic", Inner: mixed(ratio, 1-ratio), smooth: rest, absolute: ratio},
		{Name: "norm", Inner: squares, Outer: Unary(gorgonia.Sqrt), norm: 1},
		{Name: "none"},
	}
}

// PenaltyNamed returns one of Penalties.
func PenaltyNamed(name string, ratio float64) (Penalty, error) {
	if !(ratio >= 0 && ratio <= 1) {
		return Penalty{}, fmt.Errorf("the L1 ratio must be from 0 to 1, not %v", ratio)
	}
	var names []string
	for _, penalty := range Penalties(ratio) {
		if penalty.Name == name {
			return penalty, nil
		}
		names = append(names, penalty.Name)
	}
	return Penalty{}, fmt.Errorf("unknown penalty %q: choose from %s", name, strings.Join(names, ", "))
}

// LoweredPenalty is a Penalty in the form that a step takes it. Each program has two outputs: the
// value, and the derivative.
type LoweredPenalty struct {
	// The smooth part has the gradient Decay·w, plus that of Outer(Σ Inner) if Inner is not nil. Outer
	// is nil where it would change nothing.
	Decay        float64
	Inner, Outer *Program
	// Absolute and Norm are the multiples of ‖w‖₁ and of ‖w‖. At most one is not 0.
	Absolute, Norm float64
}

// Lower differentiates and lowers a penalty.
func (p Penalty) Lower() (LoweredPenalty, error) {
	var err error
	lower := func(formula Formula, input string) (program *Program) {
		if formula != nil && err == nil {
			program, err = Differentiate(formula, input)
		}
		return program
	}
	if p.absolute != 0 || p.norm != 0 {
		p.Inner, p.Outer = p.smooth, nil
	}
	l := LoweredPenalty{Absolute: p.absolute, Norm: p.norm, Inner: lower(p.Inner, "weight"), Outer: lower(p.Outer, "sum")}
	switch {
	case err != nil:
		return LoweredPenalty{}, fmt.Errorf("the penalty %q: %w", p.Name, err)
	case l.Inner == nil && l.Outer != nil:
		return LoweredPenalty{}, fmt.Errorf("the penalty %q has an Outer but no Inner", p.Name)
	case l.Inner == nil:
	case l.Outer == nil && l.Inner.Proportional(1):
		l.Decay, l.Inner = l.Inner.Eval(1)[1], nil
	case math.IsNaN(l.Value([]float64{0})*0 + l.Inner.Eval(0)[1]*0):
		return LoweredPenalty{}, fmt.Errorf("the penalty %q or its derivative is not finite at 0, where the weights start", p.Name)
	}
	return l, nil
}

// sum returns Σ program(wⱼ), and passes each derivative to use.
func sum(program *Program, weights []float64, use func(j int, derivative float64)) (total float64) {
	values := make([]float64, len(program.Code))
	for j, w := range weights {
		values[0] = w
		program.Run(values)
		total += values[program.Outputs[0]]
		use(j, values[program.Outputs[1]])
	}
	return total
}

// Value returns the penalty of some weights.
func (l LoweredPenalty) Value(weights []float64) (value float64) {
	if l.Inner == nil { // The parts have closed forms, which are many times faster than the program.
		if l.Absolute != 0 {
			value = l.Absolute * floats.Norm(weights, 1)
		}
		squares := floats.Dot(weights, weights)
		return value + l.Decay/2*squares + l.Norm*math.Sqrt(squares)
	}
	if value = sum(l.Inner, weights, func(int, float64) {}); l.Outer != nil {
		return l.Outer.Eval(value)[0]
	}
	return value
}

// Gradient sets out to the gradient of the smooth part.
func (l LoweredPenalty) Gradient(out, weights []float64) {
	if l.Inner == nil {
		floats.ScaleTo(out, l.Decay, weights)
		return
	}
	factor := l.OuterSlope(sum(l.Inner, weights, func(j int, derivative float64) { out[j] = derivative }))
	for j := range weights {
		out[j] *= factor
	}
}

// OuterSlope returns the derivative of Outer at a sum. Where that is not finite, as that of a root is
// at 0, it is 0.
func (l LoweredPenalty) OuterSlope(sum float64) float64 {
	if l.Outer == nil {
		return 1
	}
	if slope := l.Outer.Eval(sum)[1]; slope*0 == 0 {
		return slope
	}
	return 0
}
