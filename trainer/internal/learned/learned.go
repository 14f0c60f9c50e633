// Package learned finds a weight for each feature, for dataset.ScaleLearned.
//
// It fits a kernel ridge regression to a sample, moves each feature's weight toward the root mean square of
// the fit's slope along it, and repeats that on the weighted rows. This is a damped, diagonal form of the recursive
// feature machine (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024). Held-out rows choose among the rounds.
package learned

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/backend"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// learn returns a weight for each of some rising columns. The weights keep the columns' total variance.
func learn(ctx context.Context, j *job.Job, device backend.Device, data *prepare.Data) (columns []int32, weights []float64, err error) {
	all, err := describeColumns(ctx, j.Pool, data.X)
	if err != nil {
		return nil, nil, err
	}
	weights = slices.Repeat([]float64{1}, len(all.numbers))
	if data.X.Rows() < leastRows {
		return all.numbers, weights, nil
	}
	s := draw(data, all, rand.New(rand.NewPCG(j.Seed, 1)))
	if s.columns < 2 {
		return all.numbers, weights, nil
	}
	method, err := newRidge(j.Pool, device, s.fitRows)
	if err != nil {
		return nil, nil, err
	}
	found, err := method.bestWeights(ctx, s)
	if err != nil || found == nil {
		return all.numbers, weights, err
	}
	for column, place := range s.places { // A column that the sample lacks keeps the weight 1.
		weights[place] = found[column]
	}
	normalise(weights, all.variances)
	return all.numbers, weights, nil
}

// bestWeights returns the weights, by column of the sample, under which a fit predicts the held-out rows
// best. It returns nil if none are clearly better than equal weights.
func (r *ridge) bestWeights(ctx context.Context, s *sample) (best []float64, err error) {
	weights := slices.Repeat([]float64{1}, len(s.variances))
	var unweighted []float64 // the losses under equal weights
	bestGain, bestRound := 0.0, 0
	for round := 1; ; round++ {
		fitted, heldOut := s.forRound(round, weights), s.heldOut(weights)
		f, squaredErrors, err := r.fit(ctx, fitted, heldOut)
		if errors.Is(err, symmetric.ErrIndefinite) {
			break
		} else if err != nil {
			return nil, err
		}
		losses := s.losses(squaredErrors)
		if round == 1 {
			unweighted = losses
		} else if gain := assuredGain(unweighted, losses); gain > bestGain {
			best, bestGain, bestRound = weights, gain, round
		}
		if round == mostRounds || round >= usualRounds && round != bestRound {
			break
		}
		squares, err := r.meanSquaredSlopes(ctx, f, heldOut.first(s.slopeRows()))
		if err != nil {
			return nil, err
		}
		if weights = reweigh(weights, squares, s.variances, fitted.nonZeros()); weights == nil {
			break
		}
	}
	return best, nil
}

// losses returns those of the held-out rows, with their weights. A regression goes by the size of its errors,
// since their squares would let one far target decide.
func (s *sample) losses(squaredErrors []float64) []float64 {
	losses := make([]float64, len(squaredErrors))
	for row, loss := range squaredErrors {
		if s.regression {
			loss = math.Sqrt(loss)
		}
		losses[row] = s.weights[row] * loss
	}
	return losses
}

// assuredGain returns by how much the mean loss fell, less what chance may account for.
func assuredGain(before, after []float64) float64 {
	gains := floats.SubTo(make([]float64, len(before)), before, after)
	mean, deviation := stat.MeanStdDev(gains, nil)
	return mean - standardErrors*stat.StdErr(deviation, float64(len(gains)))
}

// reweigh returns the next round's weights, from the mean squared slopes along the weighted columns. It
// returns nil if the fit is flat.
func reweigh(weights, squares, variances, nonZeros []float64) []float64 {
	next := make([]float64, len(weights))
	for column, weight := range weights {
		slope := weight * math.Sqrt(squares[column]) // along the column without its weight
		next[column] = math.Pow(slope, slopePower) * math.Pow(weight, weightPower)
	}
	if !normalise(next, variances) {
		return nil
	}
	for column, weight := range next {
		// A column that few rows use says little of itself, and stays near the common weight 1.
		trust := (1 - commonShare) * nonZeros[column] / (nonZeros[column] + priorRows)
		next[column] = math.Sqrt(trust*weight*weight + 1 - trust)
	}
	normalise(next, variances)
	return next
}

// normalise multiplies weights by the factor under which they keep the total variance. It reports whether
// there is one.
func normalise(weights, variances []float64) bool {
	weighted := 0.0
	for column, weight := range weights {
		weighted += weight * weight * variances[column]
	}
	factor := math.Sqrt(floats.Sum(variances) / weighted)
	floats.Scale(factor, weights)
	return factor > 0 && !math.IsInf(factor, 0)
}
