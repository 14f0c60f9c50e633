package linear

import (
	"math"

	"gputrain/internal/exact"
	"gputrain/internal/qp"
)

// rounding is the share of a group's Σ|β| that is no more than the error of Newton's steps.
const rounding = 1e-13

func groupSum(p *qp.Problem, beta []float64, group int) float64 {
	var sum exact.Sum
	for v, value := range beta {
		if p.GroupOf(v) == group {
			sum.Add(value, 1)
		}
	}
	return sum.Value()
}

// restoreSum gives a group its fixed sum, which Newton's method meets only in the limit. It moves the
// free variables if they have the room, since that changes no variable's state.
func restoreSum(p *qp.Problem, beta []float64, group int, sum float64) {
	each := func(visit func(v int)) {
		for v := range beta {
			if p.GroupOf(v) == group {
				visit(v)
			}
		}
	}
	slack := func(v int) float64 { return min(beta[v]-p.Lower[v], p.Upper[v]-beta[v]) }
	var size, freeRoom float64
	each(func(v int) { size, freeRoom = size+math.Abs(beta[v]), freeRoom+slack(v) })
	missing := sum - groupSum(p, beta, group)

	// Variables that are free only by rounding would set the bias, where it should be the gap's midpoint.
	if freeRoom <= rounding*size {
		each(func(v int) {
			bound := p.Lower[v]
			if p.Upper[v]-beta[v] < beta[v]-bound {
				bound = p.Upper[v]
			}
			missing, beta[v] = missing+(beta[v]-bound), bound
		})
		freeRoom = 0
		if math.Abs(missing) <= 2*rounding*size {
			return
		}
	}
	room := slack
	if freeRoom < math.Abs(missing) {
		room = func(v int) float64 {
			if missing > 0 {
				return p.Upper[v] - beta[v]
			}
			return beta[v] - p.Lower[v]
		}
	}
	total := 0.0
	each(func(v int) { total += room(v) })
	if total > 0 {
		each(func(v int) { beta[v] = min(p.Upper[v], max(p.Lower[v], beta[v]+missing*(room(v)/total))) })
	}
}
