package svm

import (
	"cmp"
	"math"
	"slices"

	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"

	"gputrain/model"
)

const (
	largestInFrame = 1e25 // units in the targets' deviation, or in ε
	frameSample    = 1024 // targets that a frame is chosen from
	// As shares of the targets' spread: the error that rounding may leave in a prediction, and the least
	// default tolerance, below which float64 cannot follow an ill-conditioned problem.
	noiseShare, leastTolerance = 1e-3, 1e-9
)

// frame is the origin and the unit in which a solver sees a regression's targets. It changes no solution,
// but an offset then costs no digits, and no size of target leaves the range of float32. The zero value
// changes nothing.
type frame struct {
	origin   float64
	exponent int // The unit is a power of two, so that dividing by it is exact.
}

func (f frame) unit() float64 { return math.Ldexp(1, f.exponent) }

// twice returns the targets in the frame, once for each of a row's two variables.
func (f frame) twice(targets []float64) []float64 {
	moved, unit := make([]float64, 2*len(targets)), f.unit()
	for i, target := range targets {
		moved[i] = (target - f.origin) / unit
	}
	copy(moved[len(targets):], moved)
	return moved
}

// inUnits returns the parameters as they are in their frame.
func (p parameters) inUnits() parameters {
	for _, value := range []*float64{&p.cost, &p.epsilon, &p.tolerance, &p.noise} {
		*value /= p.frame.unit()
	}
	return p
}

// suitTargets sets what depends on the size of a regression's targets. It goes by their bulk, since a few
// outliers must not coarsen the fit of the rest. With centre, the frame starts from their median.
func (p *parameters) suitTargets(data *prepare.Data, j *job.Job, centre bool) {
	sample := make([]float64, min(frameSample, len(data.Targets)))
	for i := range sample {
		sample[i] = data.Targets[i*len(data.Targets)/len(sample)]
	}
	slices.Sort(sample)
	cut := min(1+len(sample)/50, (len(sample)-1)/3) // from either end
	spread := min(data.Deviation, sample[len(sample)-1-cut]-sample[cut])
	if j.Tolerance == 0 {
		p.tolerance = max(p.tolerance, leastTolerance*spread)
		if p.formulation == model.EpsilonSVR { // The solver sees y ± ε, which is rounded to the size of ε.
			p.tolerance = max(p.tolerance, leastTolerance*p.epsilon)
		}
	}
	p.noise = min(p.tolerance, noiseShare) * spread
	// An outlier, and the ε that it sets, must stay within float32 too.
	_, p.frame.exponent = math.Frexp(max(cmp.Or(spread, data.Deviation), max(data.FullDeviation, p.epsilon)/largestInFrame))
	if centre {
		p.frame.origin = sample[len(sample)/2]
	}
}
