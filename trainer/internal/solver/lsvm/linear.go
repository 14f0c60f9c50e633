package lsvm

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/design"
)

// woodbury applies Q⁻¹ for Q = I/ν + HHᵀ, H = D[A, e], by the Sherman–Morrison–Woodbury identity:
// Q⁻¹r = ν(r − Hs), where (I + HᵀνH)s = Hᵀνr. That s is the weights and the bias.
type woodbury struct {
	*iteration
	ctx    context.Context
	adder  design.Adder
	factor *symmetric.Matrix
	s      []float64
	// excess is Hᵀν(e + z − Hs) − s, from which s is corrected. Solving for the correction, not for s
	// itself, also removes the rounding error of the last solve.
	excess []float64
}

func solveLinear(ctx context.Context, pool *parallel.Pool, job *qp.Job, atOnce int) error {
	return design.Run(ctx, pool, job, atOnce, func(rows *design.Rows) design.Method {
		return func(problem *qp.Problem, progress func(float64)) *qp.Solution {
			size := rows.Columns + 1
			w := &woodbury{
				iteration: newIteration(problem, progress), ctx: ctx, adder: design.Adder{Rows: rows},
				s: make([]float64, size), excess: make([]float64, size),
			}
			solution, err := w.run(w)
			if errors.Is(err, symmetric.ErrIndefinite) {
				err = decompose.ErrRounding
			}
			if err != nil {
				solution.Unfinished = err
			}
			return solution
		}
	})
}

func (w *woodbury) start() error {
	rows := w.adder.Rows
	w.factor = symmetric.New(rows.Pool, len(w.s))
	terms := make([]design.Term, len(w.Rows))
	for i, row := range w.Rows {
		terms[i] = design.Term{Row: row, Weight: w.nu(i)}
		rows.AddTo(w.excess, w.y(i)*w.nu(i), row)
		w.excess[rows.Columns] += w.y(i) * w.nu(i)
	}
	for j := range w.s {
		w.factor.Row(j)[j] = 1
	}
	if err := rows.AddOuter(w.ctx, w.factor, terms); err != nil {
		return err
	}
	return w.factor.Factor(w.ctx)
}

func (w *woodbury) step() error {
	if w.factor == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	w.factor.Solve(w.excess)
	floats.Add(w.s, w.excess)
	floats.ScaleTo(w.excess, -1, w.s)
	rows := w.adder.Rows
	return w.adder.Add(w.ctx, len(w.Rows), w.excess, func(from, to int, excess []float64) {
		for i := from; i < to; i++ {
			row, y, nu := w.Rows[i], w.y(i), w.nu(i)
			u := nu * (1 + w.z[i] - y*(rows.Dot(row, w.s)+w.s[rows.Columns]))
			weight := y * (u + nu*w.relax(i, u))
			rows.AddTo(excess, weight, row)
			excess[rows.Columns] += weight
		}
	})
}

func (w *woodbury) outputs(beta []float64) ([]float64, error) {
	rows := w.adder.Rows
	return rows.Outputs(w.Rows, rows.Combine(w.Rows, func(i int) float64 { return beta[i] })), nil
}
