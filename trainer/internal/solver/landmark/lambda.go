package landmark

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// A chosen λ stays between these multiples of the one that it starts from.
	leastLambdaShare, mostLambdaShare = 1.0 / 1024, 16
	// mostLambdaChange bounds the ratio of one choice to the last, and a ratio within settledChange needs no further fit.
	mostLambdaChange, settledChange = 8, 1.5
	// traceProbes is the number of random vectors, over all factors, that count the weights in use.
	traceProbes = 4
)

// chooseLambda moves λ toward the value under which the sample is most probable, and reports whether it was
// already about there. The weights must be fitted to the sample.
//
// It is MacKay's rule (Bayesian interpolation, 1992). The penalty is a Gaussian prior on f, and at its best strength
//
//	2λ·rows·βᵀKβ = dispersion · the number of weights that the rows determine
func (d *Descent) chooseLambda(ctx context.Context) (settled bool, err error) {
	rows, determined := float64(d.sample.X.Rows()), d.determinedWeights()
	dispersion, err := d.dispersion(ctx, determined)
	if err != nil {
		return false, err
	}
	penalty := d.addPenalty(d.weights, nil)
	change := dispersion * determined / (2 * rows * penalty)
	if math.IsNaN(change) {
		return true, nil
	}
	usual := d.Lambda * float64(d.sample.AllRows) / rows
	lambda := d.lambda * min(max(change, 1.0/mostLambdaChange), mostLambdaChange)
	lambda = min(max(lambda, leastLambdaShare*usual), mostLambdaShare*usual)
	change = lambda / d.lambda
	d.lambda, d.value = lambda, d.value+(change-1)*penalty
	return max(change, 1/change) < settledChange, nil
}

// determinedWeights estimates the trace of the loss's part of the Hessian, over the whole Hessian. It counts
// the directions in which the rows outweigh the penalty.
func (d *Descent) determinedWeights() float64 {
	size, probes := d.columns(), (traceProbes+len(d.factors)-1)/len(d.factors)
	vectors := make([]float64, probes*len(d.factors)*size)
	for i := range vectors {
		vectors[i] = float64(2*d.random.IntN(2) - 1)
	}
	counts := make([]float64, probes*len(d.factors))
	d.pool.Do(len(counts), 1, func(i, _ int) {
		factor, v := i%len(d.factors), vectors[i*size:][:size]
		d.factors[factor].SolveFactor(v)
		counts[i] = float64(size) - d.ridges[factor]*floats.Dot(v[:size-1], v[:size-1])
		for j, value := range v {
			counts[i] -= 2 * d.builtLambda * value * floats.Dot(d.penalty[j*size:][:size], v)
		}
	})
	return max(1, floats.Sum(counts)/float64(len(counts))) * float64(d.Outputs())
}

// dispersion returns the ratio of the loss's squared slopes to its curvature, which is twice the noise's variance
// for the squared loss. For a negative log likelihood it is 1, times the rows' weight.
func (d *Descent) dispersion(ctx context.Context, determined float64) (float64, error) {
	s, err := d.score(ctx, 0)
	if err != nil {
		return 0, err
	}
	if s.loss.BuiltIn("logistic") || s.loss.BuiltIn("softmax") {
		return d.sample.meanWeight(), nil
	}
	slopes, curvatures, err := s.derivatives(ctx, d.scale/2)
	scores := float64(d.sample.X.Rows() * d.Outputs())
	unfitted := max(1-determined/scores, 0.1) // The slopes on rows that were fitted are too small by this share.
	return floats.Dot(slopes, slopes) / floats.Sum(curvatures) / unfitted, err
}
