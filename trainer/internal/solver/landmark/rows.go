package landmark

import (
	"context"
	"errors"

	"gputrain/backend"
	"gputrain/internal/hugepage"
	"gputrain/trainer/internal/smooth"
	"gputrain/trainer/internal/solver/sgd"
)

// Query asks for the sum of the rows' losses at some weights.
type Query struct {
	Weights []float64
	// Smoothing is the distance from a kink of the loss within which it is rounded off; 0 for the loss itself.
	Smoothing float64
	Precision backend.Precision
}

// Sum passes once over all rows, and returns the sum of their weighted losses. It adds the gradient of that
// sum to gradient, unless that is nil.
type Sum func(ctx context.Context, q Query, gradient []float64) (float64, error)

var errChanged = errors.New("the data changed while it was being read")

// Rows brings training rows to a device: once if they are in memory, and on each pass if they are streamed.
// It belongs to one goroutine at a time.
type Rows struct {
	// Lent is that of backend.LandmarkExamples. It must be set before the first pass.
	Lent bool

	device  backend.LandmarkDevice
	problem Problem
	space   *backend.Space
	data    sgd.Data
	count   int

	// These are opened when they are first needed, and again when a query asks for another form.
	landmarks backend.Landmarks
	held      backend.Held // nil for a stream
	descent   backend.LandmarkDescent
	precision backend.Precision
	smoothing float64
	lambda    float64 // of mini-batch steps
}

// NewRows returns so many rows, for the landmarks that are the rows of a space.
func NewRows(device backend.LandmarkDevice, problem Problem, landmarks *backend.Space, data sgd.Data, count int) *Rows {
	return &Rows{device: device, problem: problem, space: landmarks, data: data, count: count}
}

// Sum is a Sum over these rows.
func (r *Rows) Sum(ctx context.Context, q Query, gradient []float64) (float64, error) {
	if err := r.open(ctx, q, r.lambda); err != nil {
		return 0, err
	}
	m := &backend.Measure{Weights: q.Weights, Losses: make([]float64, 1), Gradient: gradient}
	err := r.pass(ctx, 0, func(held backend.Held, _ int) error { return r.descent.Measure(ctx, held, m) })
	return m.Losses[0], err
}

// Close frees what the device holds.
func (r *Rows) Close() error {
	err := r.closeDescent()
	if r.held != nil {
		err = errors.Join(err, r.held.Close())
	}
	if r.landmarks != nil {
		err = errors.Join(err, r.landmarks.Close())
	}
	r.held, r.landmarks = nil, nil
	return err
}

func (r *Rows) closeDescent() (err error) {
	if r.descent != nil {
		err = r.descent.Close()
	}
	r.descent = nil
	return err
}

// open makes the rows resident, with a descent, in the form that a query asks for.
func (r *Rows) open(ctx context.Context, q Query, lambda float64) (err error) {
	if q.Precision != r.precision {
		err = r.Close()
	} else if q.Smoothing != r.smoothing || lambda != r.lambda {
		err = r.closeDescent()
	}
	r.precision, r.smoothing, r.lambda = q.Precision, q.Smoothing, lambda
	if err == nil && r.landmarks == nil {
		r.landmarks, err = r.device.OpenLandmarks(ctx, r.space, backend.Arithmetic{Kernel: r.problem.Kernel, Precision: q.Precision})
	}
	if err == nil && r.held == nil && r.data.Stream == nil {
		r.held, err = r.hold(ctx, r.data.Chunk)
	}
	if err != nil || r.descent != nil {
		return err
	}
	objective := &backend.Objective{
		Loss: smooth.Loss(r.problem.Loss, q.Smoothing), Epsilon: r.problem.Epsilon,
		Lambdas: []float64{lambda}, Outputs: r.problem.Outputs(), Columns: r.space.Rows.Rows() + 1,
	}
	if objective.Lowered, err = objective.Loss.Lower(); err == nil {
		r.descent, err = r.landmarks.NewDescent(ctx, objective)
	}
	return err
}

func (r *Rows) hold(ctx context.Context, c sgd.Chunk) (backend.Held, error) {
	examples := &backend.LandmarkExamples{Rows: c.X, Targets: hugepage.Make[float32](len(c.Targets)), Lent: r.Lent}
	for row, target := range c.Targets {
		if r.problem.Classes > 0 && r.problem.Outputs() == 1 {
			target = 2*target - 1
		}
		examples.Targets[row] = float32(target - r.problem.Centre)
	}
	if c.Weights != nil {
		examples.Weights = hugepage.Make[float32](len(c.Weights))
		for row, weight := range c.Weights {
			examples.Weights[row] = float32(weight)
		}
	}
	return r.landmarks.Hold(ctx, examples)
}

// pass hands use all rows, in one or more pieces, each with its number of rows.
func (r *Rows) pass(ctx context.Context, seed uint64, use func(held backend.Held, rows int) error) error {
	if r.data.Stream == nil {
		return use(r.held, r.count)
	}
	seen := 0
	err := r.data.Stream(ctx, seed, func(c sgd.Chunk) error {
		if c.X.Rows() == 0 {
			return nil
		}
		held, err := r.hold(ctx, c)
		if err != nil {
			return err
		}
		seen += c.X.Rows()
		return errors.Join(use(held, c.X.Rows()), held.Close())
	})
	if err == nil && seen != r.count {
		return errChanged
	}
	return err
}
