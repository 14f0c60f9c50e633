package svm

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/qp"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
)

// sample is the distinct rows of one quadratic program. A row that occurs several times is one
// variable, whose bounds are the sum of its copies' bounds.
type sample struct {
	rows    []int32   // of the space
	targets []float64 // ±1 in a pair of classes
	weights []float64 // summed over the copies
	copies  []int32
	uneven  []bool // the copies differ in weight; nil if no row has a weight
}

// formulate states a sample's quadratic program.
func formulate(p parameters, s *sample) *qp.Problem {
	p = p.inUnits()
	problem := &qp.Problem{Kernel: p.kernel, Rows: s.rows, Tolerance: p.tolerance, Noise: p.noise, MaxSteps: p.maxSteps}
	if p.textbook {
		problem.Precision = backend.Double
		if p.maxSteps == 0 { // A limit must not be spent on digits that nobody asked for.
			problem.Aim = textbookGain * p.tolerance
		}
	}
	total := floats.Sum(s.weights)
	switch p.formulation {
	case model.CSVC:
		problem.Linear = s.targets
		setBounds(problem, s.targets, s.weights, p.cost)
	case model.NuSVC:
		problem.Linear, problem.Relative = make([]float64, len(s.rows)), !p.libsvmRules
		// The solution is divided by its margin, whose error is of the order of the gap and not of its square.
		problem.Tolerance /= 10
		setBounds(problem, s.targets, s.weights, 1)
		groupBySign(problem)
		// A fold may be more lopsided than the whole, for which ν is known to be feasible.
		setStart(problem, min(p.nu*total/2, floats.Sum(problem.Upper), -floats.Sum(problem.Lower)))
	case model.OneClass:
		problem.Linear = make([]float64, len(s.rows))
		setBounds(problem, signs(len(s.rows), 1), s.weights, 1)
		setStart(problem, p.nu*total)
	case model.EpsilonSVR:
		problem.Linear = p.frame.twice(s.targets)
		floats.AddScaled(problem.Linear, -p.epsilon, signs(len(s.rows), 1, -1))
		setBounds(problem, signs(len(s.rows), 1, -1), s.weights, p.cost)
	case model.NuSVR:
		problem.Linear = p.frame.twice(s.targets)
		setBounds(problem, signs(len(s.rows), 1, -1), s.weights, p.cost)
		groupBySign(problem)
		setStart(problem, p.cost*p.nu*total/2)
	}
	return problem
}

// signs returns a run of n for each of the given values.
func signs(n int, values ...float64) []float64 {
	runs := make([]float64, n*len(values))
	for v := range runs {
		runs[v] = values[v/n]
	}
	return runs
}

// setBounds lets each variable range from 0 to sign·cost·weight.
func setBounds(problem *qp.Problem, signs, weights []float64, cost float64) {
	problem.Lower, problem.Upper = make([]float64, len(signs)), make([]float64, len(signs))
	for first := 0; first < len(signs); first += len(weights) {
		for i, weight := range weights {
			if v := first + i; signs[v] > 0 {
				problem.Upper[v] = cost * weight
			} else {
				problem.Lower[v] = -cost * weight
			}
		}
	}
}

func groupBySign(problem *qp.Problem) {
	problem.Group = make([]uint8, len(problem.Lower))
	for v, lower := range problem.Lower {
		if lower < 0 {
			problem.Group[v] = 1
		}
	}
}

// setStart makes the positive variables sum to sum, and the negative ones, if any, to −sum.
func setStart(problem *qp.Problem, sum float64) {
	problem.Start = make([]float64, len(problem.Lower))
	above, below := sum, -sum
	for v := range problem.Start {
		rise, fall := min(above, problem.Upper[v]), max(below, problem.Lower[v])
		problem.Start[v], above, below = rise+fall, above-rise, below-fall
	}
}

// expansion is the function Σ coefficients[i]·K(x, rows[i]) + bias that solves a problem.
type expansion struct {
	family.Problem
	distinct     int // rows of the problem, with duplicates merged
	rows         []int32
	coefficients []float64
	copies       []int32 // the fewest copies of the row that can share the coefficient
	bias         float64
	precision    backend.Precision
	unfinished   error
	failure      error      // why the solution gives no function
	onSample     *expansion // if it is unfinished: the solution of the last sample, or nil
}

// started reports whether a solver took up the expansion's problem.
func (e *expansion) started() bool { return e.distinct > 0 }

// interpret turns a solution back into the terms of its formulation.
func interpret(p parameters, s *sample, problem *qp.Problem, solution *qp.Solution) (expansion, error) {
	unit := p.frame.unit()
	e := expansion{
		Problem: family.Problem{Objective: solution.Objective * unit * unit, Gap: solution.Gap * unit, Steps: solution.Steps},
		bias:    p.frame.origin + solution.Bias[0]*unit, unfinished: solution.Unfinished, distinct: len(s.rows),
	}
	bound := p.cost
	if !p.formulation.UsesCost() {
		bound = 1
	}
	vectors := 0
	for _, beta := range solution.Beta {
		vectors += branchless.Count(beta != 0)
	}
	// The lists first hold places in the sample, and have room for one that is not kept.
	e.rows, e.coefficients, vectors = make([]int32, vectors+1), make([]float64, vectors+1), 0
	for i, copies := range s.copies {
		coefficient := problem.Coefficient(solution.Beta, i) * unit
		e.rows[vectors], e.coefficients[vectors] = int32(i), coefficient
		e.Rows, vectors = e.Rows+int(copies), vectors+branchless.Count(coefficient != 0)
	}
	e.rows, e.coefficients, e.copies = e.rows[:vectors], e.coefficients[:vectors], make([]int32, vectors)
	for k, i := range e.rows {
		size, most := math.Abs(e.coefficients[k]), bound*s.weights[i]
		copies, filled := int32(1), branchless.Count(size >= most)
		if s.copies[i] > 1 {
			share := min(1, size/most) * float64(s.copies[i])
			copies, filled = max(1, int32(math.Ceil(share))), int(share)
		}
		if s.uneven != nil && s.uneven[i] { // Fewer of them might be the light ones.
			copies = s.copies[i]
		}
		e.rows[k], e.copies[k] = s.rows[i], copies
		e.SupportVectors, e.Bounded = e.SupportVectors+int(copies), e.Bounded+filled
	}

	middle, halfWidth := (solution.Bias[0]+solution.Bias[1])/2, (solution.Bias[0]-solution.Bias[1])/2
	switch p.formulation {
	case model.CSVC, model.EpsilonSVR:
		e.Implied = floats.Norm(e.coefficients, 1) / (p.cost * floats.Sum(s.weights))
	case model.OneClass:
		e.bias += p.boundaryAllowance(e.bias)
	case model.NuSVR:
		e.bias, e.Implied = p.frame.origin+middle*unit, halfWidth*unit
	case model.NuSVC:
		margin := -halfWidth
		doubt := 0.0 // how far the margin may be off
		if problem.Relative && e.unfinished == nil {
			doubt = e.Gap
		}
		if !(margin > doubt) || math.IsInf(e.Objective/margin/margin, 0) {
			if e.unfinished == nil {
				return e, option.Errorf("at nu %v the classes overlap with no margin between them: raise %s", p.nu, option.Nu)
			}
			margin = 1
		}
		floats.Scale(1/margin, e.coefficients)
		e.bias, e.Objective, e.Implied = middle/margin, e.Objective/margin/margin, 1/margin
		if problem.Relative {
			e.Gap /= margin
		}
		if doubt > problem.Tolerance*margin { // A solver stops short of a margin that is lost in rounding.
			e.unfinished = option.Errorf("at nu %v the margin between the classes is too narrow to resolve: raise %s", p.nu, option.Nu)
		}
	}
	if errors.Is(e.unfinished, qp.ErrMaxSteps) { // It has done all that was asked.
		e.unfinished = nil
	}
	return e, nil
}

// boundaryAllowance returns how far to raise a one-class model's bias. The rows on its boundary score
// within the tolerance of 0, on either side, and may be most rows. Once they count as normal, at most ν of
// the training rows are outliers.
func (p parameters) boundaryAllowance(bias float64) float64 {
	switch {
	case p.libsvmRules:
		return 0
	case p.kernel.Kind.Normalised(): // A row far from all others scores the bias, which must stay negative.
		return min(p.tolerance, math.Abs(bias)/2)
	}
	return p.tolerance
}
