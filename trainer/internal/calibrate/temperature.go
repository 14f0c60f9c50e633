package calibrate

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/model"
)

// The temperature is fitted to a sample of the rows: as many as have sampleScores scores, within these bounds.
const (
	sampleScores          = 1 << 21
	leastSample           = 24
	mostSample            = 4096
	coldest, hottest      = 1.0 / 16, 2.0
	temperatureResolution = 0.1 // in its logarithm
)

func (h *heldOut) inSample(row int32) bool {
	if h.classes == 2 || h.job.LIBSVMRules {
		return false
	}
	size := min(max(sampleScores/model.PairCount(h.classes), leastSample), mostSample)
	return rand.New(rand.NewPCG(h.job.Seed, uint64(row))).IntN(len(h.sampled)) < size
}

// sharpen divides every pair's logit by one temperature: that which gives the coupled probabilities of the
// held-out rows the least log loss. Each pair has few rows, and so a cautious sigmoid. With many classes
// that caution adds up, until a row that wins every pair has a probability of a tenth.
func (h *heldOut) sharpen(ctx context.Context, c *model.Calibration) (err error) {
	var rows []int32
	for row, scores := range h.sampled {
		if scores != nil {
			rows = append(rows, int32(row))
		}
	}
	if rows == nil {
		return nil
	}
	losses := make([]float64, len(rows))
	logTemperature := minimise(math.Log(coldest), math.Log(hottest), func(logTemperature float64) float64 {
		trial := atTemperature(c, math.Exp(logTemperature))
		err = h.job.Pool.For(ctx, len(rows), 1+len(rows)/(4*h.job.Pool.Threads()), func(from, to int) {
			var scratch []float64
			p := make([]float64, h.classes)
			for i := from; i < to && ctx.Err() == nil; i++ {
				trial.Couple(h.sampled[rows[i]], p, &scratch)
				losses[i] = h.data.Weight(rows[i]) * smoothedLogLoss(p, h.data.Class(rows[i]), len(rows))
			}
		})
		return floats.Sum(losses)
	})
	*c = *atTemperature(c, math.Exp(logTemperature))
	return err
}

func atTemperature(c *model.Calibration, temperature float64) *model.Calibration {
	changed := *c
	changed.Slopes, changed.Intercepts = slices.Clone(c.Slopes), slices.Clone(c.Intercepts)
	floats.Scale(1/temperature, changed.Slopes)
	floats.Scale(1/temperature, changed.Intercepts)
	return &changed
}

// smoothedLogLoss is the log loss of one among so many rows. As in Laplace's rule of succession, one more
// row counts as being of a wrong class, so that rows which are all right do not call for certainty.
func smoothedLogLoss(p []float64, class, rows int) (loss float64) {
	const least = 1e-15
	doubt := 1 / float64(rows+2)
	for other, probability := range p {
		share := doubt / float64(len(p)-1)
		if other == class {
			share = 1 - doubt
		}
		loss -= share * math.Log(max(probability, least))
	}
	return loss
}

// minimise is a golden-section search.
func minimise(low, high float64, f func(float64) float64) float64 {
	const share = 1 / math.Phi
	left, right := high-share*(high-low), low+share*(high-low)
	atLeft, atRight := f(left), f(right)
	for high-low > temperatureResolution {
		if atLeft < atRight {
			high, right, atRight = right, left, atLeft
			left = high - share*(high-low)
			atLeft = f(left)
		} else {
			low, left, atLeft = left, right, atRight
			right = low + share*(high-low)
			atRight = f(right)
		}
	}
	return (low + high) / 2
}
