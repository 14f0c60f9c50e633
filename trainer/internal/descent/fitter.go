package descent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/partition"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

// fitter is a family.Fitter. The models of a path share one upload, and every pass over it.
type fitter struct {
	*plan
	data   *prepare.Data
	device backend.Descender
}

func (p *plan) Open(_ context.Context, openDevice family.Device, data *prepare.Data, _ family.Use) (family.Fitter, error) {
	device, err := openDevice()
	if err != nil {
		return nil, err
	}
	descender, able := device.(backend.Descender)
	if !able {
		return nil, fmt.Errorf("%s cannot take gradient steps", device.Name())
	}
	return &fitter{plan: p, data: data, device: descender}, nil
}

func (*fitter) Close() error { return nil }

func (f *fitter) Fit(ctx context.Context, rows []int32, path []search.Point) ([]family.Fit, error) {
	j, settings := f.job, f.settings
	for _, point := range path {
		settings.Lambdas = append(settings.Lambdas, cmp.Or(point[search.Lambda], f.lambda))
	}
	report := j.Progress.Track(1, float64(len(path)))
	if report != nil {
		settings.Progress = func(done float64) { report(0, done) }
	}
	data, present := f.solverData(rows)
	features, chosen, err := f.newFeatureMap(ctx, data, path, &settings)
	if err != nil {
		return nil, err
	}
	result, err := f.solve(ctx, features, data, settings)
	if err != nil {
		return nil, err
	}
	if report != nil && result.Unfinished == nil {
		report(0, 1)
	}
	return f.fitsOf(ctx, result, present, chosen, features.setWeights)
}

// fitsOf turns the end of a descent into a model for each λ, which the fit may have chosen.
func (f *fitter) fitsOf(
	ctx context.Context, result *sgd.Result, present []float64, chosen bool, setWeights func(*model.Model, sgd.Model) error,
) (_ []family.Fit, err error) {
	j, settings := f.job, &result.Settings
	trouble := job.Cause(ctx, result.Unfinished)
	if errors.Is(trouble, context.DeadlineExceeded) && ctx.Err() == nil {
		trouble = job.ErrTimeLimit
	}
	fits := make([]family.Fit, len(result.Models))
	for i, weights := range result.Models {
		m := f.data.NewModel()
		if err := setWeights(m, weights); err != nil {
			return nil, err
		}
		if err := addAbsentClasses(m, present); err != nil {
			return nil, err
		}
		m.AgainstRest = len(m.Bias) > 1
		m.Calibration = calibration(j, settings.Loss, len(m.Bias))
		m.Training.Objective = weights.Objective
		if m.Training.Settings, err = f.describe(result, settings.Lambdas[i], chosen); err != nil {
			return nil, err
		}
		fits[i] = family.Fit{Model: m, Trouble: trouble}
		for _, record := range result.History {
			fits[i].History = append(fits[i].History, family.Record{Epoch: record.Epoch, Objective: record.Objectives[i]})
		}
	}
	return fits, nil
}

func (f *fitter) solve(ctx context.Context, features featureMap, data sgd.Data, settings sgd.Settings) (*sgd.Result, error) {
	data, err := features.apply(ctx, data)
	if err != nil {
		return nil, err
	}
	if data.Classes == 1 { // There is nothing to tell apart.
		zeros, err := matrix.NewSparse(data.X.Columns(), matrix.CSR{Start: []int{0, 0}})
		models := slices.Repeat([]sgd.Model{{Weights: zeros, Bias: []float64{0}}}, len(settings.Lambdas))
		return &sgd.Result{State: sgd.State{Models: models}, Settings: settings}, err
	}
	if f.job.Resume != nil {
		if settings.Resume, err = resumedState(f.job, features, len(settings.Lambdas)); err != nil {
			return nil, err
		}
	}
	if f.data.Ask != nil {
		return partition.SolveLinear(ctx, f.device, f.job.Pool, f.data, settings)
	}
	return sgd.Solve(ctx, f.device, f.job.Pool, data, settings)
}

// solverData returns some rows (nil for all) as the solver takes them. A fold may lack a class, whose bias
// would fall for ever. The solver then sees only the classes that are present, which are returned too.
func (f *fitter) solverData(rows []int32) (data sgd.Data, present []float64) {
	data = sgd.Data{Chunk: sgd.Chunk(f.data.Chunk), Classes: f.data.Classes.Len()}
	if f.data.Stream != nil {
		data.Stream = func(ctx context.Context, seed uint64, use func(sgd.Chunk) error) error {
			return f.data.Stream(ctx, seed, func(c prepare.Chunk) error { return use(sgd.Chunk(c)) })
		}
	}
	if rows != nil {
		data.Chunk = sgd.Chunk(f.data.Take(rows))
	}
	// The targets of a stream or a cluster are not in hand, and neither has folds.
	allRows := rows == nil && f.data == f.allRows || f.data.Stream != nil || f.data.Ask != nil
	if allRows || f.data.Task != dataset.Classify {
		return data, nil
	}
	present = slices.Compact(slices.Sorted(slices.Values(data.Targets)))
	if len(present) == data.Classes {
		return data, nil
	}
	data.Classes, data.Targets = len(present), slices.Clone(data.Targets)
	for row, class := range data.Targets {
		place, _ := slices.BinarySearch(present, class)
		data.Targets[row] = float64(place)
	}
	return data, present
}

// addAbsentClasses gives a model of the present classes a score for every class. An absent one never wins.
func addAbsentClasses(m *model.Model, present []float64) (err error) {
	const losingScore = -1e30
	if present == nil {
		return nil
	}
	weights := matrix.CSR{Start: make([]int, m.Classes.Len()+1)}
	bias := slices.Repeat([]float64{losingScore}, m.Classes.Len())
	for class := range bias {
		if output, found := slices.BinarySearch(present, float64(class)); found {
			factor := 1.0
			if len(m.Bias) < len(present) { // Two classes share one score, which favours the later.
				factor, output = float64(2*output-1), 0
			}
			columns, values := m.Weights.Row(output, new([]float64))
			weights.Index = append(weights.Index, columns...)
			for _, value := range values {
				weights.Values = append(weights.Values, factor*value)
			}
			bias[class] = factor * m.Bias[output]
		}
		weights.Start[class+1] = len(weights.Index)
	}
	m.Bias = bias
	m.Weights, err = matrix.NewSparse(m.Weights.Columns(), weights)
	return err
}

// calibration returns how a loss's scores become probabilities, or nil if they do not.
func calibration(j *job.Job, loss graph.Loss, scores int) *model.Calibration {
	switch {
	case j.OwnLoss != nil:
	case loss.Name == "softmax":
		return &model.Calibration{Method: model.Softmax}
	case loss.Name == "logistic":
		return &model.Calibration{Method: model.Sigmoid, Slopes: slices.Repeat([]float64{1}, scores), Intercepts: make([]float64, scores)}
	}
	return nil
}
