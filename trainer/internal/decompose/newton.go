package decompose

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/symmetric"
)

// ridge is added to the diagonal, relatively, so that the rounding of the kernel values leaves the
// matrix positive definite.
var ridge = [...]float64{backend.Single: 4e-6, backend.Double: 1e-12}

// newtonPrice returns the time of a Newton step on so many free variables, in pair steps on so many rows.
// Taking one only after that many pair steps bounds what it can waste, and leaves easy problems alone.
func newtonPrice(free, rows int) int {
	f := float64(free)
	nanoseconds := 3000 + 15*f*f + f*f*f/25
	return 2*free + int(nanoseconds/(40+float64(rows)/4))
}

func (p *subproblem[T]) freeVariables() []int {
	free, count := buffer.Resize(p.free, len(p.variables)), 0
	for place := range p.variables {
		free[count], count = place, count+p.variables[place].free()
	}
	p.free = free[:count]
	return p.free
}

// free returns 1 if the variable lies strictly between its bounds, and otherwise 0.
func (v *variable[T]) free() int {
	return branchless.Count(v.lower < v.beta) & branchless.Count(v.beta < v.upper)
}

// newton moves the free variables to their joint minimum, holding each at the first bound that it meets.
// Pair steps need millions of steps for that where the block is ill-conditioned, as at a large C. It
// returns the variables' steps, or nil if the block is not positive definite. If the context ends, it
// stops part of the way.
//
// With K = UᵀU, the gradient is held as z = U⁻ᵀg. A constraint aᵀstep = 0 projects U⁻ᵀa out of it, and
// the step to the minimum is then U⁻¹z.
func (p *subproblem[T]) newton(ctx context.Context, free []int, kernel []T, stride int, ridge float64) []float64 {
	n := len(free)
	factor, z := symmetric.New(parallel.NewPool(1), n), make([]float64, n)
	var sums [qp.MaxGroups][]float64
	for k := range sums {
		sums[k] = make([]float64, n)
	}
	rows := make([]int, n)
	for a, place := range free {
		rows[a] = place % p.rows
	}
	for a, place := range free {
		v, line, row := &p.variables[place], kernel[rows[a]*stride:], factor.Row(a)
		for b := a; b < n; b++ {
			row[b] = float64(line[rows[b]])
		}
		row[a] *= 1 + ridge
		z[a], sums[v.group][a] = float64(p.groups[v.group].gradient[rows[a]]+v.offset), 1
	}
	if factor.Factor(ctx) != nil {
		return nil
	}
	factor.SolveTransposed(z)

	var constraints [][]float64 // orthonormal
	constrain := func(a []float64) {
		factor.SolveTransposed(a)
		for _, q := range constraints {
			floats.AddScaled(a, -floats.Dot(q, a), q)
		}
		if length := math.Sqrt(floats.Dot(a, a)); length > 0 {
			floats.Scale(1/length, a)
			floats.AddScaled(z, -floats.Dot(a, z), a)
			constraints = append(constraints, a)
		}
	}
	for _, members := range sums {
		constrain(append([]float64(nil), members...))
	}

	steps, direction := make([]float64, n), make([]float64, n)
	for len(constraints) < n && ctx.Err() == nil {
		copy(direction, z)
		factor.SolveFactor(direction)
		share, blocked := p.longestMove(free, direction, &sums)
		for a, d := range direction {
			if v := &p.variables[free[a]]; d != 0 {
				before := v.beta
				v.beta = min(v.upper, max(v.lower, advance(before, share*d, v.boundToward(d))))
				steps[a] += v.beta - before
			}
		}
		if blocked < 0 {
			break
		}
		floats.Scale(1-share, z)
		held := make([]float64, n)
		held[blocked], sums[p.variables[free[blocked]].group][blocked] = 1, 0
		constrain(held)
	}
	return steps
}

// longestMove rids a direction of rounding: it leaves only the members of each group moving, with their
// sum unchanged. It returns the share of it, at most 1, that the bounds allow, and the variable that
// sets that share, or −1.
func (p *subproblem[T]) longestMove(free []int, direction []float64, members *[qp.MaxGroups][]float64) (share float64, blocked int) {
	var means [qp.MaxGroups]float64
	for k, group := range members {
		means[k] = floats.Dot(group, direction) / max(1, floats.Sum(group))
	}
	if !finite(floats.Sum(direction)) {
		clear(direction)
		return 0, -1
	}
	share, blocked = 1, -1
	for a, place := range free {
		v := &p.variables[place]
		direction[a] = (direction[a] - means[v.group]) * members[v.group][a]
		if room := (v.boundToward(direction[a]) - v.beta) / direction[a]; direction[a] != 0 && room < share {
			share, blocked = room, a
		}
	}
	return share, blocked
}

func (v *variable[T]) boundToward(direction float64) float64 {
	if direction > 0 {
		return v.upper
	}
	return v.lower
}
