package qp

import "gonum.org/v1/gonum/floats"

// Follow starts a problem from the solution of the same problem under a smaller C, whose bounds and sums
// are all smaller by one factor. It takes the best multiple of that solution.
func (p *Problem) Follow(before *Problem, solved *Solution) {
	atBound := func(v int) bool {
		beta := solved.Beta[v]
		return beta != 0 && (beta == before.Lower[v] || beta == before.Upper[v])
	}
	ratio := (p.Upper[0] - p.Lower[0]) / (before.Upper[0] - before.Lower[0])
	factor := ratio // as sums that are not 0 need
	if p.Start == nil {
		factor = 1 // A solution that no bound holds back is still the solution.
		for v := range solved.Beta {
			if atBound(v) {
				gain := floats.Dot(p.Linear, solved.Beta)
				factor = max(1, min(ratio, gain/(2*(solved.Objective+gain))))
				break
			}
		}
		if !(factor >= 1) {
			return
		}
	}

	p.Start, p.Precision = make([]float64, len(solved.Beta)), solved.Precision
	for v, beta := range solved.Beta {
		p.Start[v] = max(p.Lower[v], min(p.Upper[v], beta*factor))
		if factor == ratio && atBound(v) {
			p.Start[v] = p.Lower[v] + p.Upper[v] // One of them is 0.
		}
	}
	if solved.Outputs != nil {
		p.StartOutputs = floats.ScaleTo(make([]float64, len(p.Rows)), factor, solved.Outputs)
	}
}
