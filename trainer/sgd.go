package trainer

import (
	"context"
	"errors"
	"fmt"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
)

func trainDescent(ctx context.Context, r *run) error {
	return r.descend(ctx, sgd.Data{Chunk: r.data.chunk()})
}

// chunk returns the rows as gradient descent takes them.
func (p *prepared) chunk() sgd.Chunk {
	c := sgd.Chunk{X: p.x, Targets: p.targets, Weights: p.weights}
	if p.classWeights != nil {
		c.Weights = make([]float64, len(p.targets))
		for row := range c.Weights {
			c.Weights[row] = p.weight(int32(row))
		}
	}
	return c
}

// descentSeconds estimates the time that one CPU thread needs for a descent over so many values.
func descentSeconds(s *sgd.Settings, values, classes int) float64 {
	const perValue, usualEpochs = 2e-10, 20
	epochs := s.Epochs
	if epochs == 0 {
		if epochs = usualEpochs; s.FullBatch {
			epochs *= 25
		}
	}
	// A GPU gains only on steps that are large enough to spread over it.
	if !s.FullBatch && s.Batch != 0 && s.Batch < 256 {
		return 0
	}
	return perValue * float64(values) * float64(epochs) * (1 + float64(classes)/8)
}

// descend trains the run's model on rows that are transformed already.
func (r *run) descend(ctx context.Context, data sgd.Data) (err error) {
	if r.options, err = r.options.resumed(); err != nil {
		return err
	}
	o, m := r.options, r.result.Model
	settings, err := o.descentSettings(m.Task, m.Classes.Len(), m.Training.Rows, r.data.deviation)
	if err != nil {
		return err
	}
	values := 0 // A stream is bound by its reading, whatever the device.
	if data.Stream == nil {
		values = data.X.Stored()
	}
	device, err := r.openDevice(ctx, descentSeconds(&settings, values, m.Classes.Len()))
	if err != nil {
		return err
	}
	if o.TimeLimit > 0 {
		settings.Deadline = r.started.Add(o.TimeLimit)
	}
	result, err := r.fitDescent(ctx, device, data, settings, m)
	if err != nil {
		return err
	}
	if r.result.History = result.History; errors.Is(result.Unfinished, context.DeadlineExceeded) && ctx.Err() == nil {
		result.Unfinished = ErrTimeLimit
	}
	r.stop(ctx, result.Unfinished)
	return nil
}

// fitDescent completes a model for each λ of the settings. Each has its task, classes and transform.
func (r *run) fitDescent(ctx context.Context, device backend.Device, data sgd.Data, settings sgd.Settings, models ...*model.Model) (*sgd.Result, error) {
	descender, able := device.(backend.Descender)
	if !able {
		return nil, fmt.Errorf("%s cannot take gradient steps", device.Name())
	}
	o := r.options
	data.Classes = models[0].Classes.Len()
	var terms *polynomialBasis
	if o.Degree != nil {
		var err error
		if terms, err = r.newPolynomialBasis(ctx, data); err != nil {
			return nil, err
		}
		if data, err = terms.expandAll(ctx, data); err != nil {
			return nil, err
		}
	}
	if from := o.Resume; from != nil {
		start := sgd.Model{Weights: from.Weights, Bias: from.Bias}
		if terms != nil {
			var err error
			if start, err = convert(start, terms.parts); err != nil {
				return nil, err
			}
		}
		settings.Resume = &sgd.State{}
		for range models {
			settings.Resume.Models = append(settings.Resume.Models, start)
		}
		inherit(&settings.Resume.Epochs, from.Training.Settings, "epochs")
		if from.Training.Solver == o.Solver {
			inherit(&settings.Resume.Steps, from.Training.Settings, stepsKey)
		}
	}

	result, err := sgd.Solve(ctx, descender, r.pool, data, settings)
	if err != nil {
		return nil, err
	}
	for i, m := range models {
		fitted := result.Models[i]
		if terms != nil {
			if fitted, err = convert(fitted, terms.features); err != nil {
				return nil, err
			}
			m.Polynomial = terms.Polynomial
		}
		m.Weights, m.Bias, m.AgainstRest = fitted.Weights, fitted.Bias, len(fitted.Bias) > 1
		m.Calibration = o.calibration(settings.Loss, len(m.Bias))
		m.Training.Objective, m.Training.Settings = fitted.Objective, r.describeDescent(result, settings.Lambdas[i])
	}
	return result, nil
}

// prepareResumed is prepare for rows that continue a model.
func prepareResumed(ctx context.Context, data *dataset.Dataset, o *Options) (*prepared, error) {
	o, err := o.resumed()
	if err != nil {
		return nil, err
	}
	var seen labelSurvey
	if _, err := seen.add(data, o); err != nil {
		return nil, err
	}
	p, err := seen.prepared(o, solver{})
	if err != nil {
		return nil, err
	}
	return p.withRows(ctx, data, o)
}
