package landmark

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/trainer/internal/lbfgs"
)

const (
	// A step takes batchRows rows for each landmark. Its noise is then small, and so is the preconditioner's part of its time.
	batchRows = 8
	// Step i has the rate firstRate / (1 + rateDecay·√i), where 1 is Newton's step.
	firstRate, rateDecay = 0.75, 0.25
	// settlingSteps take the weights most of the way, and stay out of the average.
	settlingSteps = 8
	// leastSamples is how many times the sample all rows must be, for an epoch of steps to gain more than L-BFGS does.
	leastSamples = 3
)

// takesSteps reports whether a descent starts with an epoch of mini-batch steps.
func (s *Settings) takesSteps(sample Sample) bool {
	asked := s.Batch > 0 || s.Sampling != ""
	resumesLate := s.Resume != nil && s.Resume.Epochs > 0
	return !s.FullBatch && (asked || sample.AllRows >= leastSamples*sample.X.Rows() && !resumesLate)
}

// stepThrough takes one epoch of preconditioned mini-batch steps, and averages them. On many noisy rows that
// comes within the tolerance. If it does harm, the weights stay as they were.
func (r *run) stepThrough(ctx context.Context, rows *Rows) error {
	if !r.stepsFollow {
		return nil
	}
	if _, err := r.refresh(ctx, r.rows); err != nil {
		return err
	}
	if r.History {
		exact, err := r.exactObjective(ctx)
		if err != nil {
			return err
		}
		r.record(exact)
	}
	average, err := r.averageSteps(ctx, rows)
	if err != nil {
		return err
	}
	r.epoch++
	after, err := r.evaluate(ctx, average)
	if err != nil {
		return err
	}
	// H on the sample flatters the start, by the noise that its weights fit. Only a rise beyond that needs a closer look.
	flattery := math.Abs(r.value) * float64(r.columns()) / float64(r.sample.X.Rows()) * 4
	if r.start = after; !(after.Value <= r.value+flattery) || r.sample.Whole() {
		before, err := r.evaluate(ctx, r.weights)
		if err != nil {
			return err
		}
		if !(after.Value < before.Value) {
			r.start = before
		}
	}
	return r.moveTo(ctx, *r.start)
}

func (r *run) evaluate(ctx context.Context, weights []float64) (p *lbfgs.Point, err error) {
	p = &lbfgs.Point{X: weights, Gradient: make([]float64, len(weights))}
	p.Value, err = r.objective(ctx, r.query(weights), p.Gradient)
	return p, err
}

// averageSteps returns the average of the weights over an epoch of steps.
func (r *run) averageSteps(ctx context.Context, rows *Rows) ([]float64, error) {
	if err := rows.open(ctx, r.query(nil), r.lambda); err != nil {
		return nil, err
	}
	p := &backend.Preconditioner{Penalty: r.penalty}
	for _, factor := range r.factors {
		p.Factors = append(p.Factors, factor.Values)
	}
	if err := rows.descent.Precondition(ctx, p); err != nil {
		return nil, err
	}
	if err := rows.descent.Start(r.weights, nil, nil); err != nil {
		return nil, err
	}
	usual := batchRows * r.columns()
	batch := min(cmp.Or(r.Batch, usual), r.rows)
	taken, averaged, seen := 0, 0, 0
	unaveraged := min(settlingSteps*usual, r.rows/4) / batch
	err := rows.pass(ctx, r.random.Uint64(), func(held backend.Held, count int) error {
		steps := &backend.Steps{
			Order: backend.Order{Sampling: cmp.Or(r.Sampling, backend.Shuffle), Seed: r.random.Uint64()},
			Count: (count + batch - 1) / batch, Period: 1,
		}
		steps.Batch = count / steps.Count
		// A small batch takes a step in proportion, and counts for as little in the decay.
		share := min(1, float64(steps.Batch)/float64(usual))
		steps.Schedule = backend.Schedule{First: firstRate * share, Decay: rateDecay * math.Sqrt(share), Power: 0.5, Done: taken}
		steps.AverageFrom = max(0, unaveraged-taken)
		taken, averaged, seen = taken+steps.Count, averaged+steps.Averaged(), seen+count
		if err := rows.descent.Step(ctx, held, steps); err != nil {
			return err
		}
		r.reportShare(float64(seen) / float64(max(usualEpochs, r.Epochs)*r.rows))
		return nil
	})
	average := make([]float64, len(r.weights))
	if err == nil {
		err = rows.descent.Read(nil, average)
	}
	floats.Scale(1/float64(averaged), average)
	r.centre(average)
	return average, err
}
