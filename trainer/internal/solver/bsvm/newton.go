package bsvm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/decompose"
)

// freeVariable is a variable of the working set that lies strictly between its bounds.
type freeVariable struct{ place, index int }

// newton moves all free variables at once toward their common optimum, as far as their bounds allow.
// Single steps crawl where K + 1 is nearly singular, as it is under a wide or a linear kernel.
func (p *subproblem) newton(s *decompose.State) {
	problem, beta := s.Problem, s.Solution.Beta
	var free []freeVariable
	var gradient []float64
	for place, row := range p.window.Rows {
		for v := int(row); v < len(beta); v += len(problem.Rows) {
			if problem.Free(v, beta[v]) {
				free = append(free, freeVariable{place, v})
				gradient = append(gradient, p.window.Gradient[place]+(problem.Linear[v]-problem.Linear[row]))
			}
		}
	}
	direction := p.direction(free, gradient)
	if direction == nil {
		return
	}
	slope, curvature, length := floats.Dot(gradient, direction), 0.0, math.Inf(1)
	for a, v := range free {
		row := p.window.Kernel(v.place)
		for b, w := range free {
			curvature += direction[a] * (row[w.place] + 1) * direction[b]
		}
		if direction[a] > 0 {
			length = min(length, (problem.Upper[v.index]-beta[v.index])/direction[a])
		} else if direction[a] < 0 {
			length = min(length, (problem.Lower[v.index]-beta[v.index])/direction[a])
		}
	}
	if curvature > 0 {
		length = min(length, slope/curvature)
	}
	if !(slope > 0) || math.IsInf(length, 0) {
		return
	}
	s.Solution.Objective -= length * (slope - length*curvature/2)
	for a, v := range free {
		step := min(problem.Upper[v.index]-beta[v.index], max(problem.Lower[v.index]-beta[v.index], length*direction[a]))
		p.move(s, v.place, v.index, step)
	}
}

// direction returns (K + 1)⁻¹·gradient over the free variables, with the least ridge that lets the
// matrix be factored. It returns nil where none does, as under an indefinite kernel.
func (p *subproblem) direction(free []freeVariable, gradient []float64) []float64 {
	matrix := symmetric.New(parallel.NewPool(1), len(free))
	for ridge := 1e-11; ridge < 1e-3; ridge *= 1000 {
		for a, v := range free {
			row, kernel := matrix.Row(a), p.window.Kernel(v.place)
			for b := a; b < len(free); b++ {
				row[b] = kernel[free[b].place] + 1
			}
			row[a] *= 1 + ridge
		}
		if matrix.Factor(context.Background()) == nil { // It takes milliseconds at most.
			direction := append([]float64(nil), gradient...)
			matrix.Solve(direction)
			return direction
		}
	}
	return nil
}
