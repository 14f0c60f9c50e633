package graph

import (
	"fmt"
	"math"
)

// Differentiate lowers a formula with its derivative in the first input. Gorgonia gets a few
// derivatives wrong, so it checks the result against finite differences.
func Differentiate(formula Formula, inputs ...string) (*Program, error) {
	program, err := Lower(formula, inputs, inputs[0])
	if err != nil {
		return nil, err
	}
	at := make([]float64, len(inputs))
	for _, others := range [][2]float64{{1, 0.43}, {-1, 0.43}, {2.3, 1.9}} {
		copy(at[1:], others[:])
		for _, x := range []float64{-2.71, -0.83, -0.19, 0.31, 1.27, 3.41} {
			const h = 1e-6
			eval := func(x float64) []float64 {
				at[0] = x
				return program.Eval(at...)
			}
			before, here, after := eval(x-h), eval(x), eval(x+h)
			left, right := (here[0]-before[0])/h, (after[0]-here[0])/h
			// At a kink, anything between the two sides is right. Outside the domain, NaN passes.
			slack := 1e-4*(math.Abs(left)+math.Abs(right)) + 1e-8*(1+math.Abs(here[0]))
			if here[1] < min(left, right)-slack || here[1] > max(left, right)+slack {
				return nil, fmt.Errorf("the derivative that Gorgonia gives at %s = %v is %.6g, but the values change by %.6g: "+
					"write the formula with other operations", inputs[0], x, here[1], (left+right)/2)
			}
		}
	}
	return program, nil
}

// Proportional reports whether an output is the first input times a constant, as far as the form of
// the program shows.
func (p *Program) Proportional(output int) bool {
	varying, proportional := p.Varying(len(p.Inputs)), make([]bool, len(p.Code))
	proportional[0] = true
	for i, in := range p.Code {
		switch a, b := proportional[in.A], proportional[in.B]; in.Op {
		case Add, Sub:
			proportional[i] = a && b
		case Mul:
			proportional[i] = a && !varying[in.B] || b && !varying[in.A]
		case Div:
			proportional[i] = a && !varying[in.B]
		}
	}
	return proportional[p.Outputs[output]]
}
