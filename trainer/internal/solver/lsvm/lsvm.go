// Package lsvm is Mangasarian and Musicant's Lagrangian SVM: classification with the squared hinge
// loss and a penalised bias. With D = diag(y), ν = 2C and Q = I/ν + D(K + 1)D, its dual is
//
//	minimise ½ uᵀQu − eᵀu  subject to  u ≥ 0,
//
// and it iterates u ← Q⁻¹(e + (Qu − e − αu)₊) with α = 1.9/ν. It reads y and each row's C from the
// program of a C-SVC, and returns β = Du, which has no upper bound, and the bias Σβ. The gap is
// ‖min(u, Qu − e)‖∞.
//
// Q is factored whole, or under a linear kernel a matrix with a row for each feature is.
package lsvm

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/internal/exact"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/option"
	"gputrain/trainer/internal/decompose"
)

// MaxSize is the most rows that a problem may have, or under a linear kernel the most rows or features,
// whichever are fewer. Its matrix then takes 2.1 GB.
const MaxSize = 16384

const (
	relaxation    = 1.9 // αν
	maxIterations = 1_000_000
)

// Solver returns the solver, which factors on the pool's threads.
func Solver(pool *parallel.Pool) qp.Solver {
	return func(ctx context.Context, job *qp.Job) error {
		size, what, solve := job.MaxRows, "rows in a pair of classes", solveKernel
		if job.Space.Kernel.Kind == kernels.Linear && job.Space.Columns < size {
			size, what, solve = job.Space.Columns, "features", solveLinear
		}
		if size > MaxSize {
			return option.Errorf("lsvm takes at most %d %s, and there are %d: use %s", MaxSize, what, size, option.Solver.Is("smo"))
		}
		// Together, the problems in hand take no more memory than the largest that is allowed, and fit in memory.
		matrixBytes := int64(8 * max(1, size*size))
		spare, err := memory.Spare(matrixBytes)
		if err != nil {
			return err
		}
		return solve(ctx, pool, job, int(min(8*MaxSize*MaxSize/matrixBytes, 1+spare/4/matrixBytes)))
	}
}

// inverse is how a form of the problem applies Q⁻¹ and K.
type inverse interface {
	// step sets u ← Q⁻¹(e + z), and then calls relax for each row.
	step() error
	// outputs returns Kβ, computed afresh.
	outputs(beta []float64) ([]float64, error)
}

// iteration holds u, and z = (Qu − e − αu)₊. The next u has Qu − e = z, so Q itself is never needed.
type iteration struct {
	*qp.Problem
	u, z     []float64
	progress func(done float64)
}

func newIteration(problem *qp.Problem, progress func(float64)) *iteration {
	n := len(problem.Rows)
	return &iteration{problem, make([]float64, n), make([]float64, n), progress}
}

func (it *iteration) y(i int) float64  { return it.Linear[i] }
func (it *iteration) nu(i int) float64 { return 2 * (it.Upper[i] - it.Lower[i]) }

// relax takes a row's new u, and returns the change in its z.
func (it *iteration) relax(i int, u float64) float64 {
	before := it.z[i]
	it.u[i], it.z[i] = u, before-relaxation*u/it.nu(i)
	if it.z[i] < 0 {
		it.z[i] = 0
	}
	return it.z[i] - before
}

// residual is 0 at the solution: no u is negative, and none is positive where z is.
func (it *iteration) residual() (worst float64) {
	for i, u := range it.u {
		if size := math.Abs(u); (u < 0 || it.z[i] > 0) && size > worst {
			worst = size
		}
	}
	return worst
}

// run iterates until the gap is within the tolerance. It returns the solution so far beside an error.
//
// The u of a row beyond the margin only tends to 0. A model should have no such support vectors, so
// the gap is judged with those at 0, whenever the residual has fallen by enough to give hope.
func (it *iteration) run(q inverse) (*qp.Solution, error) {
	solution := &qp.Solution{Beta: make([]float64, len(it.u)), Gap: 1, Precision: backend.Double}
	for hope := it.Tolerance; ; {
		if err := q.step(); err != nil {
			it.round(solution)
			return solution, err
		}
		solution.Steps++
		residual := it.residual()
		if residual > hope && solution.Steps < maxIterations {
			it.progress(min(0.9, max(0, math.Log(residual)/math.Log(it.Tolerance*it.Tolerance))))
			continue
		}
		it.round(solution)
		outputs, err := q.outputs(solution.Beta)
		if err != nil {
			return solution, err
		}
		it.assess(solution, outputs)
		hope = residual * min(0.5, it.Tolerance/solution.Gap)
		switch {
		case solution.Gap < it.Tolerance:
		case solution.Steps >= maxIterations:
			solution.Unfinished = option.Errorf("lsvm has not converged in %d iterations: lower C, or use %s",
				solution.Steps, option.Solver.Is("smo"))
		case !(hope > 1e-16*it.nu(0)):
			solution.Unfinished = decompose.ErrRounding
		default:
			continue
		}
		return solution, nil
	}
}

// round sets the solution's β and bias from u, and estimates its objective as that of an optimum.
func (it *iteration) round(s *qp.Solution) {
	s.Objective = 0
	for i, u := range it.u {
		s.Beta[i] = 0
		if u > 0 && it.z[i] == 0 {
			s.Beta[i], s.Objective = it.y(i)*u, s.Objective-u/2
		}
	}
	s.Bias[0] = exact.Total(s.Beta)
}

func (it *iteration) assess(s *qp.Solution, outputs []float64) {
	s.Objective, s.Gap = 0, 0
	for i, beta := range s.Beta {
		u := math.Abs(beta)
		qu := u/it.nu(i) + it.y(i)*(outputs[i]+s.Bias[0])
		s.Objective, s.Gap = s.Objective+u*(qu/2-1), max(s.Gap, math.Abs(min(u, qu-1)))
	}
}
