package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/landmark"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/internal/wire"
)

// rounds puts queries to the partitions, under one setup.
type rounds struct {
	ask   prepare.Ask
	rows  int
	setup []byte
}

func newRounds(ask prepare.Ask, rows int, sample *dataset.Dataset, s setup) (*rounds, error) {
	if sample.Schema != nil {
		s.Schema = &dataset.Schema{Columns: slices.Clone(sample.Schema.Columns), Named: sample.Schema.Named}
		for i := range s.Schema.Columns {
			s.Schema.Columns[i].Texts = nil
		}
	}
	encoded, err := wire.Encode(s)
	return &rounds{ask, rows, encoded}, err
}

// roundsOn is newRounds for rows that are transformed as the data's sample is.
func roundsOn(data *prepare.Data, s setup) (_ *rounds, err error) {
	if s.Recipe, err = data.Recipe(); err != nil {
		return nil, err
	}
	return newRounds(data.Ask, data.Training.Rows, data.Source, s)
}

func (r *rounds) run(ctx context.Context, q query) (a answer, _ error) {
	encoded, err := wire.Encode(q)
	if err != nil {
		return a, err
	}
	if encoded, err = r.ask(ctx, r.setup, encoded); err != nil {
		return a, err
	}
	if a, err = wire.Decode[answer](encoded); err == nil && a.Rows != r.rows {
		err = fmt.Errorf("the partitions have changed: they had %d rows, and now have %d", r.rows, a.Rows)
	}
	return a, err
}

// sum returns the sum of the losses, and adds its gradient to gradient unless that is nil.
func (r *rounds) sum(ctx context.Context, q query, gradient []float64) (float64, error) {
	q.Gradient = gradient != nil
	a, err := r.run(ctx, q)
	if err != nil {
		return 0, err
	}
	floats.Add(gradient, a.Gradient)
	return a.Loss, nil
}

// Prepare prepares a sample of so many rows, which ask reaches.
func Prepare(ctx context.Context, j *job.Job, sample *dataset.Dataset, rows int, ask prepare.Ask, check prepare.CheckTask) (*prepare.Data, error) {
	count := func(template *prepare.Template) (*prepare.Counts, error) {
		r, err := newRounds(ask, rows, sample, setup{Template: template})
		if err != nil {
			return nil, err
		}
		a, err := r.run(ctx, query{})
		return a.Counts, err
	}
	data, err := prepare.Sampled(ctx, j, sample, rows, count, check)
	if err == nil {
		data.Ask = ask
	}
	return data, err
}

// Survey returns the moments of all the transformed rows.
func Survey(ctx context.Context, data *prepare.Data) (*sgd.Survey, error) {
	r, err := roundsOn(data, setup{})
	if err != nil {
		return nil, err
	}
	a, err := r.run(ctx, query{})
	return a.Survey, err
}

// SolveLinear is sgd.Solve on data from Prepare.
func SolveLinear(ctx context.Context, device backend.Descender, pool *parallel.Pool, data *prepare.Data, s sgd.Settings) (*sgd.Result, error) {
	survey, err := Survey(ctx, data)
	if err != nil {
		return nil, err
	}
	r, err := roundsOn(data, setup{Epsilon: s.Epsilon, Linear: &linearSetup{survey, s.Lambdas, s.NoIntercept, s.Epochs}})
	if err != nil {
		return nil, err
	}
	sum := func(ctx context.Context, weights []float64, smoothing float64, gradient []float64) (float64, error) {
		return r.sum(ctx, query{Weights: weights, Smoothing: smoothing}, gradient)
	}
	sample := sgd.Data{Chunk: sgd.Chunk(data.Chunk), Classes: data.Classes.Len(), Survey: survey}
	return sgd.SolveParts(ctx, device, pool, sample, sum, s)
}

// SolveOnLandmarks is landmark.Solve on data from Prepare.
func SolveOnLandmarks(
	ctx context.Context, device backend.LandmarkDevice, pool *parallel.Pool, data *prepare.Data, s landmark.Settings,
) (_ *landmark.Result, err error) {
	d, err := landmark.Prepare(ctx, device, pool, landmark.Sample{Chunk: sgd.Chunk(data.Chunk), AllRows: data.Training.Rows}, s)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	r, err := roundsOn(data, setup{Epsilon: d.Epsilon, Landmarks: &landmarkSetup{rowsOf(d.Landmarks()), d.Kernel, d.Centre}})
	if err != nil {
		return nil, err
	}
	return d.Minimise(ctx, func(ctx context.Context, q landmark.Query, gradient []float64) (float64, error) {
		return r.sum(ctx, query{Weights: q.Weights, Smoothing: q.Smoothing, Precision: q.Precision}, gradient)
	})
}
