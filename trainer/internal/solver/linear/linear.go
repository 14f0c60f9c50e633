// Package linear solves the quadratic program under a linear kernel, without any kernel values.
//
// It is a proximal point method. Each cycle minimises the objective plus Σ(β − centre)²/2σ, and its
// solution is the next cycle's centre. With w = Σβx, a bias b for each group and residuals
// r = p − x·w − b, a cycle's solution is β = clip(centre + σr) at the minimum of a convex, piecewise
// quadratic function of (w, b) alone, whose gradient is
//
//	(w − Σβx,  the group's fixed sum − Σβ).
//
// Newton's method finds that minimum. Its Hessian, I + Σσ·xxᵀ, has terms for the free variables only.
// σ grows from cycle to cycle, so that the work depends little on C or on the scale of the features.
// On wide data, where Newton's steps are dear, coordinate descent gets a chance first.
package linear

import (
	"context"
	"errors"

	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/design"
)

// ErrPrecision is why a problem is left unfinished when rounding keeps its gap above the tolerance.
var ErrPrecision = errors.New("float64 cannot resolve the tolerance at this C and size of features: scale them, or lower C")

// Solver returns a solver that runs on the host's threads. It does not use the job's Gram.
func Solver(pool *parallel.Pool) qp.Solver {
	return func(ctx context.Context, job *qp.Job) error {
		return design.Run(ctx, pool, job, pool.Threads(), func(rows *design.Rows) design.Method {
			centre := rows.Centre()
			return func(problem *qp.Problem, progress func(float64)) *qp.Solution {
				return newFit(rows, centre, problem, progress).solve(ctx)
			}
		})
	}
}
