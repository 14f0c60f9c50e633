package qp

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/branchless"
)

// MaxRatio is the largest step in C to Follow. A multiple of a solution has as many times the rounding
// error in its sums, and no solver takes that out again.
const MaxRatio = 1e3

// Outgrown reports whether a solution also solves the problem under every larger C: it does if the sums
// are 0, and no bound that grows with C holds it back.
func (p *Problem) Outgrown(solved *Solution) bool {
	bounded, _ := p.census(solved.Beta)
	return bounded == 0 && p.zeroSums() && solved.Unfinished == nil
}

// census counts the variables that are at their bound other than 0, and those that are not 0.
func (p *Problem) census(betas []float64) (bounded, nonZero int) {
	lower, upper := p.Lower[:len(betas)], p.Upper[:len(betas)]
	for v, beta := range betas {
		size := math.Abs(beta)
		bounded, nonZero = bounded+branchless.Count(size >= upper[v]-lower[v]), nonZero+branchless.Count(size > 0)
	}
	return bounded, nonZero
}

func (p *Problem) zeroSums() bool { return p.Start == nil || p.followsZero }

// Follow turns a solved problem into the one whose C, and so whose bounds and sums, are ratio times as
// large. That starts from a multiple of the solution, and takes over the solution's storage.
func (p *Problem) Follow(solved *Solution, ratio float64) {
	// The ratio is what sums other than 0 need. It also spares each bounded variable a step of its own.
	factor := ratio
	bounded, nonZero := p.census(solved.Beta)
	p.followsZero = p.zeroSums()
	if p.followsZero && 2*bounded < nonZero {
		gain := floats.Dot(p.Linear, solved.Beta) // The objective is least at this multiple.
		factor = max(1, min(ratio, gain/(2*(solved.Objective+gain))))
	}
	floats.Scale(ratio, p.Lower)
	floats.Scale(ratio, p.Upper)
	p.Start, p.StartOutputs = nil, nil
	if !(factor >= 1) {
		return
	}
	// Rounding keeps the order of products, so the multiple is feasible, and by the ratio keeps to its bounds.
	p.Start, p.StartOutputs, p.Precision = solved.Beta, solved.Outputs, solved.Precision
	p.StartSquaredStepSum = factor * factor * solved.SquaredStepSum
	floats.Scale(factor, p.Start)
	floats.Scale(factor, p.StartOutputs)
}
