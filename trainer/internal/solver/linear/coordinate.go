package linear

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/buffer"
	"gputrain/internal/prefetch"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/design"
)

const (
	firstScreen = 2 // comes after so many sweeps
	// A variable is left out while it is further from violating than this share of the worst violation.
	safeShare = 0.5
	// overshoot lengthens each step, as in successive over-relaxation. On text, that saves a tenth of the visits.
	overshoot = 1.2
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

// coordinates is a descent on one variable at a time.
//
// Each group's sum is kept by an augmented Lagrangian: the excess is penalised, which adds
// penalty·excess to the bias, and after each sweep that much joins the bias for good.
type coordinates struct {
	*fit
	w, bias    []float64
	penalty    float64
	excess     [qp.MaxGroups]float64
	targets    []float64 // by variable
	violations []float64 // by variable, at its last visit
	random     *rand.Rand
	budget     int // of visits
}

// descendByCoordinates tries coordinate descent, in random order and with shrinking. On wide data such
// as text, the rows are nearly orthogonal, and that ends long before Newton's method would;
// otherwise it leaves a start for it. It reports whether the gap seems closed.
func (f *fit) descendByCoordinates(ctx context.Context, budget int) (closed bool) {
	c, active := f.newCoordinates(budget), buffer.Sequence(len(f.variables))
	worst, recheck := math.Inf(1), 0.0
	for sweep := 1; c.budget > 0 && c.penalty > 0 && ctx.Err() == nil; sweep++ {
		f.system.steps++
		active, worst = c.sweep(ctx, active, safeShare*worst)
		c.focus(ctx, active, worst)
		worst = max(worst, c.moveBiases())
		if sweep != firstScreen && !(worst < recheck) {
			continue
		}
		target := f.tolerance(c.bias) / 3
		if active, worst = c.screen(active[:0]); worst < target {
			return true
		}
		recheck = max(target, worst/100)
	}
	return false
}

func (f *fit) newCoordinates(budget int) *coordinates {
	columns, count := f.rows.Columns, len(f.variables)
	c := &coordinates{
		fit: f, w: f.point[:columns], bias: f.point[columns:], penalty: 0.02 * f.meanLength, budget: budget,
		targets: make([]float64, count), violations: make([]float64, count), random: rand.New(rand.NewPCG(1, 1)),
	}
	copy(c.w, f.weights(f.beta()))
	total := floats.Sum(f.sums[:])
	for i := range f.variables {
		x := &f.variables[i]
		c.targets[i] = f.problem.Linear[f.index(x)]
		if total != 0 {
			c.targets[i] -= total * f.rows.Dot(x.row, f.centre)
		}
	}
	return c
}

// violation returns by how much a gradient asks the variable to move. It is negative where a bound holds it.
func (x *variable) violation(gradient float64) float64 {
	switch x.beta {
	case x.lower:
		return gradient
	case x.upper:
		return -gradient
	}
	return math.Abs(gradient)
}

// sweep steps on each active variable. It drops those that are more than safe from violating, and returns
// the rest and the worst violation.
func (c *coordinates) sweep(ctx context.Context, active []int32, safe float64) (kept []int32, worst float64) {
	c.budget -= len(active) + 16
	c.random.Shuffle(len(active), func(i, j int) { active[i], active[j] = active[j], active[i] })
	kept = active[:0]
	for k, i := range active {
		if k%4096 == 0 && ctx.Err() != nil {
			break
		}
		if k+2 < len(active) { // Each visit would wait for its variable, and then for its row.
			later := active[k+2]
			prefetch.Slice(c.variables[later : later+1])
			prefetch.Slice(c.targets[later : later+1])
			c.rows.Prefetch(c.variables[active[k+1]].row)
		}
		x := &c.variables[i]
		g := c.targets[i] - c.rows.Dot(x.row, c.w) - c.bias[x.group]
		if c.violations[i] = x.violation(g); c.violations[i] < -safe {
			continue
		}
		kept = append(kept, i)
		beta := min(x.upper, max(x.lower, x.beta+overshoot*g/(c.rows.SquaredLengths[x.row]+c.penalty)))
		if step := beta - x.beta; step != 0 {
			c.rows.AddTo(c.w, step, x.row)
			x.beta, x.centre, worst = beta, beta, max(worst, math.Abs(g))
			c.excess[x.group] += step
			c.bias[x.group] += c.penalty * step
		}
	}
	return kept, worst
}

// focus sweeps again and again over the worst violators, if they are few. Rows that are nearly equal undo each
// other's steps, and would otherwise hold up all the others for as many sweeps as they need.
func (c *coordinates) focus(ctx context.Context, active []int32, worst float64) {
	const nearWorst, effort = 0.25, 4 // The extra visits are at most one in so many.
	var few []int32
	for _, i := range active {
		if c.violations[i] > nearWorst*worst {
			few = append(few, i)
		}
	}
	for left, now := len(active)/effort, worst; 2*len(few) < left && now > nearWorst*worst; left -= len(few) + 16 {
		few, now = c.sweep(ctx, few, math.Inf(1))
	}
}

// moveBiases ends a sweep, and returns the largest move.
func (c *coordinates) moveBiases() (largest float64) {
	for group := range c.bias {
		c.bias[group] += c.penalty * c.excess[group]
		largest = max(largest, c.penalty*math.Abs(c.excess[group]))
	}
	return largest
}

// screen measures all variables, which threads can share. It appends to active those that may soon violate,
// and returns the worst violation too.
func (c *coordinates) screen(active []int32) (_ []int32, worst float64) {
	c.budget -= len(c.variables) / 2
	outputs := c.rows.Outputs(c.problem.Rows, c.w)
	for i := range c.variables {
		x := &c.variables[i]
		c.violations[i] = x.violation(c.targets[i] - outputs[c.index(x)%len(outputs)] - c.bias[x.group])
		worst = max(worst, c.violations[i], c.penalty*math.Abs(c.excess[x.group]))
	}
	for i, violation := range c.violations {
		if violation >= -safeShare*worst {
			active = append(active, int32(i))
		}
	}
	return active, worst
}
