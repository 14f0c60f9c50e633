package bsvm

import (
	"math"

	"gputrain/internal/simd"
	"gputrain/trainer/internal/decompose"
)

// subproblem is the problem restricted to a working set. Side 0 ranks the rows that can rise by g, and
// side 1 those that can fall by −g.
type subproblem struct {
	window    decompose.Window
	routines  *simd.Routines[float64]
	sides     [2]struct{ gradient, shifts []float64 }
	minusOnes []float64
}

func (p *subproblem) setShifts(s *decompose.State, place int) {
	for queue, side := range p.sides {
		side.shifts[place] = float64(s.Shift(queue, p.window.Rows[place]))
	}
}

func (p *subproblem) load(s *decompose.State) {
	if p.routines == nil {
		p.routines = simd.For[float64](simd.Best())
	}
	n := len(p.window.Gradient)
	p.minusOnes = simd.Aligned(p.minusOnes, n)
	rise, fall := &p.sides[0], &p.sides[1]
	rise.gradient, fall.gradient = p.window.Gradient, simd.Aligned(fall.gradient, n)
	rise.shifts, fall.shifts = simd.Aligned(rise.shifts, n), simd.Aligned(fall.shifts, n)
	for place := range n {
		rise.gradient[place] -= s.Solution.Bias[0]
		fall.gradient[place], p.minusOnes[place] = -rise.gradient[place], -1
		if place < len(p.window.Rows) {
			p.setShifts(s, place)
		} else {
			rise.shifts[place], fall.shifts[place] = math.Inf(-1), math.Inf(-1)
		}
	}
}

// subtract takes step·(K + 1) of the row at a place from g, and finds the worst violator: its place,
// its side, and the size of its gradient.
func (p *subproblem) subtract(place int, step float64) (worst, side int, size float64) {
	row, rise, fall := p.window.Kernel(place), &p.sides[0], &p.sides[1]
	up, riser := p.routines.Step(&rise.gradient[0], &rise.shifts[0], &row[0], &p.minusOnes[0], step, len(row))
	down, faller := p.routines.Step(&fall.gradient[0], &fall.shifts[0], &row[0], &p.minusOnes[0], -step, len(row))
	if up >= down {
		return riser, 0, up
	}
	return faller, 1, down
}

// improve moves the worst violator by g/(K + 1), clipped, until none exceeds the target.
func (p *subproblem) improve(s *decompose.State, positions []int32, target float64) (moved bool, err error) {
	if err := p.window.Open(s, positions); err != nil {
		return false, err
	}
	p.load(s)
	place, side, size := p.subtract(0, 0)
	for steps := 1; size >= target && steps <= stepsPerRow*len(positions); steps++ {
		variable, room := mover(s, int(p.window.Rows[place]), side)
		curvature := p.window.Kernel(place)[place] + 1
		step := min(size/max(curvature, simd.MinCurvature), room)
		s.Solution.Objective -= step * (size - step*curvature/2)
		if side == 1 {
			step = -step
		}
		place, side, size = p.move(s, place, variable, step)
		if steps%(newtonAfter*len(positions)) == 0 {
			p.newton(s)
			place, side, size = p.subtract(0, 0)
		}
	}
	return p.window.Close()
}

// move adds a step to a variable of the row at a place, and returns what subtract does.
func (p *subproblem) move(s *decompose.State, place, variable int, step float64) (worst, side int, size float64) {
	p.window.Move(place, variable, step)
	p.setShifts(s, place)
	s.Solution.Bias[0], s.Solution.Steps = s.Solution.Bias[0]+step, s.Solution.Steps+1
	return p.subtract(place, step)
}

// mover returns the variable of a row that most wants to move to a side, and its room there.
func mover(s *decompose.State, row, side int) (variable int, room float64) {
	p, best := s.Problem, math.Inf(-1)
	for v := row; v < len(p.Linear); v += len(p.Rows) {
		priority, space := p.Linear[v], p.Upper[v]-s.Solution.Beta[v]
		if side == 1 {
			priority, space = -p.Linear[v], s.Solution.Beta[v]-p.Lower[v]
		}
		if space > 0 && priority > best {
			variable, room, best = v, space, priority
		}
	}
	return variable, room
}
