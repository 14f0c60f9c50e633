// Package trainertest lets a device's tests run the default solver, which is internal to the trainer.
package trainertest

import (
	"context"

	"gputrain/internal/qp"
	"gputrain/trainer/internal/solver/smo"
)

// SMO is the default solver.
func SMO(ctx context.Context, job *qp.Job) error { return smo.Solve(ctx, job) }
