package partition

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/landmark"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/internal/wire"
)

// From so many landmarks on, packing the rows anew adds at most a tenth to a pass. That is worth half of a worker's
// memory, and over a few rounds it takes less time than filling a copy does.
const leastLandmarksToLend = 1000

// Partition answers for some of the rows. It belongs to one goroutine at a time.
type Partition struct {
	Job      *job.Job
	Settings sgd.Settings // for the loss and the penalty, which may be graphs, and so do not travel
	Device   backend.Device
	// Read returns the rows. It reads a table as one of the given layout.
	Read func(ctx context.Context, like *dataset.Schema) (*dataset.Dataset, error)

	source *dataset.Dataset // kept from one setup to the next, until the device has the rows
	setup  []byte           // nil if the rest is not ready
	fixed  answer           // all that does not depend on a query
	sum    landmark.Sum     // nil unless the setup has a model
	close  func() error
}

// Answer returns this partition's answer in a round.
func (p *Partition) Answer(ctx context.Context, encodedSetup, encodedQuery []byte) ([]byte, error) {
	if p.setup == nil || !bytes.Equal(encodedSetup, p.setup) {
		s, err := wire.Decode[setup](encodedSetup)
		if err := errors.Join(err, p.Close()); err != nil {
			return nil, err
		}
		if err := p.setUp(ctx, &s); err != nil {
			return nil, err
		}
		p.setup = encodedSetup
	}
	q, err := wire.Decode[query](encodedQuery)
	if err != nil {
		return nil, err
	}
	a := p.fixed
	if q.Gradient {
		a.Gradient = make([]float64, len(q.Weights))
	}
	if p.sum != nil {
		if a.Loss, err = p.sum(ctx, landmark.Query{Weights: q.Weights, Smoothing: q.Smoothing, Precision: q.Precision}, a.Gradient); err != nil {
			return nil, err
		}
	}
	return wire.Encode(a)
}

// Close frees what the device holds.
func (p *Partition) Close() (err error) {
	if p.close != nil {
		err = p.close()
	}
	p.setup, p.sum, p.close = nil, nil, nil
	return err
}

func (p *Partition) setUp(ctx context.Context, s *setup) (err error) {
	if p.source == nil {
		if p.source, err = p.Read(ctx, s.Schema); err != nil {
			return err
		}
	}
	if err := p.source.Validate(); err != nil {
		return err
	}
	p.fixed = answer{Rows: p.source.Rows()}
	if s.Template != nil {
		p.fixed.Counts, err = s.Template.Count(ctx, p.Job, p.source)
		return err
	}
	var chunk prepare.Chunk
	if chunk, err = s.Recipe.Chunk(ctx, p.Job, p.source); err != nil {
		return err
	}
	data := sgd.Data{Chunk: sgd.Chunk(chunk), Classes: s.Recipe.Classes.Len()}
	switch {
	case s.Linear != nil:
		p.source = nil
		return p.holdLinear(ctx, s, data)
	case s.Landmarks != nil:
		p.source = nil
		return p.holdForLandmarks(ctx, s, data)
	}
	p.fixed.Survey, err = sgd.NewSurvey(ctx, p.Job.Pool, data)
	return err
}

func (p *Partition) holdLinear(ctx context.Context, s *setup, data sgd.Data) error {
	device, able := p.Device.(backend.Descender)
	if !able {
		return fmt.Errorf("%s cannot take gradient steps", p.Device.Name())
	}
	settings := p.Settings
	settings.Epsilon, settings.Lambdas = s.Epsilon, s.Linear.Lambdas
	settings.NoIntercept, settings.Epochs = s.Linear.NoIntercept, s.Linear.Epochs
	data.Survey = s.Linear.Survey
	part, err := sgd.NewPart(ctx, device, p.Job.Pool, data, settings)
	if err != nil {
		return err
	}
	p.close = part.Close
	p.sum = func(ctx context.Context, q landmark.Query, gradient []float64) (float64, error) {
		return part.Sum(ctx, q.Weights, q.Smoothing, gradient)
	}
	return nil
}

func (p *Partition) holdForLandmarks(ctx context.Context, s *setup, data sgd.Data) error {
	device, able := p.Device.(backend.LandmarkDevice)
	if !able {
		return fmt.Errorf("%s cannot train on landmarks", p.Device.Name())
	}
	landmarks, err := s.Landmarks.Landmarks.matrix()
	if err != nil {
		return err
	}
	problem := landmark.Problem{
		Kernel: s.Landmarks.Kernel, Loss: p.Settings.Loss, Epsilon: s.Epsilon, Classes: data.Classes, Centre: s.Landmarks.Centre,
	}
	space, err := backend.NewSpace(ctx, p.Job.Pool, landmarks, problem.Kernel)
	if err != nil {
		return err
	}
	rows := landmark.NewRows(device, problem, space, data, data.X.Rows())
	rows.Lent = landmarks.Rows() >= leastLandmarksToLend
	p.sum, p.close = rows.Sum, rows.Close
	return nil
}
