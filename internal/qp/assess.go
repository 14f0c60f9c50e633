package qp

import (
	"math"

	"gputrain/internal/branchless"
)

// Tally is what some rows add to the figures of a solution.
type Tally struct {
	objective float64
	groups    [MaxGroups]groupTally
}

type groupTally struct {
	rise, fall float64 // the largest g that can rise, and the smallest that can fall
	freeSum    float64 // of g
	free       int
}

// Assess fills in a solution's Bias, Objective and Gap from its Beta. outputs[i] is (Kβ) at Rows[i].
func (p *Problem) Assess(s *Solution, outputs []float64) {
	p.Conclude(s, p.Tally(s.Beta, outputs, 0, len(outputs)))
}

// Tally does the part of Assess that concerns a range of rows.
func (p *Problem) Tally(beta, outputs []float64, from, to int) (tally Tally) {
	outputs = outputs[from:to]
	objective := 0.0
	for group := range p.Groups() {
		rise, negatedFall, freeSum, free := math.Inf(-1), math.Inf(-1), 0.0, 0
		for first := from; first < len(beta); first += len(p.Rows) {
			betas, linear := beta[first:][:len(outputs)], p.Linear[first:][:len(outputs)]
			lower, upper := p.Lower[first:][:len(outputs)], p.Upper[first:][:len(outputs)]
			for i, output := range outputs {
				if p.GroupOf(first+i) != group {
					continue
				}
				beta, g := betas[i], linear[i]-output
				objective += beta * (output/2 - linear[i])
				rises, falls := beta < upper[i], beta > lower[i]
				if rising := g + Barrier(rises); rising > rise {
					rise = rising
				}
				if falling := Barrier(falls) - g; falling > negatedFall {
					negatedFall = falling
				}
				isFree := branchless.Count(rises) & branchless.Count(falls)
				freeSum += math.Float64frombits(math.Float64bits(g) & -uint64(isFree)) // g if it is free, or else 0
				free += isFree
			}
		}
		tally.groups[group] = groupTally{rise, -negatedFall, freeSum, free}
	}
	tally.objective = objective
	return tally
}

// Conclude ends Assess, given tallies that cover all rows.
func (p *Problem) Conclude(s *Solution, tallies ...Tally) {
	s.Objective, s.Gap = 0, 0
	for _, tally := range tallies {
		s.Objective += tally.objective
	}
	for group := range p.Groups() {
		all := groupTally{rise: math.Inf(-1), fall: math.Inf(1)}
		for _, tally := range tallies {
			part := tally.groups[group]
			all = groupTally{max(all.rise, part.rise), min(all.fall, part.fall), all.freeSum + part.freeSum, all.free + part.free}
		}
		s.Gap = max(s.Gap, all.rise-all.fall)
		s.Bias[group] = Midpoint(all.rise, all.fall)
		if all.free > 0 {
			s.Bias[group] = all.freeSum / float64(all.free)
		}
	}
}

// Midpoint returns the middle of a gap. Where no variable can rise or none can fall, that end is
// infinite, and the other stands for both.
func Midpoint(rise, fall float64) float64 {
	switch {
	case math.IsInf(rise, 0) && math.IsInf(fall, 0):
		return 0
	case math.IsInf(rise, 0):
		return fall
	case math.IsInf(fall, 0):
		return rise
	}
	return (rise + fall) / 2
}
