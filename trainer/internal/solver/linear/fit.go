package linear

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/exact"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/design"
)

const (
	maxCycles = 200
	// σ grows by cycleSteps over the last cycle's Newton steps, within these bounds.
	cycleSteps, leastGrowth, mostGrowth = 20, 1.2, 8
	retreat                             = 5
	firstAccuracy                       = 0.01
	// biasAllowance is the error that the bias may have, in tolerances.
	biasAllowance = 10
	// maxSetbacks is the number of checks in a row that may fail to narrow the gap.
	maxSetbacks = 6
	// leastMargin is the share of its first residuals below which a ν-SVC margin counts as none.
	leastMargin = 1e-11
)

// fit takes one problem through its cycles.
type fit struct {
	problem *qp.Problem
	newton
	centre     []float64 // of the rows
	sums       [qp.MaxGroups]float64
	scale      float64 // of the residuals at the start, or if those are all 0 after the first cycle
	meanLength float64 // squared, of the centred rows
	leverage   float64 // the largest product of a centred row with the centre
	cycles     int
	progress   func(done float64)
}

func newFit(rows *design.Rows, centre []float64, problem *qp.Problem, progress func(float64)) *fit {
	f := &fit{problem: problem, centre: centre, progress: progress}
	size := rows.Columns + problem.Groups()
	f.newton = newton{
		rows: rows, variables: make([]variable, 0, len(problem.Linear)),
		point: make([]float64, size), gradient: make([]float64, size),
	}
	f.leverage = floats.Norm(rows.Outputs(problem.Rows, centre), math.Inf(1))
	meanRange := 0.0
	for i, row := range problem.Rows {
		f.meanLength += rows.SquaredLengths[row] / float64(len(problem.Rows))
		for v := i; v < len(problem.Linear); v += len(problem.Rows) {
			x := variable{id: int32(len(f.variables)), row: row, group: int32(problem.GroupOf(v))}
			x.lower, x.upper = problem.Lower[v], problem.Upper[v]
			if problem.Start != nil {
				x.beta, x.centre = problem.Start[v], problem.Start[v]
			}
			f.variables = append(f.variables, x)
			meanRange += (x.upper - x.lower) / float64(len(problem.Linear))
		}
	}
	for group := range problem.Groups() {
		f.sums[group] = groupSum(problem, problem.Start, group)
	}
	// Sums that cancel but for rounding are meant to cancel.
	if math.Abs(floats.Sum(f.sums[:])) <= 1e3*rounding*math.Abs(f.sums[0]) {
		f.sums[1] = -f.sums[0]
	}
	f.system = newSystem(rows, size, len(f.variables), meanRange)
	f.sharpness = 1 / (meanRange * f.meanLength)
	return f
}

// index returns the problem's number for a variable.
func (f *fit) index(x *variable) int {
	perRow := len(f.problem.Linear) / len(f.problem.Rows)
	return int(x.id)%perRow*len(f.problem.Rows) + int(x.id)/perRow
}

// weights returns Σβx over the centred rows.
func (f *fit) weights(beta []float64) []float64 {
	return f.rows.Combine(f.problem.Rows, func(i int) float64 { return f.problem.Coefficient(beta, i) })
}

// refresh recomputes what Newton's steps only update. The rows were centred on c, so their true
// weights are w + Sc, S being the fixed Σβ.
func (f *fit) refresh(ctx context.Context) error {
	columns := f.rows.Columns
	beta := f.beta()
	floats.SubTo(f.gradient[:columns], f.point[:columns], f.weights(beta))
	for group := range f.problem.Groups() {
		f.gradient[columns+group] = f.sums[group] - groupSum(f.problem, beta, group)
	}
	whole := floats.AddScaledTo(make([]float64, columns), f.point[:columns], floats.Sum(f.sums[:]), f.centre)
	outputs := f.rows.Outputs(f.problem.Rows, whole)
	for i := range f.variables {
		x := &f.variables[i]
		v := f.index(x)
		x.residual = f.problem.Linear[v] - outputs[v%len(outputs)] - f.point[columns+int(x.group)]
	}
	return ctx.Err()
}

func (f *fit) beta() []float64 {
	beta := make([]float64, len(f.variables))
	for i := range f.variables {
		beta[f.index(&f.variables[i])] = f.variables[i].beta
	}
	return beta
}

// start begins from w = 0, with each bias at the mean of its residuals.
func (f *fit) start(ctx context.Context) error {
	if err := f.refresh(ctx); err != nil {
		return err
	}
	var means, counts [qp.MaxGroups]float64
	for _, x := range f.variables {
		counts[x.group]++
		means[x.group] += (x.residual - means[x.group]) / counts[x.group]
	}
	copy(f.point[f.rows.Columns:], means[:])
	for i := range f.variables {
		x := &f.variables[i]
		x.residual -= means[x.group]
		f.scale += math.Abs(x.residual) / float64(len(f.variables))
	}
	if f.scale > 0 {
		f.sharpness = min(f.sharpness, 1/f.scale)
	}
	f.sharpness = min(f.sharpness, 1/f.problem.Tolerance)
	return nil
}

// tolerance is the gap to reach, given the groups' biases.
func (f *fit) tolerance(bias []float64) float64 {
	if f.problem.Relative {
		return max(f.problem.Tolerance*(bias[1]-bias[0])/2, leastMargin*f.scale)
	}
	return f.problem.Tolerance
}

func (f *fit) solved(s *qp.Solution) bool { return s.Gap < f.tolerance(s.Bias[:]) }

func (f *fit) solve(ctx context.Context) *qp.Solution {
	err := f.start(ctx)
	if budget := f.sweepBudget(); budget > 0 && err == nil {
		if f.descendByCoordinates(ctx, budget) {
			if solution := f.assess(); f.solved(solution) {
				return solution
			}
		}
		err = f.refresh(ctx)
	}
	var best *qp.Solution
	for accuracy, setbacks := firstAccuracy, 0; err == nil; accuracy /= 100 {
		if err = f.approach(ctx, accuracy); err != nil {
			break
		}
		solution := f.assess()
		if f.solved(solution) {
			return solution
		}
		setbacks++
		if best == nil || solution.Gap < 0.7*best.Gap {
			best, setbacks = solution, 0
		}
		err = f.refresh(ctx)
		if setbacks == maxSetbacks {
			err = ErrPrecision
		}
	}
	if last := f.assess(); best == nil || last.Gap < best.Gap {
		best = last
	}
	best.Unfinished = err
	return best
}

// approach runs cycles until one hardly moves β. A cycle's β solves the problem with each p moved by
// (β − centre)/σ, so the largest of those moves bounds the gap, as far as Newton's method was exact.
func (f *fit) approach(ctx context.Context, accuracy float64) error {
	for ; f.cycles < maxCycles; f.cycles++ {
		before := f.system.steps
		if f.problem.StepsLeft(before) == 0 {
			return qp.ErrMaxSteps
		}
		if err := f.minimise(ctx, accuracy, f.tolerance(f.point[f.rows.Columns:])); err != nil {
			return err
		}
		steps := float64(f.system.steps - before)
		if steps >= maxSteps { // σ has grown too fast, and this β would be a bad centre.
			f.sharpness /= retreat
			continue
		}
		moved := f.recentre()
		if f.scale == 0 {
			f.scale = moved
		}
		tolerance := f.tolerance(f.point[f.rows.Columns:])
		if !(moved > tolerance/2) {
			return nil
		}
		f.progress(max(0, math.Log(f.scale/moved)/math.Log(max(2, 2*f.scale/tolerance))))
		growth := max(leastGrowth, min(mostGrowth, cycleSteps/steps))
		f.sharpness = min(f.sharpness*growth, 4/tolerance) // There, no move can exceed the tolerance.
	}
	return ErrPrecision
}

// recentre moves the centre to β, and returns the largest (β − centre)/σ that there was.
func (f *fit) recentre() (moved float64) {
	for i := range f.variables {
		x := &f.variables[i]
		if x.beta != x.centre {
			moved = max(moved, math.Abs(x.beta-x.centre)/(x.upper-x.lower))
			x.centre = x.beta
		}
	}
	return moved / f.sharpness
}

// assess makes β feasible, and judges it by its own weights rather than by Newton's.
func (f *fit) assess() *qp.Solution {
	solution := &qp.Solution{Beta: f.beta(), Precision: backend.Double, Steps: f.system.steps}
	for group := range f.problem.Groups() {
		restoreSum(f.problem, solution.Beta, group, f.sums[group])
	}
	whole := f.weights(solution.Beta)
	total := floats.Sum(f.sums[:])
	floats.AddScaled(whole, total, f.centre)
	// The centre's own output is the same for every row, so it is kept out of the gap's rounding.
	f.problem.Assess(solution, f.rows.Outputs(f.problem.Rows, whole))
	shared := floats.Dot(f.centre, whole)
	solution.Objective += total * shared / 2
	for group := range f.problem.Groups() {
		solution.Bias[group] -= shared
	}
	// A model has no centre, so what rounding leaves of the sums moves its bias by up to this much.
	slip := math.Abs(exact.Total(solution.Beta)-total) * f.leverage
	solution.Gap = max(solution.Gap, slip/biasAllowance)
	if f.problem.Relative && solution.Bias[1]-solution.Bias[0] < 4*leastMargin*f.scale {
		solution.Bias[1] = solution.Bias[0]
	}
	return solution
}
