package graph

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gorgonia.org/gorgonia"
)

// Formula builds a scalar expression from float64 scalar inputs. It may use gorgonia.Must.
type Formula func(inputs ...*gorgonia.Node) (*gorgonia.Node, error)

// building serialises the use of Gorgonia, whose shared pools race even between separate graphs.
var building sync.Mutex

// Lower builds a formula over the named inputs and reduces it to a Program. The first output is the
// formula's value. One more follows for each name in derivatives: the derivative that gorgonia.Grad
// gives with respect to that input.
func Lower(formula Formula, inputs []string, derivatives ...string) (program *Program, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() { // Gorgonia reports many mistakes in a graph by panicking.
		if cause := recover(); cause != nil {
			program, err = nil, fmt.Errorf("building the graph: %v", cause)
		}
	}()

	g := gorgonia.NewGraph()
	l := lowering{places: map[*gorgonia.Node]int{}, builder: newBuilder(inputs)}
	nodes := make([]*gorgonia.Node, len(inputs))
	for i, name := range inputs {
		nodes[i] = gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName(name))
		l.places[nodes[i]] = i
	}
	value, err := formula(nodes...)
	if err != nil {
		return nil, fmt.Errorf("building the graph: %w", err)
	}
	outputs := make([]int, 1+len(derivatives))
	if outputs[0], err = l.lower(value); err != nil {
		return nil, err
	}
	if len(derivatives) == 0 {
		return l.finish(outputs), nil
	}

	variables := make([]*gorgonia.Node, len(derivatives))
	for i, name := range derivatives {
		variables[i] = nodes[slices.Index(inputs, name)]
	}
	gradients, err := gorgonia.Grad(value, variables...)
	if err != nil {
		return nil, fmt.Errorf("differentiating the graph: %w", err)
	}
	for i, gradient := range gradients {
		if outputs[1+i], err = l.lower(gradient); err != nil {
			return nil, err
		}
	}
	return l.finish(outputs), nil
}

// Number returns a constant for use in a Formula.
func Number(value float64) *gorgonia.Node { return gorgonia.NewConstant(value) }

// lowering walks a graph, and remembers where each node's value went.
type lowering struct {
	*builder
	places map[*gorgonia.Node]int
}

func (l *lowering) lower(node *gorgonia.Node) (int, error) {
	if place, done := l.places[node]; done {
		return place, nil
	}
	if node.Op() == nil {
		return 0, fmt.Errorf("the graph has an input of its own, %q: use a constant", node.Name())
	}
	// Gorgonia's operation types are unexported, so the first word of the name identifies them.
	name, _, _ := strings.Cut(node.Op().String(), " ")
	if !node.IsScalar() {
		return 0, fmt.Errorf("cannot lower the operation %q: its result is not a scalar", name)
	}
	if name == "const" {
		value, ok := node.Value().Data().(float64)
		if !ok {
			return 0, fmt.Errorf("the constant %v is not a float64", node.Value())
		}
		return l.constant(value), nil
	}

	var operands []int
	for children := node.Graph().From(node.ID()); children.Next(); {
		place, err := l.lower(children.Node().(*gorgonia.Node))
		if err != nil {
			return 0, err
		}
		operands = append(operands, place)
	}
	place, known := 0, false
	switch len(operands) {
	case 1:
		place, known = l.unary(name, operands[0])
	case 2:
		place, known = l.binary(name, operands[0], operands[1])
	}
	if !known {
		return 0, fmt.Errorf("cannot lower the operation %q", name)
	}
	l.places[node] = place
	return place, nil
}

// binary spells one of Gorgonia's two-operand operations in primitives.
func (b *builder) binary(name string, x, y int) (place int, known bool) {
	switch name {
	case "+":
		return b.emit(Add, x, y), true
	case "-":
		return b.emit(Sub, x, y), true
	case "⊙":
		return b.emit(Mul, x, y), true
	case "÷":
		return b.emit(Div, x, y), true
	case "^":
		return b.power(x, y), true
	case ">":
		return b.emit(Greater, x, y), true
	case "<":
		return b.emit(Greater, y, x), true
	case ">=":
		return b.emit(GreaterEqual, x, y), true
	case "<=":
		return b.emit(GreaterEqual, y, x), true
	case "==":
		return b.emit(Equal, x, y), true
	case "!=":
		return b.emit(Sub, b.constant(1), b.emit(Equal, x, y)), true
	}
	return 0, false
}

// unary spells one of Gorgonia's one-operand operations in primitives, in forms that cannot overflow.
func (b *builder) unary(name string, x int) (place int, known bool) {
	zero, one, two := b.constant(0), b.constant(1), b.constant(2)
	negate := func(v int) int { return b.emit(Mul, v, b.constant(-1)) }
	onePlusExp := func(v int) int { return b.emit(Add, one, b.apply(Exp, v)) }
	switch name {
	case "neg":
		return negate(x), true
	case "abs":
		return b.apply(Abs, x), true
	case "sign":
		return b.emit(Sub, b.emit(Greater, x, zero), b.emit(Greater, zero, x)), true
	case "square":
		return b.emit(Mul, x, x), true
	case "cube":
		return b.power(x, b.constant(3)), true
	case "inv":
		return b.emit(Div, one, x), true
	case "sqrt":
		return b.apply(Sqrt, x), true
	case "exp":
		return b.apply(Exp, x), true
	case "expm1":
		return b.emit(Sub, b.apply(Exp, x), one), true
	case "ln":
		return b.apply(Log, x), true
	case "log1p":
		return b.apply(Log, b.emit(Add, one, x)), true
	case "sigmoid":
		return b.emit(Div, one, onePlusExp(negate(x))), true
	case "softplus":
		return b.emit(Add, b.emit(Max, x, zero), b.apply(Log, onePlusExp(negate(b.apply(Abs, x))))), true
	case "tanh":
		return b.emit(Sub, one, b.emit(Div, two, onePlusExp(b.emit(Mul, x, two)))), true
	}
	return 0, false
}
