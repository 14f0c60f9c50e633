// Package qp states the one quadratic program that every SVM formulation is an adapter onto:
//
//	minimise ½ βᵀKβ − pᵀβ  subject to  lower ≤ β ≤ upper  and a fixed Σβ in each group.
//
// The variables are signed (β = yα for classification), and g = p − Kβ is called the gradient. A
// variable can rise if β < upper and fall if β > lower. A group's gap is the largest g that can rise
// minus the smallest g that can fall; a problem is solved when every gap is below its tolerance.
package qp

import (
	"context"
	"errors"
	"math"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/parallel"
	"gputrain/kernels"
)

// MaxGroups is the largest number of sum groups in a problem.
const MaxGroups = backend.MaxQueues / 2

// ErrMaxSteps is why a problem is left unfinished at its MaxSteps.
var ErrMaxSteps = errors.New("the steps ran out")

// Problem is one quadratic program over some rows of a space.
type Problem struct {
	Kernel kernels.Kernel
	// Rows maps variables to rows of the space, without repeats: variable v belongs to
	// Rows[v % len(Rows)]. Regression has two variables to a row, which share its kernel values.
	Rows []int32

	// By variable:
	Linear       []float64 // p
	Lower, Upper []float64 // finite, with Lower < Upper
	Start        []float64 // a feasible β, which fixes the sums; nil is all zeros
	Group        []uint8   // 0 or 1; nil is one group

	// Hints, which a solver may ignore: Kβ by row at Start, and the precision that is known to be needed.
	// Given StartOutputs, a solver may overwrite both them and Start.
	StartOutputs        []float64
	StartSquaredStepSum float64 // as in Solution
	Precision           backend.Precision

	Tolerance float64
	// Aim, unless 0, is a gap below the tolerance that a solver may go on to, while that is cheap.
	Aim float64
	// Noise, if above the tolerance, is the error that rounding may leave in the gradient.
	Noise float64
	// Relative holds the gap to Tolerance·r, with r = (Bias[1] − Bias[0])/2. That suits ν-SVC, with
	// its positive variables in group 0, whose solution is divided by r afterwards.
	Relative bool
	// MaxSteps, unless 0, leaves the problem unfinished with ErrMaxSteps after so many steps. Not every solver heeds it.
	MaxSteps int64

	followsZero bool // Start comes from a problem that started at 0
}

// Solution is the state in which a solver left a problem. It is always feasible.
type Solution struct {
	Beta []float64 // by variable
	// Bias is, for each group, the mean g of the free variables, or with none the gap's midpoint.
	Bias      [MaxGroups]float64
	Objective float64
	Gap       float64
	// Unfinished is nil if the problem was solved, and otherwise the reason why not, such as the
	// context's error. The figures above are then finite estimates.
	Unfinished     error
	Precision      backend.Precision // of the kernel values that the solver ended on
	Outputs        []float64         // Kβ by row, or nil if the solver does not know them all
	SquaredStepSum float64           // the sum of the squares of all steps that Outputs have followed
	Steps          int64             // updates of a pair, or of one variable
}

// Job is a list of problems over one space. They are made as needed and handed back when done, so that
// thousands of class pairs take no more memory than a few. Its functions are called concurrently.
type Job struct {
	Space *backend.Space
	Gram  backend.Gram
	Pool  *parallel.Pool // the host's threads

	Count   int
	MaxRows int // in any one problem
	// Chain, if above 1, says that each run of so many problems has the same rows and kernel. A solver
	// that takes a run in order lets each start from the last, and can keep their kernel values.
	Chain   int
	Problem func(index int) *Problem
	// Solved receives each problem once, even if the context is cancelled before its turn.
	Solved func(index int, problem *Problem, solution *Solution)
	// Skip, if not nil, is asked before each problem is made, and leaves it out by returning true. Once
	// it has, it does so for the rest of that chain.
	Skip func(index int) bool
	// Progress, if not nil, receives estimates of the share of a problem that is done.
	Progress func(index int, done float64)
	// Steps, if not nil, is told after each round how many more steps were taken.
	Steps func(count int64)
	// SampleSolved, if not nil, receives the solution whenever a solver has solved a problem on a random
	// sample of its rows. The solver goes on changing that solution afterwards.
	SampleSolved func(index int, problem *Problem, solution *Solution)
}

// Solver solves the problems of a job. A cancelled context is not an error: it leaves solutions
// Unfinished.
type Solver func(ctx context.Context, job *Job) error

// StepsLeft returns how many steps MaxSteps allows after those that are taken.
func (p *Problem) StepsLeft(taken int64) int64 {
	if p.MaxSteps == 0 {
		return math.MaxInt64
	}
	return max(0, p.MaxSteps-taken)
}

// Groups returns the number of sum groups.
func (p *Problem) Groups() int {
	if p.Group == nil {
		return 1
	}
	return MaxGroups
}

// Plain reports whether the problem has the usual form: one variable to a row, and one group.
func (p *Problem) Plain() bool { return len(p.Linear) == len(p.Rows) && p.Group == nil }

// Free reports whether a value of a variable lies strictly between its bounds.
func (p *Problem) Free(variable int, beta float64) bool {
	return branchless.Count(p.Lower[variable] < beta)&branchless.Count(beta < p.Upper[variable]) != 0
}

// Barrier returns 0 for a variable that has room to move, and otherwise −∞.
func Barrier(room bool) float64 { return barriers[branchless.Count(room)] }

var barriers = [2]float64{math.Inf(-1), 0}

// GroupOf returns the group of a variable.
func (p *Problem) GroupOf(variable int) int {
	if p.Group == nil {
		return 0
	}
	return int(p.Group[variable])
}

// Coefficient returns the weight of the kernel function of Rows[i]: the sum of that row's variables.
func (p *Problem) Coefficient(beta []float64, i int) float64 {
	sum := beta[i]
	for v := i + len(p.Rows); v < len(beta); v += len(p.Rows) {
		sum += beta[v]
	}
	return sum
}
