// Package landmark trains kernel models f(x) = Σⱼ βⱼ·K(x, zⱼ) + b on a few landmarks zⱼ. It minimises
//
//	H(β, b) = (1/m) Σᵢ cᵢ·Loss(f(xᵢ), yᵢ) + λ·βᵀK(z, z)β
//
// in two parts. Prepare works on a sample alone: it chooses the landmarks, and finds a start and a
// preconditioner. Minimise then needs only a Sum, which passes over all rows wherever they are. Solve joins
// the two for rows on this machine, with an epoch of mini-batch steps between them.
//
// Weights are flat: output by output, each with one for each landmark and then the intercept.
package landmark

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

// Problem is what every holder of rows must know to sum their losses.
type Problem struct {
	Kernel  kernels.Kernel
	Loss    graph.Loss
	Epsilon float64
	Classes int // 0 for regression
	// Centre is taken off a regression's targets before they are narrowed to float32, and so off the intercept.
	// It must be 0 unless the loss depends on their difference from the score alone.
	Centre float64
}

// Outputs returns the number of scores. Two classes share one, unless the loss is joint.
func (p *Problem) Outputs() int {
	if p.Classes > 2 || p.Loss.Joint() {
		return p.Classes
	}
	return 1
}

// Settings says what to minimise, and how. A zero field after ChooseLambda is chosen from the data.
type Settings struct {
	Problem
	Lambda float64
	// ChooseLambda says that Lambda is only where the search for it starts.
	ChooseLambda bool

	// Landmarks is the most to take. With 0 their number doubles while that pays.
	Landmarks int
	// MatrixBytes, unless 0, bounds the square matrices. It is at least LeastMatrixBytes of the Landmarks.
	MatrixBytes int64

	FullBatch bool // no mini-batch steps are taken
	Batch     int
	Sampling  backend.Sampling
	Seed      uint64

	// Epochs is the exact number of passes that move the weights. With 0, descent ends when H is within the
	// share Tolerance of its minimum.
	Epochs    int
	Tolerance float64
	MaxEpochs int // that a descent may take to converge

	// Deadline, unless zero, ends the descent as a cancellation does, once there is a first model.
	Deadline time.Time

	History  bool               // measure H after every epoch
	Progress func(done float64) // may be nil
	Resume   *Model             // where to start; nil for no landmarks

	stepsFollow bool // Prepare is followed by an epoch of mini-batch steps
}

// Model is landmarks and their weights.
type Model struct {
	Landmarks *matrix.Matrix
	Weights   *matrix.Matrix // a row for each output
	Bias      []float64
	Lambda    float64
	Objective float64
	Epochs    int // since the weights were zero
	// Growing says that the descent was stopped before the number of landmarks was settled.
	Growing bool
	Stage   Stage
}

// Stage is how far the kinks of a loss have been sharpened, on all rows. It is zero if they have not been.
type Stage struct {
	Smoothing float64 `json:"smoothing"`
	Objective float64 `json:"objective"` // under that smoothing
}

// Result is the end of a descent.
type Result struct {
	Model
	History []sgd.Record // from before the first epoch; complete if it was asked for
	// Unfinished is nil if the descent converged or ran its Epochs, and otherwise the cause: the
	// context's error, or one for users to read.
	Unfinished error
}

// Solve trains a model on so many rows, of which it is given a Sample. If the context ends once there is a
// first model, the result holds the model so far.
func Solve(ctx context.Context, device backend.LandmarkDevice, pool *parallel.Pool, data sgd.Data, sample Sample, settings Settings) (_ *Result, err error) {
	settings.stepsFollow = settings.takesSteps(sample)
	d, err := Prepare(ctx, device, pool, sample, settings)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	rows := d.onSample
	if !sample.Whole() {
		rows = NewRows(device, d.Problem, d.space, data, sample.AllRows)
		defer func() { err = errors.Join(err, rows.Close()) }()
	}
	return d.minimise(ctx, rows.Sum, func(ctx context.Context, r *run) error { return r.stepThrough(ctx, rows) })
}

// withDeadline returns a context that ends at the deadline.
func (s *Settings) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.Deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, s.Deadline)
}

func (p *Problem) check() error {
	if p.Outputs() == 0 {
		return fmt.Errorf("the loss %q needs classes", p.Loss.Name)
	}
	return nil
}
