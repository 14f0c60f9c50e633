// Package graph turns scalar Gorgonia graphs into small programs that every backend can run.
//
// A formula is written once, as a graph. Gorgonia differentiates it, and Lower reduces it to a
// Program over a dozen primitive operations, which the GPU prints as CUDA C and the CPU runs over
// vectors.
package graph

import "math"

// Op is a primitive operation.
type Op uint8

// The primitives. Comparisons give 1 or 0.
const (
	Input Op = iota
	Constant
	Add
	Sub
	Mul
	Div
	Max
	Greater
	GreaterEqual
	Equal
	Abs
	Sqrt
	Exp
	Log
	// Ops is the number of primitives.
	Ops
)

var opNames = [Ops]string{
	"Input", "Constant", "Add", "Sub", "Mul", "Div", "Max", "Greater", "GreaterEqual", "Equal",
	"Abs", "Sqrt", "Exp", "Log",
}

func (op Op) String() string { return opNames[op] }

// Operands returns how many earlier results the operation reads.
func (op Op) Operands() int {
	switch {
	case op <= Constant:
		return 0
	case op < Abs:
		return 2
	}
	return 1
}

// Apply computes the operation in float64. One with a single operand ignores b.
func (op Op) Apply(a, b float64) float64 {
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div:
		return a / b
	case Max:
		return max(a, b)
	case Greater:
		return indicator(a > b)
	case GreaterEqual:
		return indicator(a >= b)
	case Equal:
		return indicator(a == b)
	case Abs:
		return math.Abs(a)
	case Sqrt:
		return math.Sqrt(a)
	case Exp:
		return math.Exp(a)
	case Log:
		return math.Log(a)
	}
	panic("graph: " + op.String() + " has no operands")
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Instruction computes one value from earlier ones.
type Instruction struct {
	Op Op `json:"op"`
	// A and B are the places of the operands in Program.Code. B is A where there is one operand.
	A     int     `json:"a,omitempty"`
	B     int     `json:"b,omitempty"`
	Value float64 `json:"value,omitempty"` // of a Constant
}

// Program is a straight-line scalar computation. Its first len(Inputs) instructions are the inputs,
// in order. Saved models depend on its JSON form.
type Program struct {
	Inputs  []string      `json:"inputs"`
	Code    []Instruction `json:"code"`
	Outputs []int         `json:"outputs"` // places in Code
}

// Run computes every value of the program in float64, into values. That has the length of Code and
// starts with the inputs.
func (p *Program) Run(values []float64) {
	for i := len(p.Inputs); i < len(p.Code); i++ {
		if in := p.Code[i]; in.Op == Constant {
			values[i] = in.Value
		} else {
			values[i] = in.Op.Apply(values[in.A], values[in.B])
		}
	}
}

// Eval returns the outputs for the given inputs.
func (p *Program) Eval(inputs ...float64) []float64 {
	values := make([]float64, len(p.Code))
	copy(values, inputs)
	p.Run(values)
	outputs := make([]float64, len(p.Outputs))
	for i, place := range p.Outputs {
		outputs[i] = values[place]
	}
	return outputs
}

// Varying reports, for each instruction, whether it depends on one of the first n inputs. The others
// are the same for a whole vector, and need computing only once.
func (p *Program) Varying(n int) []bool {
	varying := make([]bool, len(p.Code))
	for i, in := range p.Code {
		varying[i] = i < n || in.Op.Operands() > 0 && (varying[in.A] || varying[in.B])
	}
	return varying
}
