// Package tensors builds a graph of ONNX operators, and encodes it as a file. It knows nothing of models.
package tensors

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Value is the name of a tensor.
type Value string

// Graph is a list of operations: the main one of a file, or the body of a loop.
type Graph struct {
	*shared
	nodes []message
}

// shared is what the graphs of one file have in common. The main graph holds every constant.
type shared struct {
	prefix       string // of the names that are made up
	names        int
	initializers []message
	scalars      map[any]Value
	usesML       bool
}

// New returns a main graph. No name that it makes up is that of an input.
func New(inputs []Port) *Graph {
	prefix := "_"
	for slices.ContainsFunc(inputs, func(p Port) bool { return strings.HasPrefix(string(p.Name), prefix) }) {
		prefix += "_"
	}
	return &Graph{shared: &shared{prefix: prefix, scalars: map[any]Value{}}}
}

// NewName returns a name that is not in use.
func (g *Graph) NewName() Value {
	g.names++
	return Value(g.prefix + strconv.Itoa(g.names))
}

// Constant adds a tensor. Without a shape it is a vector.
func Constant[T Element](g *Graph, elements []T, shape ...int) Value {
	if shape == nil {
		shape = []int{len(elements)}
	}
	name := g.NewName()
	g.initializers = append(g.initializers, tensor(name, elements, shape))
	return name
}

// Scalar adds a constant with no axes.
func Scalar[T Element](g *Graph, element T) Value {
	if _, known := g.scalars[element]; !known {
		g.scalars[element] = g.NewName()
		g.initializers = append(g.initializers, tensor(g.scalars[element], []T{element}, nil))
	}
	return g.scalars[element]
}

// Number returns a float64 scalar.
func (g *Graph) Number(number float64) Value { return Scalar(g, number) }

// NumberAs returns a scalar of the type Float or Double.
func (g *Graph) NumberAs(precision Type, number float64) Value {
	if precision == Float {
		return Scalar(g, float32(number))
	}
	return Scalar(g, number)
}

// NumbersAs returns a Constant of the type Float or Double.
func (g *Graph) NumbersAs(precision Type, numbers []float64, shape ...int) Value {
	if precision == Float {
		return Constant(g, converted[float32](numbers), shape...)
	}
	return Constant(g, numbers, shape...)
}

// Integers returns an int64 vector, as operators take for shapes, axes and places.
func (g *Graph) Integers(integers ...int) Value { return Constant(g, converted[int64](integers)) }

func converted[To float32 | int64, From float64 | int](numbers []From) []To {
	out := make([]To, len(numbers))
	for i, number := range numbers {
		out[i] = To(number)
	}
	return out
}

// Op applies an operator that has one output.
func (g *Graph) Op(operator string, inputs ...Value) Value { return g.apply(operator, inputs) }

func (g *Graph) apply(operator string, inputs []Value, attributes ...Attribute) Value {
	return g.applyForMany(operator, 1, inputs, attributes...)[0]
}

func (g *Graph) applyForMany(operator string, count int, inputs []Value, attributes ...Attribute) []Value {
	outputs := make([]Value, count)
	for i := range outputs {
		outputs[i] = g.NewName()
	}
	g.nodes = append(g.nodes, node("", operator, attributes, inputs, outputs))
	return outputs
}

// Define gives a value a second name.
func (g *Graph) Define(name, value Value) {
	g.nodes = append(g.nodes, node("", "Identity", nil, []Value{value}, []Value{name}))
}

// Body returns an empty graph that can use the values of g.
func (g *Graph) Body() *Graph { return &Graph{shared: g.shared} }

// Loop runs a body at most so many times, and until its value goOn is false. The body counts its rounds in
// round, from 0. Loop returns the last value of each state, and then each collected value with the rounds
// as a new first axis.
func (g *Graph) Loop(body *Graph, most, round, goOn Value, states []State, collected ...Port) []Value {
	running := Port{Name: g.NewName(), Type: Bool}
	if goOn == "" {
		goOn = running.Name
	}
	arguments := []Value{most, g.Cast(g.Number(1), Bool)}
	inputs, outputs := []Port{{Name: round, Type: Int64}, running}, []Port{{Name: goOn, Type: Bool}}
	for _, state := range states {
		arguments, inputs = append(arguments, state.First), append(inputs, state.Port)
		outputs = append(outputs, Port{Name: state.Next, Type: state.Type, Shape: state.Shape})
	}
	outputs = append(outputs, collected...)
	for i := range outputs { // Each must be a value of the body's own.
		outputs[i].Name = body.Op("Identity", outputs[i].Name)
	}
	encoded := graphProto(string(g.NewName()), "block", body.nodes, inputs, outputs)
	return g.applyForMany("Loop", len(outputs)-1, arguments, graphAttribute("body", encoded))
}

// State is a value that a loop carries from round to round. The body knows it by the name of the Port.
type State struct {
	Port
	First, Next Value
}

// MaxBytes is the size of the largest protocol buffer, and so of the largest file.
const MaxBytes = math.MaxInt32

// File is an encoded ONNX model.
type File struct{ pieces []message }

// Encode returns the file of a main graph. The metadata are keys with their values.
func (g *Graph) Encode(inputs, outputs []Port, metadata [][2]string) File {
	return File{modelProto(graphProto("gputrain", "N", g.nodes, inputs, outputs), g.initializers, g.usesML, metadata)}
}

// Size returns the length of the file in bytes.
func (f File) Size() int { return sizeOf(f.pieces) }

// Write writes the file.
func (f File) Write(w io.Writer) error {
	for _, piece := range f.pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
