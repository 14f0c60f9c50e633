package calibrate

import "math"

// observation is a held-out score, with its target: for a pair of classes, 1 for the later and 0 for
// the earlier.
type observation struct{ score, target, weight float64 }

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
