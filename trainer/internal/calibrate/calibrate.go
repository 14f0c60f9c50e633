// Package calibrate fits the curves that turn a model's scores into probabilities.
package calibrate

import (
	"context"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// Fit returns the calibration of a model that was fitted to the rows of the loop's folds, at a point.
// Scores on the rows of a fit crowd at its margins, so each row is scored by a fit without it. If one of
// those fits does not converge, the error is a validate.Unfinished.
func Fit(ctx context.Context, m *model.Model, loop *validate.Loop, point search.Point) (*model.Calibration, error) {
	data := loop.Data
	if data.Task == dataset.OneClass {
		return fitOneClass(ctx, m, loop)
	}
	classes := data.Classes.Len()
	// A row keeps its score against each class but its own, or its one value.
	scores := make([][]float64, data.X.Rows())
	err := loop.EachFold(ctx, point, func(ctx context.Context, path *validate.Path) error {
		return path.Predict(ctx, model.PredictOptions{Scores: true}, func(_ int, rows []int32, batch *model.Predictions) error {
			outputs := len(batch.Scores) / len(rows)
			for i, row := range rows {
				all := batch.Scores[i*outputs:][:outputs]
				scores[row] = make([]float64, max(1, classes))
				scores[row][0] = all[0]
				for other := range classes {
					if own := data.Class(row); other != own {
						scores[row][other] = all[model.PairNumber(classes, min(own, other), max(own, other))]
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}

	rows := slices.Concat(loop.Folds...)
	observe := func(row int32, against int, target float64) observation {
		weight := 1.0
		if data.Source.Weights != nil {
			weight = data.Source.Weights[row]
		}
		return observation{scores[row][against], target, weight}
	}
	if data.Task == dataset.Regress {
		var observations []observation
		for _, row := range rows {
			observations = append(observations, observe(row, 0, data.Targets[row]))
		}
		return fitLaplace(observations), nil
	}
	byClass, pairs := data.ByClass(rows), model.PairCount(classes)
	c := &model.Calibration{Method: model.Sigmoid, Slopes: make([]float64, pairs), Intercepts: make([]float64, pairs)}
	err = loop.Job.Pool.For(ctx, classes, 1, func(earlier, _ int) {
		for later := earlier + 1; later < classes; later++ {
			var observations []observation
			for _, row := range byClass[earlier] {
				observations = append(observations, observe(row, later, 0))
			}
			for _, row := range byClass[later] {
				observations = append(observations, observe(row, earlier, 1))
			}
			pair := model.PairNumber(classes, earlier, later)
			c.Slopes[pair], c.Intercepts[pair] = fitSigmoid(observations)
		}
	})
	return c, err
}

// fitLaplace takes the mean size of the errors, without those beyond five standard deviations.
func fitLaplace(observations []observation) *model.Calibration {
	meanUpTo := func(limit float64) float64 {
		var sum, weight float64
		for _, o := range observations {
			if size := math.Abs(o.target - o.score); size <= limit {
				sum, weight = sum+o.weight*size, weight+o.weight
			}
		}
		return sum / weight
	}
	return &model.Calibration{Method: model.Laplace, Scale: meanUpTo(5 * math.Sqrt2 * meanUpTo(math.Inf(1)))}
}

// fitOneClass is the binning of Que and Lin, on the model's own training rows. The outliers' scores and the
// others' are each cut into five bins of equal count, and a mark stands in the middle of each bin.
func fitOneClass(ctx context.Context, m *model.Model, loop *validate.Loop) (*model.Calibration, error) {
	var scores []float64
	options := model.PredictOptions{Device: loop.Devices[0], Threads: loop.Job.Pool.Threads(), Scores: true}
	err := model.PredictEach(ctx, []*model.Model{m}, loop.Data.Source, options, func(_, _ int, batch *model.Predictions) error {
		scores = append(scores, batch.Scores...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	const bins = model.DensityMarks / 2
	slices.Sort(scores)
	outliers, _ := slices.BinarySearch(scores, 0)
	if min(outliers, len(scores)-outliers) < bins {
		return nil, option.Errorf("one-class probabilities need %d rows on each side of the boundary, and %d of %d are outliers: change %s",
			bins, outliers, len(scores), option.Nu)
	}
	var edges [model.DensityMarks + 1]float64
	for i := range bins {
		edges[i], edges[bins+1+i] = scores[i*outliers/bins], scores[outliers-1+(i+1)*(len(scores)-outliers)/bins]
	}
	c := &model.Calibration{Method: model.Density}
	for i := range model.DensityMarks {
		c.Marks = append(c.Marks, (edges[i]+edges[i+1])/2)
	}
	return c, nil
}
