package decompose

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/qp"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

// pairOvershoot is the share by which a pair step goes past its minimum, once a block has taken a step for
// every two rows and so shown itself ill-conditioned. As in successive over-relaxation, that saves about a
// fifth of the remaining steps.
const pairOvershoot = 0.4

// stepsBetweenLooks is how often the pair steps look whether the job was stopped.
const stepsBetweenLooks = 1024

// Improve takes second-order pair steps on the rows at the given positions, until their gap is below
// target or maxSteps are taken, and then updates the device's gradient. It returns the positions that
// changed, which hold until the next call.
func (s *State) Improve(positions []int32, target float64, maxSteps int) ([]int32, error) {
	s.block.Positions = positions
	if err := s.Slot.Block(&s.block); err != nil {
		return nil, err
	}
	maxSteps = int(min(int64(maxSteps), s.Problem.StepsLeft(s.Solution.Steps)))
	if s.Solution.Precision == backend.Double {
		s.doubles.solve(s, s.block.Doubles, target, maxSteps)
	} else {
		s.singles.solve(s, s.block.Singles, target, maxSteps)
	}
	return s.update.Positions, s.Apply(s.update.Positions, s.update.Steps)
}

// Steps returns by how much the last Improve changed the coefficients at the positions that it returned.
func (s *State) Steps() []float64 { return s.update.Steps }

// Apply tells the device that the coefficients at the positions have changed, in Solution, by the steps.
func (s *State) Apply(positions []int32, steps []float64) error {
	s.changed = buffer.Resize(s.changed, len(positions))
	for k, position := range positions {
		s.changed[k] = s.Active[position]
	}
	s.noteRoom(s.changed)
	s.Solution.SquaredStepSum += floats.Dot(steps, steps)
	s.update.Positions, s.update.Steps, s.update.Shifts = positions, steps, s.shiftLists(s.update.Shifts, s.changed)
	return s.Slot.Update(&s.update)
}

// subproblem is the problem restricted to a working set, laid out for vector instructions. The variables
// stay in float64. The gradient is in T, as its distance from the bias, so that it keeps its digits as
// the gap closes.
type subproblem[T matrix.Float] struct {
	simd      *simd.Routines[T]
	rows      int
	plain     bool    // the problem has the usual form
	stretch   float64 // of the gradient and the offsets, which moves the minimum as far
	diagonal  []T
	zeros     []T
	free      []int         // scratch
	variables []variable[T] // variable v belongs to row v % rows
	groups    [qp.MaxGroups]group[T]
}

type variable[T matrix.Float] struct {
	beta, lower, upper float64
	offset             T // its gradient, less its row's in its group
	group              uint8
}

// group holds, by row, a group's gradient and the shifts to its best variable that can rise or fall.
type group[T matrix.Float] struct {
	gradient, rise, fall []T
	start                []T // the gradient before any step
}

func (p *subproblem[T]) solve(s *State, kernel []T, target float64, maxSteps int) {
	p.load(s, kernel)
	target *= p.stretch
	groups := p.groups[:s.Problem.Groups()]
	n, stride := len(p.diagonal), s.block.Stride
	var tops [qp.MaxGroups]T
	var risers [qp.MaxGroups]int
	step := func(rising, falling *T, size float64) {
		for k := range groups {
			tops[k], risers[k] = p.simd.Step(&groups[k].gradient[0], &groups[k].rise[0], rising, falling, T(size), n)
		}
	}

	step(&p.zeros[0], &p.zeros[0], 0)
	steps, lastNewton, nextLook := 0, 0, newtonPrice(0, n)
	for k, settled := 0, 0; settled < len(groups) && steps < maxSteps; {
		if steps%stepsBetweenLooks == stepsBetweenLooks-1 && s.Slot.Context().Err() != nil {
			break
		}
		if steps >= nextLook {
			free := p.freeVariables()
			nextLook = lastNewton + newtonPrice(len(free), n)
			if steps >= nextLook {
				for a, size := range p.newton(s.Slot.Context(), free, kernel, stride, ridge[s.Solution.Precision]) {
					p.setShifts(free[a]%p.rows, int(p.variables[free[a]].group))
					step(&kernel[free[a]%p.rows*stride], &p.zeros[0], size)
				}
				lastNewton, nextLook, settled = steps, nextLook+steps-lastNewton, 0
			}
			nextLook = max(nextLook, steps+newtonPrice(0, n))
		}
		k++
		if k == len(groups) {
			k = 0
		}
		settled++
		g, i := &groups[k], risers[k]
		if i < 0 {
			continue
		}
		gap, j := p.simd.Partner(&g.gradient[0], &g.fall[0], &kernel[i*stride], &p.diagonal[0], tops[k], p.diagonal[i], n)
		if j < 0 || float64(gap) < target {
			continue
		}

		riser, faller := p.mover(i, k, g.rise[i], true), p.mover(j, k, -g.fall[j], false)
		curvature := float64(p.diagonal[i]) + float64(p.diagonal[j]) - 2*float64(kernel[i*stride+j])
		size := float64(tops[k]+(g.fall[j]-g.gradient[j])) / max(curvature, simd.MinCurvature)
		if 2*steps > p.rows {
			size *= 1 + pairOvershoot
		}
		size = min(size, riser.upper-riser.beta, faller.beta-faller.lower)
		if !(size > 0) {
			continue
		}
		riser.beta = advance(riser.beta, size, riser.upper)
		faller.beta = advance(faller.beta, -size, faller.lower)
		p.setShifts(i, k)
		p.setShifts(j, k)
		step(&kernel[i*stride], &kernel[j*stride], size)
		steps, settled = steps+1, 0
	}
	s.Solution.Steps += int64(steps)
	p.unload(s)
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// advance moves a variable toward a bound, and exactly onto it if it comes within rounding.
func advance(beta, step, bound float64) float64 {
	if math.Abs(bound-beta-step) <= 4e-16*(math.Abs(step)+math.Abs(bound)) {
		return bound
	}
	return beta + step
}

// mover returns the variable of a row and group that has the given offset and can move that way.
func (p *subproblem[T]) mover(row, k int, offset T, rises bool) *variable[T] {
	for ; row+p.rows < len(p.variables); row += p.rows {
		v := &p.variables[row]
		hasRoom := rises && v.beta < v.upper || !rises && v.beta > v.lower
		if hasRoom && int(v.group) == k && v.offset == offset {
			break
		}
	}
	return &p.variables[row]
}

func (p *subproblem[T]) setShifts(row, k int) {
	if v := &p.variables[row]; p.plain {
		p.groups[0].rise[row], p.groups[0].fall[row] = T(qp.Barrier(v.beta < v.upper)), T(qp.Barrier(v.beta > v.lower))
		return
	}
	rise, fall := T(math.Inf(-1)), T(math.Inf(-1))
	for place := row; place < len(p.variables); place += p.rows {
		v := &p.variables[place]
		if int(v.group) != k {
			continue
		}
		if v.beta < v.upper && v.offset > rise {
			rise = v.offset
		}
		if v.beta > v.lower && -v.offset > fall {
			fall = -v.offset
		}
	}
	p.groups[k].rise[row], p.groups[k].fall[row] = rise, fall
}

// load lays out the working set of the state's block.
func (p *subproblem[T]) load(s *State, kernel []T) {
	if p.simd == nil {
		p.simd = simd.For[T](simd.Best())
	}
	problem, block := s.Problem, &s.block
	p.rows, p.plain, p.stretch = len(block.Positions), problem.Plain(), 1+s.Overshoot
	n := buffer.RoundUp(p.rows, 2*p.simd.Width)
	p.diagonal, p.zeros = simd.Aligned(p.diagonal, n), simd.Aligned(p.zeros, n)
	layers := len(problem.Linear) / len(problem.Rows)
	p.variables = buffer.Resize(p.variables, layers*p.rows)
	for k := range problem.Groups() {
		g := &p.groups[k]
		g.gradient, g.rise, g.fall = simd.Aligned(g.gradient, n), simd.Aligned(g.rise, n), simd.Aligned(g.fall, n)
		for i := p.rows; i < n; i++ {
			g.gradient[i], g.rise[i], g.fall[i], p.diagonal[i] = 0, T(math.Inf(-1)), T(math.Inf(-1)), 0
		}
	}

	// Each of these misses the cache. In a short loop, the waits overlap.
	for i := range p.rows {
		p.diagonal[i] = kernel[i*block.Stride+i]
	}
	for i := 0; i < p.rows && p.rows < n; i++ {
		clear(kernel[i*block.Stride+p.rows : i*block.Stride+n])
	}

	for i, position := range block.Positions {
		row := int(s.Active[position])
		if p.plain {
			p.variables[i] = variable[T]{beta: s.Solution.Beta[row], lower: problem.Lower[row], upper: problem.Upper[row]}
			p.groups[0].gradient[i] = T(p.stretch * (block.Gradient[i] - s.Solution.Bias[0]))
			p.setShifts(i, 0)
			continue
		}
		// In each group, the row takes the gradient of the variable nearest the bias.
		excess := func(v int) float64 {
			return p.stretch * (block.Gradient[i] + (problem.Linear[v] - problem.Linear[row]) - s.Solution.Bias[problem.GroupOf(v)])
		}
		var nearest [qp.MaxGroups]float64
		var found [qp.MaxGroups]bool
		for v := row; v < len(problem.Linear); v += len(problem.Rows) {
			if k, e := problem.GroupOf(v), excess(v); !found[k] || math.Abs(e) < math.Abs(nearest[k]) {
				nearest[k], found[k] = e, true
			}
		}
		for layer := range layers {
			v := layer*len(problem.Rows) + row
			k := problem.GroupOf(v)
			p.variables[layer*p.rows+i] = variable[T]{
				beta: s.Solution.Beta[v], lower: problem.Lower[v], upper: problem.Upper[v],
				offset: T(excess(v) - nearest[k]), group: uint8(k),
			}
		}
		for k := range problem.Groups() {
			p.groups[k].gradient[i] = T(nearest[k])
			p.setShifts(i, k)
		}
	}
	for k := range problem.Groups() {
		p.groups[k].start = append(p.groups[k].start[:0], p.groups[k].gradient...)
	}
}

// unload copies the variables back, lists the rows that changed, and moves the estimates of the
// objective and the bias.
func (p *subproblem[T]) unload(s *State) {
	var free, excess [qp.MaxGroups]float64
	positions, steps := buffer.Resize(s.update.Positions, p.rows), buffer.Resize(s.update.Steps, p.rows)
	beta, rows, listed, gain := s.Solution.Beta, len(s.Problem.Rows), 0, 0.0
	shrink := 1 / p.stretch
	for i, position := range s.block.Positions {
		step, changed := 0.0, 0
		for place, v := i, int(s.Active[position]); place < len(p.variables); place, v = place+p.rows, v+rows {
			x := &p.variables[place]
			g, delta := &p.groups[x.group], x.beta-beta[v]
			before, fall := (float64(g.start[i])+float64(x.offset))*shrink, float64(g.start[i]-g.gradient[i])
			gain += delta * (before - fall/2)
			beta[v], step, changed = x.beta, step+delta, changed|branchless.Count(delta != 0)
			inside := float64(x.free())
			free[x.group] += inside
			excess[x.group] += inside * (before - fall)
		}
		positions[listed], steps[listed], listed = position, step, listed+changed
	}
	s.update.Positions, s.update.Steps = positions[:listed], steps[:listed]
	s.Solution.Objective -= gain
	for k, count := range free {
		if mean := excess[k] / count; finite(mean) {
			s.Solution.Bias[k] += mean
		}
	}
}
