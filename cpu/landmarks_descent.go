package cpu

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/cpu/internal/descent"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/internal/symmetric"
	"gputrain/matrix"
)

// manyOutputs are scored faster as the elements of vectors than one by one.
const manyOutputs = 12

// landmarkDescent implements backend.LandmarkDescent.
type landmarkDescent[T matrix.Float] struct {
	*landmarks[T]
	*backend.Objective
	loss    *descent.Loss
	doubles *simd.Routines[float64]

	weights, drift, average []float64
	gradient, direction     []float64 // of a step: its batch's sum, and what it subtracts at a rate of 1
	penalty                 *symmetric.Matrix
	factors                 []*symmetric.Matrix

	// narrowed holds the weights of a pass, padded and without intercepts. Each run of `together` outputs has a line
	// for each landmark.
	narrowed []T
	together int
	parts    []*passPart[T]
}

func (l *landmarks[T]) NewDescent(_ context.Context, o *backend.Objective) (backend.LandmarkDescent, error) {
	flat := func() []float64 { return make([]float64, o.AllOutputs()*o.Columns) }
	together := 1
	if o.AllOutputs() >= manyOutputs {
		together = l.plain.panelSize
	}
	return &landmarkDescent[T]{
		landmarks: l, Objective: o, loss: l.NewLoss(o), doubles: simd.For[float64](l.level),
		weights: flat(), drift: flat(), average: flat(), gradient: flat(), direction: flat(),
		narrowed: simd.Aligned[T](nil, buffer.RoundUp(o.AllOutputs(), together)*l.padded), together: together,
	}, nil
}

func (*landmarkDescent[T]) Close() error { return nil }

func (d *landmarkDescent[T]) Precondition(ctx context.Context, p *backend.Preconditioner) error {
	d.penalty = d.copyInto(d.penalty, p.Penalty)
	factors := make([]*symmetric.Matrix, len(p.Factors))
	copy(factors, d.factors)
	for i, values := range p.Factors {
		factors[i] = d.copyInto(factors[i], values)
	}
	d.factors = factors
	return ctx.Err()
}

// copyInto copies a matrix's values, into a new one if m is nil.
func (d *landmarkDescent[T]) copyInto(m *symmetric.Matrix, values []float64) *symmetric.Matrix {
	if m == nil {
		m = symmetric.New(d.pool, d.Columns)
	}
	copy(m.Values, values)
	return m
}

func (d *landmarkDescent[T]) Start(weights, drift, _ []float64) error {
	clear(d.weights[copy(d.weights, weights):])
	clear(d.drift[copy(d.drift, drift):])
	clear(d.average)
	return nil
}

func (d *landmarkDescent[T]) Read(weights, sum []float64) error {
	copy(weights, d.weights)
	floats.Add(sum, d.average)
	clear(d.average)
	return nil
}

func (d *landmarkDescent[T]) Measure(ctx context.Context, rows backend.Held, m *backend.Measure) error {
	h := rows.(*heldPoints[T])
	count := h.examples.Rows
	if m.Anchor {
		d.loss.MakeAnchors(count)
	}
	return d.sum(ctx, h, &pass{
		weights: m.Weights, order: backend.Order{Sampling: backend.Cyclic}.Over(count), rows: count,
		losses: m.Losses, gradient: m.Gradient, anchor: m.Anchor,
	}, nil)
}

func (d *landmarkDescent[T]) Step(ctx context.Context, rows backend.Held, s *backend.Steps) error {
	h := rows.(*heldPoints[T])
	batch := &pass{weights: d.weights, order: s.Order.Over(h.examples.Rows), rows: s.Batch, gradient: d.gradient, anchored: s.Anchored}
	for t := range s.Count {
		clear(d.gradient)
		batch.from = t * s.Batch
		if err := d.sum(ctx, h, batch, d.beginDirection); err != nil {
			return err
		}
		floats.AddScaled(d.direction, 1/float64(s.Batch), d.gradient)
		d.eachOutput(func(output int, direction []float64) {
			d.factors[output*len(d.factors)/d.AllOutputs()].Solve(direction)
		})
		floats.AddScaled(d.weights, -s.Schedule.Rate(t), d.direction)
		if t >= s.AverageFrom {
			floats.Add(d.average, d.weights)
		}
	}
	return nil
}

// beginDirection sets the direction to its terms that need no rows: the drift, and the penalty's gradient.
func (d *landmarkDescent[T]) beginDirection() {
	copy(d.direction, d.drift)
	d.eachOutput(func(output int, direction []float64) {
		d.penalty.AddProduct(direction, 2*d.Lambdas[output/d.Outputs], d.weights[output*d.Columns:][:d.Columns])
	})
}

// eachOutput shares the outputs among the threads.
func (d *landmarkDescent[T]) eachOutput(work func(output int, direction []float64)) {
	d.pool.Do(d.AllOutputs(), 1, func(output, _ int) { work(output, d.direction[output*d.Columns:][:d.Columns]) })
}
