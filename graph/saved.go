package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// MarshalText returns the operation's name.
func (op Op) MarshalText() ([]byte, error) { return []byte(op.String()), nil }

// UnmarshalText reads an operation's name.
func (op *Op) UnmarshalText(name []byte) error {
	number := slices.Index(opNames[:], string(name))
	if number < 0 {
		return fmt.Errorf("the operation %q is unknown", name)
	}
	*op = Op(number)
	return nil
}

// Validate checks that a program can be saved, and that one that was read can be run.
func (p *Program) Validate() error {
	if len(p.Code) < len(p.Inputs) {
		return errors.New("the program has fewer instructions than inputs")
	}
	for place, in := range p.Code {
		switch {
		case in.Op >= Ops || (in.Op == Input) != (place < len(p.Inputs)):
			return fmt.Errorf("instruction %d has the wrong operation", place)
		case !in.readsBefore(place):
			return fmt.Errorf("instruction %d has the wrong operands", place)
		case math.IsNaN(in.Value) || math.IsInf(in.Value, 0):
			return fmt.Errorf("a constant is %v", in.Value)
		}
	}
	for _, place := range p.Outputs {
		if place < 0 || place >= len(p.Code) {
			return fmt.Errorf("the output %d is no instruction", place)
		}
	}
	return nil
}

// readsBefore reports whether the instruction has the operands of its operation, all before the given place.
func (in Instruction) readsBefore(place int) bool {
	if in.Op.Operands() == 0 {
		return in.A == 0 && in.B == 0
	}
	return min(in.A, in.B) >= 0 && max(in.A, in.B) < place && (in.Op.Operands() == 2 || in.A == in.B)
}
