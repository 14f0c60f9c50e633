// Package sigmoid fits the curve that turns the score of a pair of classes into a probability.
package sigmoid

import (
	"math"
	"slices"
)

// Observation is a held-out score, with its target: for a pair of classes, 1 for the later and 0 for
// the earlier.
type Observation struct{ Score, Target, Weight float64 }

// Fit is Platt's scaling: the logistic regression of the class on the score, with the targets
// moved in from 0 and 1 by Laplace's rule of succession, so that separable scores give a finite slope.
// It overwrites the observations.
func Fit(observations []Observation) (slope, intercept float64) {
	observations = withBothSides(observations)
	var earlier, later, unit float64
	for _, o := range observations {
		earlier, later, unit = earlier+(1-o.Target)*o.Weight, later+o.Target*o.Weight, max(unit, math.Abs(o.Score))
	}
	if unit == 0 {
		return 0, math.Log((later + 1) / (earlier + 1))
	}
	perRow := (earlier + later) / float64(len(observations)) // Weights are relative: the rule counts rows.
	earlier, later = earlier/perRow, later/perRow
	low, high, prior := 1/(earlier+2), (later+1)/(later+2), math.Log((later+1)/(earlier+1))
	for i, o := range observations {
		observations[i] = Observation{o.Score / unit, low + (high-low)*o.Target, o.Weight / perRow}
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
func logisticLoss(observations []Observation, slope, intercept float64) (loss float64, newton [2]float64, gain float64) {
	const ridge = 1e-12
	var bySlope, byIntercept float64
	ss, si, ii := ridge, 0.0, ridge // the Hessian
	for _, o := range observations {
		logit := slope*o.Score + intercept
		tail := math.Exp(-math.Abs(logit))
		chance := 1 / (1 + tail)
		if logit < 0 {
			chance *= tail
		}
		loss += o.Weight * (max(logit, 0) + math.Log1p(tail) - o.Target*logit)
		miss, curve := o.Weight*(o.Target-chance), o.Weight*chance*(1-chance)
		bySlope, byIntercept = bySlope+miss*o.Score, byIntercept+miss
		ss, si, ii = ss+curve*o.Score*o.Score, si+curve*o.Score, ii+curve
	}
	determinant := ss*ii - si*si
	newton = [2]float64{(ii*bySlope - si*byIntercept) / determinant, (ss*byIntercept - si*bySlope) / determinant}
	return loss, newton, newton[0]*bySlope + newton[1]*byIntercept
}

// withBothSides adds a row on the margin of a side that has none, as happens in a fold of very few rows.
func withBothSides(observations []Observation) []Observation {
	for _, target := range []float64{0, 1} {
		if !slices.ContainsFunc(observations, func(o Observation) bool { return o.Target == target }) {
			observations = append(observations, Observation{Score: 2*target - 1, Target: target, Weight: 1})
		}
	}
	return observations
}
