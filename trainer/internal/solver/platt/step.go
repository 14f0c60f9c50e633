package platt

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/simd"
)

// variable is a variable of the window.
type variable struct {
	index, place, group int
	offset              float64 // its gradient, less its row's
	rise, fall          float64 // its room
}

func (v *variable) free() bool { return v.rise > 0 && v.fall > 0 }

func (s *solver) gradient(v *variable) float64 { return s.window.Gradient[v.place] + v.offset }

func (s *solver) measureRoom(v *variable) {
	beta := s.Solution.Beta[v.index]
	v.rise, v.fall = s.Problem.Upper[v.index]-beta, beta-s.Problem.Lower[v.index]
}

// examine takes a step for each variable of the window's first rows that still violates, if it can.
func (s *solver) examine(rows int) {
	p := s.Problem
	s.variables = s.variables[:0]
	for place, row := range s.window.Rows {
		for index := int(row); index < len(p.Linear); index += len(p.Rows) {
			v := variable{index: index, place: place, group: p.GroupOf(index), offset: p.Linear[index] - p.Linear[row]}
			s.measureRoom(&v)
			s.variables = append(s.variables, v)
		}
	}
	slack := s.slack()
	for k := range s.variables[:rows*len(p.Linear)/len(p.Rows)] {
		v := &s.variables[k]
		if excess := s.gradient(v) - s.Solution.Bias[v.group]; excess > slack && v.rise > 0 || excess < -slack && v.fall > 0 {
			s.findPartner(v, slack)
		}
	}
}

// findPartner goes down Platt's hierarchy of choices until one gives a step.
func (s *solver) findPartner(v *variable, slack float64) {
	var farthest *variable
	gradient, distance := s.gradient(v), 0.0
	for k := range s.variables {
		if other := &s.variables[k]; other.group == v.group && other.free() {
			if d := math.Abs(gradient - s.gradient(other)); d > distance {
				farthest, distance = other, d
			}
		}
	}
	if farthest != nil && s.step(v, farthest, slack) {
		return
	}
	for _, free := range []bool{true, false} {
		start := s.random.IntN(len(s.variables))
		for _, part := range [][]variable{s.variables[start:], s.variables[:start]} {
			for k := range part {
				if other := &part[k]; other.group == v.group && other.free() == free && s.step(v, other, slack) {
					return
				}
			}
		}
	}
}

// step solves a pair in closed form, unless it is within the slack of being solved already. The bias
// then follows whichever of the two is free, or else lies between them.
func (s *solver) step(riser, faller *variable, slack float64) bool {
	difference := s.gradient(riser) - s.gradient(faller)
	if difference < 0 {
		riser, faller, difference = faller, riser, -difference
	}
	if !(difference > slack) || riser.rise == 0 || faller.fall == 0 {
		return false
	}
	up, down := s.window.Kernel(riser.place), s.window.Kernel(faller.place)
	curvature := up[riser.place] + down[faller.place] - 2*up[faller.place]
	size := min(difference/max(curvature, simd.MinCurvature), riser.rise, faller.fall)
	s.window.Move(riser.place, riser.index, size)
	s.window.Move(faller.place, faller.index, -size)
	s.measureRoom(riser)
	s.measureRoom(faller)
	floats.AddScaled(s.window.Gradient, -size, up)
	floats.AddScaled(s.window.Gradient, size, down)
	s.Solution.Objective -= size * (difference - size*curvature/2)
	s.Solution.Steps++

	switch bias := &s.Solution.Bias[riser.group]; {
	case riser.free():
		*bias = s.gradient(riser)
	case faller.free():
		*bias = s.gradient(faller)
	default:
		*bias = (s.gradient(riser) + s.gradient(faller)) / 2
	}
	return true
}
