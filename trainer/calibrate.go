package trainer

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/model"
)

// calibrate fits the probability model that goes with a fit.
func (m *machine) calibrate(ctx context.Context, f *fitted, o *Options) (*model.Calibration, error) {
	rows := f.rows
	if rows == nil {
		rows = buffer.Sequence(m.data.x.Rows())
	}
	if m.data.task == dataset.OneClass {
		var scores []float64
		err := m.predict(ctx, f, nil, rows, func(_ []int32, batch *model.Predictions) { scores = append(scores, batch.Scores...) })
		if err != nil {
			return nil, err
		}
		return fitDensity(scores)
	}

	// Scores on the rows of a fit crowd at its margins, so each row is scored by a fit without it.
	observations := make([][]observation, m.outputs())
	err := m.eachFold(ctx, f.parameters, assignFolds(m.data, rows, o.folds(), o.Seed), func(fold *fitted, heldOut []int32) error {
		return m.predict(ctx, fold, nil, heldOut, func(rows []int32, batch *model.Predictions) {
			for i, row := range rows {
				m.observe(observations, row, batch.Scores[i*len(observations):])
			}
		})
	})
	if err != nil {
		return nil, err
	}
	if m.data.task == dataset.Regress {
		return fitLaplace(observations[0]), nil
	}
	c := &model.Calibration{Method: model.Sigmoid, Slopes: make([]float64, m.outputs()), Intercepts: make([]float64, m.outputs())}
	err = m.pool.For(ctx, len(observations), 1, func(pair, _ int) { c.Slopes[pair], c.Intercepts[pair] = fitSigmoid(observations[pair]) })
	if err != nil {
		return nil, unfinishedError{err}
	}
	return c, nil
}

// observation is a held-out score, with its target: for a pair of classes, 1 for the later and 0 for
// the earlier.
type observation struct{ score, target, weight float64 }

// observe files a row's scores under the problems that it belongs to.
func (m *machine) observe(observations [][]observation, row int32, scores []float64) {
	file := func(output int, target float64) {
		observations[output] = append(observations[output], observation{scores[output], target, m.data.rowWeight(row)})
	}
	if m.data.task == dataset.Regress {
		file(0, m.data.targets[row])
		return
	}
	class, classes := int(m.data.targets[row]), m.data.classes.Len()
	for other := range classes {
		if other < class {
			file(model.PairNumber(classes, other, class), 1)
		} else if other > class {
			file(model.PairNumber(classes, class, other), 0)
		}
	}
}

// fitSigmoid is Platt's scaling: the logistic regression of the class on the score, with the targets
// moved in from 0 and 1 by Laplace's rule of succession, so that separable scores give a finite slope.
func fitSigmoid(observations []observation) (slope, intercept float64) {
	var earlier, later, unit float64
	for _, o := range observations {
		earlier, later, unit = earlier+(1-o.target)*o.weight, later+o.target*o.weight, max(unit, math.Abs(o.score))
	}
	if unit == 0 {
		return 0, math.Log((later + 1) / (earlier + 1))
	}
	perRow := (earlier + later) / float64(len(observations)) // Weights are relative: the rule counts rows.
	earlier, later = earlier/perRow, later/perRow
	low, high, prior := 1/(earlier+2), (later+1)/(later+2), math.Log((later+1)/(earlier+1))
	for i, o := range observations {
		observations[i] = observation{o.score / unit, low + (high-low)*o.target, o.weight / perRow}
	}

	const maxSteps, enough, leastStep = 100, 1e-10, 1e-10
	slope, intercept = 0, prior
	loss, newton, gain := logisticLoss(observations, slope, intercept)
	for steps, size := 0, 1.0; steps < maxSteps && gain > enough*loss && size > leastStep; steps++ {
		nextSlope, nextIntercept := slope+size*newton[0], intercept+size*newton[1]
		if nextLoss, nextNewton, nextGain := logisticLoss(observations, nextSlope, nextIntercept); nextLoss < loss {
			slope, intercept, loss, newton, gain, size = nextSlope, nextIntercept, nextLoss, nextNewton, nextGain, 1
		} else {
			size /= 2
		}
	}
	if !(slope > 0) {
		// With very few rows, leaving one out tips the fit against it. A falling curve would then
		// reverse the model, so the scores only break ties between the priors.
		slope, intercept = 1e-3, prior
	}
	return slope / unit, intercept
}

// logisticLoss returns the cross-entropy at a slope and intercept, Newton's step from there, and twice
// the gain that the step promises.
func logisticLoss(observations []observation, slope, intercept float64) (loss float64, newton [2]float64, gain float64) {
	const ridge = 1e-12
	var bySlope, byIntercept float64
	ss, si, ii := ridge, 0.0, ridge // the Hessian
	for _, o := range observations {
		logit := slope*o.score + intercept
		tail := math.Exp(-math.Abs(logit))
		chance := 1 / (1 + tail)
		if logit < 0 {
			chance *= tail
		}
		loss += o.weight * (max(logit, 0) + math.Log1p(tail) - o.target*logit)
		miss, curve := o.weight*(o.target-chance), o.weight*chance*(1-chance)
		bySlope, byIntercept = bySlope+miss*o.score, byIntercept+miss
		ss, si, ii = ss+curve*o.score*o.score, si+curve*o.score, ii+curve
	}
	determinant := ss*ii - si*si
	newton = [2]float64{(ii*bySlope - si*byIntercept) / determinant, (ss*byIntercept - si*bySlope) / determinant}
	return loss, newton, newton[0]*bySlope + newton[1]*byIntercept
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

// fitDensity is the binning of Que and Lin. The outliers' scores and the others' are each cut into
// five bins of equal count, and a mark stands in the middle of each bin.
func fitDensity(scores []float64) (*model.Calibration, error) {
	const bins = model.DensityMarks / 2
	slices.Sort(scores)
	outliers, _ := slices.BinarySearch(scores, 0)
	if min(outliers, len(scores)-outliers) < bins {
		return nil, fmt.Errorf("one-class probabilities need %d rows on each side of the boundary, and %d of %d are outliers: change --nu",
			bins, outliers, len(scores))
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
