package linear

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/buffer"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/design"
)

// sweepBudget returns the number of visits to a variable that cost about as much as Newton's method,
// or 0 where that is too few to converge in.
func (f *fit) sweepBudget() int {
	const typicalSteps, fewestSweeps, mostSweeps = 30, 20, 150
	count := float64(len(f.variables))
	budget := mostSweeps * count
	if f.system.size <= maxFactored {
		budget = min(budget, typicalSteps*design.FactorCost(f.system.size)/(2*f.rows.Cost+32))
	}
	if budget < fewestSweeps*count {
		return 0
	}
	return int(budget)
}

// descendByCoordinates tries coordinate descent, in random order and with shrinking. On wide data such
// as text, the rows are nearly orthogonal, and that ends long before Newton's method would;
// otherwise it leaves a start for it. It reports whether the gap seems closed.
//
// Each group's sum is kept by an augmented Lagrangian: the excess is penalised, which adds
// penalty·excess to the bias, and after each sweep that much joins the bias for good.
func (f *fit) descendByCoordinates(ctx context.Context, budget int) (closed bool) {
	columns, count := f.rows.Columns, len(f.variables)
	w, bias := f.point[:columns], f.point[columns:]
	copy(w, f.weights(f.beta()))
	penalty := 0.02 * f.meanLength
	targets, curvatures := make([]float64, count), make([]float64, count)
	for i := range f.variables {
		x := &f.variables[i]
		_, values := f.rows.Row(x.row)
		curvatures[i] = floats.Dot(values, values) + penalty
		targets[i] = f.problem.Linear[f.index(x)]
		if total := floats.Sum(f.sums[:]); total != 0 {
			targets[i] -= total * f.rows.Dot(x.row, f.centre)
		}
	}

	random, active := rand.New(rand.NewPCG(1, 1)), buffer.Sequence(count)
	var excess [qp.MaxGroups]float64
	safe, recheck := math.Inf(1), math.Inf(1) // A variable this far from violating is left out.
	for ; budget > 0 && penalty > 0; f.system.steps++ {
		budget -= len(active) + 16
		random.Shuffle(len(active), func(i, j int) { active[i], active[j] = active[j], active[i] })
		whole, kept, worst := len(active) == count, active[:0], 0.0
		for k, i := range active {
			if k%4096 == 0 && ctx.Err() != nil {
				return false
			}
			x := &f.variables[i]
			g := targets[i] - f.rows.Dot(x.row, w) - bias[x.group]
			if x.beta == x.lower && g < -safe || x.beta == x.upper && g > safe {
				continue
			}
			kept = append(kept, i)
			beta := min(x.upper, max(x.lower, x.beta+g/curvatures[i]))
			if step := beta - x.beta; step != 0 {
				f.rows.AddTo(w, step, x.row)
				x.beta, x.centre, worst = beta, beta, max(worst, math.Abs(g))
				excess[x.group], bias[x.group] = excess[x.group]+step, bias[x.group]+penalty*step
			}
		}
		for group := range bias {
			bias[group], worst = bias[group]+penalty*excess[group], max(worst, penalty*math.Abs(excess[group]))
		}
		target := f.tolerance(bias) / 4
		active, safe = kept, worst
		if whole && worst < target {
			return true
		} else if whole {
			recheck = max(target, worst/100)
		} else if worst < recheck {
			active = buffer.Sequence(count)
		}
	}
	return false
}
