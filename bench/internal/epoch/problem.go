package epoch

import (
	"context"
	"errors"
	"io"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/bench/internal/generate"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/kernels"
	"gputrain/matrix"
)

const (
	lambda     = 1e-6
	sampleRows = 8 // for each landmark
)

// problem is logistic regression with the RBF kernel. The first rows are the landmarks, and the next the sample.
type problem struct {
	pool             *parallel.Pool
	examples, sample *backend.LandmarkExamples
	space            *backend.Space
	objective        *backend.Objective
}

func newProblem(ctx context.Context, pool *parallel.Pool, s size) (*problem, error) {
	shape := generate.Shape{Kind: "ridge", Rows: s.rows, Columns: columns}
	values, targets := hugepage.Make[float32](s.rows*columns), make([]float32, s.rows)
	err := pool.For(ctx, s.rows, 1<<14, func(from, to int) { shape.Fill(values[from*columns:], targets[from:to], uint64(from)) })
	if err != nil {
		return nil, err
	}
	rows, err := matrix.FromValues(s.rows, columns, values)
	if err != nil {
		return nil, err
	}
	first := buffer.Sequence((1 + sampleRows) * s.landmarks)
	p := &problem{
		pool: pool, examples: &backend.LandmarkExamples{Rows: rows, Targets: targets},
		sample:    &backend.LandmarkExamples{Rows: rows.Take(first[s.landmarks:]), Targets: targets[s.landmarks:len(first)]},
		objective: &backend.Objective{Lambdas: []float64{lambda}, Outputs: 1, Columns: s.landmarks + 1},
	}
	if p.objective.Loss, err = graph.LossNamed("logistic"); err != nil {
		return nil, err
	}
	if p.objective.Lowered, err = p.objective.Loss.Lower(); err != nil {
		return nil, err
	}
	p.space, err = backend.NewSpace(ctx, pool, rows.Take(first[:s.landmarks]), kernels.Kernel{Kind: kernels.RBF, Gamma: 1.0 / columns})
	return p, err
}

// opened is a descent on some of a problem's rows.
type opened struct {
	*problem
	rows      int
	landmarks backend.Landmarks
	held      backend.Held
	descent   backend.LandmarkDescent
}

func (p *problem) open(ctx context.Context, device backend.LandmarkDevice, precision backend.Precision, e *backend.LandmarkExamples) (*opened, error) {
	o := &opened{problem: p, rows: len(e.Targets)}
	var err error
	o.landmarks, err = device.OpenLandmarks(ctx, p.space, backend.Arithmetic{Kernel: p.space.Kernel, Precision: precision})
	if err == nil {
		o.held, err = o.landmarks.Hold(ctx, e)
	}
	if err == nil {
		o.descent, err = o.landmarks.NewDescent(ctx, p.objective)
	}
	if err != nil {
		return nil, errors.Join(err, o.close())
	}
	return o, nil
}

func (o *opened) close() (err error) {
	for _, part := range []io.Closer{o.descent, o.held, o.landmarks} {
		if part != nil {
			err = errors.Join(err, part.Close())
		}
	}
	return err
}

// precondition uses the sample's Hessian at zero weights.
func (o *opened) precondition(ctx context.Context, device backend.Device) error {
	gram, err := device.Open(ctx, o.space, 0)
	if err != nil {
		return err
	}
	penalty, err := backend.KernelMatrix(ctx, gram, o.space, o.space.Kernel)
	if err := errors.Join(err, gram.Close()); err != nil {
		return err
	}
	sample, err := o.landmarks.Hold(ctx, o.sample)
	if err != nil {
		return err
	}
	hessian, rows := symmetric.New(o.pool, o.objective.Columns), len(o.sample.Targets)
	floats.ScaleTo(hessian.Values, 2*lambda, penalty)
	curvatures := slices.Repeat([]float64{o.objective.Loss.Curvature / float64(rows)}, rows)
	if err := errors.Join(o.landmarks.AddOuter(ctx, sample, curvatures, hessian.Values), sample.Close()); err != nil {
		return err
	}
	if err := hessian.Factor(ctx); err != nil {
		return err
	}
	return o.descent.Precondition(ctx, &backend.Preconditioner{Penalty: penalty, Factors: [][]float64{hessian.Values}})
}

// meanLoss makes a whole pass, with the gradient.
func (o *opened) meanLoss(ctx context.Context, weights []float64) (float64, error) {
	m := &backend.Measure{Weights: weights, Losses: []float64{0}, Gradient: make([]float64, len(weights))}
	err := o.descent.Measure(ctx, o.held, m)
	return m.Losses[0] / float64(o.rows), err
}
