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
	if loop.Data.Task == dataset.OneClass {
		return fitOneClass(ctx, m, loop)
	}
	if loop.Data.Task == dataset.Classify {
		return fitPairs(ctx, m, loop, point)
	}
	data := loop.HeldOut()
	errs := make([][]residual, len(loop.Folds))
	err := eachHeldOut(ctx, m, loop, point, func(fold int, row int32, scores []float64) {
		errs[fold] = append(errs[fold], residual{math.Abs(data.Targets[row] - scores[0]), data.Weight(row)})
	})
	return fitLaplace(slices.Concat(errs...)), err
}

// eachHeldOut hands use the scores of each row, by the fit that holds it out. Folds come concurrently.
func eachHeldOut(ctx context.Context, m *model.Model, loop *validate.Loop, point search.Point,
	use func(fold int, row int32, scores []float64),
) error {
	if loop.Given != nil { // The model itself has not seen these rows.
		return eachRow(ctx, m, loop, loop.Given.Source, func(row int32, scores []float64) { use(0, row, scores) })
	}
	return loop.EachFold(ctx, point, func(ctx context.Context, path *validate.Path) error {
		return path.Predict(ctx, model.PredictOptions{Scores: true}, func(_ int, rows []int32, batch *model.Predictions) error {
			outputs := len(batch.Scores) / len(rows)
			for i, row := range rows {
				use(path.Fold, row, batch.Scores[i*outputs:][:outputs])
			}
			return nil
		})
	})
}

// eachRow hands use a model's scores for each row of some data.
func eachRow(ctx context.Context, m *model.Model, loop *validate.Loop, data *dataset.Dataset, use func(row int32, scores []float64)) error {
	options := model.PredictOptions{Device: loop.Devices[0], Threads: loop.Job.Pool.Threads(), Scores: true}
	return model.PredictEach(ctx, []*model.Model{m}, data, options, func(_, first int, batch *model.Predictions) error {
		for i := range batch.Rows() {
			use(int32(first+i), batch.Scores[i*len(m.Bias):][:len(m.Bias)])
		}
		return nil
	})
}

// residual is the size of a held-out row's error, with the row's weight.
type residual struct{ size, weight float64 }

// fitLaplace takes the mean size of the errors, without those beyond five standard deviations.
func fitLaplace(residuals []residual) *model.Calibration {
	meanUpTo := func(limit float64) float64 {
		var sum, weight float64
		for _, r := range residuals {
			if r.size <= limit {
				sum, weight = sum+r.weight*r.size, weight+r.weight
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
	err := eachRow(ctx, m, loop, loop.Data.Source, func(_ int32, own []float64) { scores = append(scores, own[0]) })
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
