package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

// fitDescents fits the linear models of a path, which share one upload and every pass over it.
func (v *validator) fitDescents(ctx context.Context, device backend.Device, path []search.Trial) ([]*model.Model, error) {
	rows := v.trainingRows(path[0].Fold)
	if class := v.data.targets[rows[0]]; v.data.task == dataset.Classify &&
		!slices.ContainsFunc(rows, func(row int32) bool { return v.data.targets[row] != class }) {
		m, err := v.data.constantModel(int(class))
		return slices.Repeat([]*model.Model{m}, len(path)), err
	}
	options := v.quietOptions(device, path[0].Point)
	r, err := newRun(ctx, v.data.source.Take(rows), &options)
	if err != nil {
		return nil, fmt.Errorf("fold %d: %w", path[0].Fold+1, err)
	}
	settings, err := options.descentSettings(r.data.task, r.data.classes.Len(), len(rows), r.data.deviation)
	if err != nil {
		return nil, err
	}
	models := []*model.Model{r.result.Model}
	for _, trial := range path[1:] {
		settings.Lambdas = append(settings.Lambdas, trial.Point[search.Lambda])
		models = append(models, &model.Model{Task: r.data.task, Classes: r.data.classes, Transform: r.data.transform})
	}
	result, err := r.fitDescent(ctx, device, sgd.Data{Chunk: r.data.chunk()}, settings, models...)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	for range models {
		v.note(result.Unfinished)
	}
	return models, nil
}

// constantModel returns a linear model that gives every row one class.
func (p *prepared) constantModel(class int) (m *model.Model, err error) {
	m = &model.Model{Task: p.task, Classes: p.classes, Transform: p.transform, Bias: make([]float64, p.classes.Len()), AgainstRest: true}
	if m.Bias[class] = 1; len(m.Bias) == 2 {
		m.Bias, m.AgainstRest = []float64{m.Bias[1] - m.Bias[0]}, false
	}
	m.Weights, err = matrix.NewSparse(p.x.Columns(), matrix.CSR{Start: make([]int, len(m.Bias)+1)})
	return m, err
}

// scoreDescents scores a path of linear models.
func (v *validator) scoreDescents(ctx context.Context, device backend.Device, path []search.Trial) ([]search.Score, error) {
	models, err := v.fitDescents(ctx, device, path)
	if err != nil {
		return nil, err
	}
	heldOut, scores := v.data.source.Take(v.folds[path[0].Fold]), make([]search.Score, len(path))
	for i, m := range models {
		predictor, err := m.NewPredictor(ctx, model.PredictOptions{Threads: v.options.Threads, Scores: true})
		if err != nil {
			return nil, err
		}
		predictions, err := predictor.Predict(ctx, heldOut)
		marks := newMarking(v.metric, m)
		if err = errors.Join(err, predictor.Close()); err == nil {
			err = marks.add(predictions, heldOut.Labels)
		}
		if err != nil {
			return nil, err
		}
		scores[i] = marks.score()
		if advance := v.progress.add(1, 1); advance != nil {
			advance(0, 1)
		}
	}
	return scores, nil
}
