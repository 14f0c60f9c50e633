package graph

import "math"

// builder assembles a Program. It folds constants and emits each distinct instruction once.
type builder struct {
	inputs []string
	code   []Instruction
	seen   map[Instruction]int
}

func newBuilder(inputs []string) *builder {
	return &builder{inputs: inputs, code: make([]Instruction, len(inputs)), seen: map[Instruction]int{}}
}

func (b *builder) intern(in Instruction) int {
	place, found := b.seen[in]
	if !found {
		place = len(b.code)
		b.code = append(b.code, in)
		b.seen[in] = place
	}
	return place
}

func (b *builder) constant(value float64) int {
	return b.intern(Instruction{Op: Constant, Value: value})
}

func (b *builder) is(place int, value float64) bool {
	return b.code[place] == Instruction{Op: Constant, Value: value}
}

func (b *builder) apply(op Op, x int) int { return b.emit(op, x, x) }

func (b *builder) emit(op Op, x, y int) int {
	switch {
	case b.code[x].Op == Constant && b.code[y].Op == Constant:
		return b.constant(op.Apply(b.code[x].Value, b.code[y].Value))
	case op == Mul && b.is(x, 1), op == Add && b.is(x, 0):
		return y
	case (op == Mul || op == Div) && b.is(y, 1), (op == Add || op == Sub) && b.is(y, 0):
		return x
	}
	return b.intern(Instruction{Op: op, A: x, B: y})
}

// power multiplies out a constant whole exponent, which also serves a negative base.
func (b *builder) power(base, exponent int) int {
	n := b.code[exponent].Value
	if b.code[exponent].Op != Constant || n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		return b.apply(Exp, b.emit(Mul, exponent, b.apply(Log, base)))
	}
	result := b.constant(1)
	for bits := int(math.Abs(n)); bits > 0; bits >>= 1 {
		if bits&1 == 1 {
			result = b.emit(Mul, result, base)
		}
		base = b.emit(Mul, base, base)
	}
	if n < 0 {
		return b.emit(Div, b.constant(1), result)
	}
	return result
}

// finish drops the instructions that no output needs.
func (b *builder) finish(outputs []int) *Program {
	needed := make([]bool, len(b.code))
	for _, place := range outputs {
		needed[place] = true
	}
	for i := len(b.code) - 1; i >= 0; i-- {
		if in := b.code[i]; needed[i] && in.Op.Operands() > 0 {
			needed[in.A], needed[in.B] = true, true
		}
	}
	program := &Program{Inputs: b.inputs}
	moved := make([]int, len(b.code))
	for i, in := range b.code {
		if needed[i] || in.Op == Input {
			moved[i] = len(program.Code)
			in.A, in.B = moved[in.A], moved[in.B]
			program.Code = append(program.Code, in)
		}
	}
	for _, place := range outputs {
		program.Outputs = append(program.Outputs, moved[place])
	}
	return program
}

// Only returns a program that computes just the given outputs, by their numbers in Outputs.
func (p *Program) Only(outputs ...int) *Program {
	places := make([]int, len(outputs))
	for i, output := range outputs {
		places[i] = p.Outputs[output]
	}
	return (&builder{inputs: p.Inputs, code: p.Code}).finish(places)
}
