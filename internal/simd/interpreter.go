package simd

import (
	"gputrain/graph"
	"gputrain/matrix"
)

// strip is how many elements an Interpreter takes through the whole program at once: few enough
// that all its registers stay in the first-level cache.
const strip = 256

// Interpreter runs a graph.Program over vectors, one primitive at a time. It belongs to one goroutine.
type Interpreter[T matrix.Float] struct {
	routines  *Routines[T]
	program   *graph.Program
	varying   []bool
	streams   int       // leading inputs that vary by element
	values    []float64 // by instruction
	uniforms  []T       // the same, narrowed
	registers []T       // a strip for each instruction
}

// NewInterpreter prepares a program whose first `streams` inputs vary by element.
func NewInterpreter[T matrix.Float](routines *Routines[T], program *graph.Program, streams int) *Interpreter[T] {
	n := len(program.Code)
	return &Interpreter[T]{
		routines: routines, program: program, varying: program.Varying(streams), streams: streams,
		values: make([]float64, n), uniforms: make([]T, n), registers: Aligned[T](nil, n*strip),
	}
}

// Bind sets the remaining inputs, and computes in float64 whatever depends on them alone.
func (it *Interpreter[T]) Bind(parameters ...float64) {
	copy(it.values[it.streams:], parameters)
	it.program.Run(it.values)
	for place, value := range it.values {
		if !it.varying[place] {
			it.uniforms[place] = T(value)
			register := it.registers[place*strip:][:strip]
			for i := range register {
				register[i] = T(value)
			}
		}
	}
}

// Uniforms returns the values that a fused routine for the same program takes.
func (it *Interpreter[T]) Uniforms() *T { return &it.uniforms[0] }

// Run computes the program's outputs for n elements of each stream; n is a multiple of the vector
// width. A program with one output may write it over an input.
func (it *Interpreter[T]) Run(outputs, streams [][]T, n int) {
	for from := 0; from < n; from += strip {
		count := min(strip, n-from)
		operand := func(place int) []T {
			if place < it.streams {
				return streams[place][from:][:count]
			}
			return it.registers[place*strip:][:count]
		}
		for place, in := range it.program.Code {
			if it.varying[place] && in.Op != graph.Input {
				it.routines.Elementwise[in.Op](&operand(place)[0], &operand(in.A)[0], &operand(in.B)[0], count)
			}
		}
		for i, place := range it.program.Outputs {
			copy(outputs[i][from:], operand(place))
		}
	}
}
