package sgd

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
)

// period returns after how many steps every weight is touched. For wide sparse rows, that would cost
// more than the steps themselves, so the penalty waits, and then catches up. Waiting biases
// plain steps, so it lasts no longer than the penalty takes to shrink a weight by a hundredth. The bias of
// anchored steps vanishes at the optimum, and they allow a tenth.
func (s *solver) period(e *epochOf) int {
	l, penalty, shrinkage := s.layout, &s.objective.Penalty, 0.01
	if !l.wide() || penalty.Inner != nil {
		return 1
	}
	if s.Schedule == Adaptive {
		shrinkage = 0.1
	}
	unit := l.largestUnit
	worthwhile := float64(4 * l.columns / (s.Batch * s.rows.sample.RowCost()))
	return max(1, int(min(worthwhile, shrinkage/(e.schedule.Rate(0)*slices.Max(s.Lambdas)*penalty.Decay*unit*unit))))
}

// epochOf describes one epoch.
type epochOf struct {
	schedule backend.Schedule
	anchor   []float64 // the weights that the rows' kept derivatives belong to; nil for plain steps
	unread   bool      // the epoch returns no weights, unless it is interrupted
	skip     float64   // the share of the steps that are left out of the average
}

// runEpoch steps through all rows, and returns the mean of the averaged weights, or the last ones if the
// descent is Plain. After a cancellation it returns the last ones, with the error.
func (s *solver) runEpoch(ctx context.Context, e epochOf) (weights []float64, err error) {
	random := rand.New(rand.NewPCG(s.Seed, uint64(s.epoch)))
	averaged, ahead := 0, int(e.skip*float64(s.layout.rows))
	err = s.rows.pass(ctx, random.Uint64(), func(held backend.Held, rows int) error {
		if e.anchor != nil && s.rows.streamed() {
			m := &backend.Measure{Weights: e.anchor, Losses: make([]float64, len(s.Lambdas)), Gradient: make([]float64, len(e.anchor)), Anchor: true}
			if err := s.descent.Measure(ctx, held, m); err != nil {
				return err
			}
		}
		batch := min(s.Batch, rows)
		e.schedule.Done = s.steps
		steps := &backend.Steps{
			Order: backend.Order{Sampling: s.Sampling, Seed: random.Uint64()}, Count: (rows + batch - 1) / batch, Batch: batch,
			Schedule: e.schedule, Period: s.period(&e), Anchored: e.anchor != nil, AverageFrom: max(0, ahead) / batch,
		}
		if e.unread {
			steps.AverageFrom = steps.Count
		}
		if s.Sampling == backend.Cyclic && !s.Online {
			steps.Order.First = s.steps % rows * batch % rows
		}
		s.steps, averaged, ahead = s.steps+steps.Count, averaged+steps.Averaged(), ahead-rows
		return s.descent.Step(ctx, held, steps)
	})
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	if err == nil && e.unread {
		s.advance()
		return nil, nil
	}
	sum := s.newWeights()
	if err != nil || s.Plain && s.Schedule != Adaptive {
		weights = s.newWeights()
	}
	if err := s.descent.Read(weights, sum); err != nil {
		return nil, err
	}
	if err == nil {
		s.advance()
	}
	if weights != nil {
		return weights, err
	}
	floats.Scale(1/float64(averaged), sum)
	return sum, nil
}

// salvage makes the weights of an interrupted descent the answer, if they are better than the best so
// far. For a stream it judges them by one chunk. It passes on the cause.
func (s *solver) salvage(ctx context.Context, weights []float64, cause error) error {
	if weights == nil || !errors.Is(cause, ctx.Err()) {
		return cause
	}
	latest, err := s.estimate(ctx, weights)
	if err != nil {
		return err
	}
	best, err := s.estimate(ctx, s.best.weights)
	if err != nil {
		return err
	}
	if latest.total() < best.total() {
		// A chunk shows the difference of two objectives far better than either.
		floats.Sub(latest.objectives, best.objectives)
		floats.Add(latest.objectives, s.best.objectives)
		s.best = latest
	}
	return cause
}
