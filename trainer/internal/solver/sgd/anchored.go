package sgd

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
)

// descendAnchored works in rounds. A round begins with a pass that keeps each row's derivative and the
// full gradient. Its steps then take the row's kept gradient off its present one, and add the full
// gradient, which is the same on average but has less noise the nearer they are to the optimum (Johnson
// and Zhang's SVRG). The round's result is the average over its last epoch.
//
// The next round begins beyond that result, by Nesterov's rule. If the objective rises there, the
// momentum is dropped, and if the result itself is worse, the rate is halved.
func (s *solver) descendAnchored(ctx context.Context, start []float64) error {
	const (
		growth    = 1.3  // of the rate after a good round,
		mostGrown = 8    // up to so many times the first,
		recovery  = 1.07 // and only slowly back to one that failed
		brisk     = 0.1  // A gain below this share of the one before shows a rate that is large enough.
		setback   = 0.05 // A round that loses this share of the objective is taken back.
	)
	need, patience := objectiveOnly, 2 // Zero weights are too far from the answer to anchor at.
	if s.isWarm() {
		need = withAnchors
	}
	if s.kinked {
		patience = 4
	}
	here, err := s.begin(ctx, start, need)
	if err != nil {
		return err
	}
	rate, ceiling, previous, streak, gained := s.Rate, mostGrown*s.Rate, start, 0, math.Inf(1)
	for {
		s.reclaim(here.weights, here.gradient, previous, s.best.gradient)
		result, err := s.round(ctx, here, rate)
		if err != nil {
			return s.salvage(ctx, result, err)
		}
		if need = withAnchors; s.remaining() == 0 {
			need, streak = objectiveOnly, 0
		}
		next, err := s.measure(ctx, s.extrapolate(result, previous, streak), need)
		if err == nil && streak > 1 && next.total() > here.total() {
			next, err = s.measure(ctx, result, need)
			streak = 0
		}
		if err == nil {
			err = s.measureStart(ctx, next)
		}
		if err != nil {
			return s.salvage(ctx, result, err)
		}
		gain := here.total() - next.total()
		if previous, streak = result, streak+1; gain < 0 {
			rate, ceiling, streak = rate/2, rate/growth, 0
		} else if gain > brisk*gained && s.remaining() > 8 { // Near the end, a failure could not be made good.
			ceiling = min(ceiling*recovery, mostGrown*s.Rate)
			rate = min(rate*growth, ceiling)
		}
		if gained = gain; next.total() <= s.best.total() {
			s.best = next
		}
		if over, err := s.finished(next, patience); over {
			s.record(s.best)
			return err
		}
		if s.isProvenOptimal() {
			s.proven = true
			s.record(s.best)
			return nil
		}
		if s.finishIsDue() {
			return errHandOver
		}
		if here = next; here.total() > s.best.total()+setback*math.Abs(s.best.total()) {
			if here, err = s.measure(ctx, s.best.weights, withAnchors); err != nil {
				return err
			}
		}
	}
}

// roundLength returns the epochs of the next round. The pass between two rounds costs half an epoch.
// Where it is not needed to judge convergence, a few will do, unless an epoch has so few steps that
// progress comes from the momentum between rounds. With wide rows, a round costs more than that gains.
func (s *solver) roundLength() int {
	length := max(2, min(s.Epochs/3, 5))
	if s.rows.streamed() {
		length = 1
	} else if 2*s.layout.rows/s.Batch < settlingSteps && !s.layout.wide() {
		length = 2
	}
	if s.remaining() < 2*length {
		return s.remaining()
	}
	return length
}

// settlingSteps is about how many steps halve the rate of a round that has no anchors.
const settlingSteps = 512

// round takes some epochs from a point, anchored there if it has a gradient.
func (s *solver) round(ctx context.Context, from *point, rate float64) (result []float64, err error) {
	var trend []float64
	if from.gradient != nil && s.layout.wide() {
		trend = s.trend(from, rate)
	}
	if err := s.descent.Start(from.weights, from.gradient, trend); err != nil {
		return nil, err
	}
	e, epochs := epochOf{schedule: backend.Schedule{First: rate}}, s.roundLength()
	if epochs == 1 { // Otherwise the average takes a whole epoch, over which the rows' noise cancels.
		e.skip = 0.5
	}
	if from.gradient != nil {
		e.anchor = from.weights
	} else if steps := epochs * s.layout.rows / s.Batch; steps > settlingSteps {
		// Without anchors, only a falling rate takes the noise out of a long round.
		e.schedule.Decay, e.schedule.Power = 1/math.Sqrt(settlingSteps), 0.5
	}
	for i := range epochs {
		e.unread = i < epochs-1 && !s.History
		if result, err = s.runEpoch(ctx, e); err != nil {
			return result, err
		}
		if s.History && i < epochs-1 {
			p, err := s.measure(ctx, result, objectiveOnly)
			if err != nil {
				return result, err
			}
			s.record(p)
		}
	}
	return result, nil
}

// trend returns how fast a full step of a rate takes the weights away from a point.
func (s *solver) trend(from *point, rate float64) []float64 {
	if penalty := &s.objective.Penalty; penalty.Absolute == 0 && penalty.Norm == 0 {
		return s.smoothGradient(from)
	}
	trend := s.proximalStep(from, rate)
	floats.Scale(1/rate, floats.SubTo(trend, from.weights, trend))
	return trend
}

// extrapolate returns the point from which Nesterov's method takes its next step, after so many steps
// since it last dropped its momentum.
func (s *solver) extrapolate(latest, previous []float64, streak int) []float64 {
	momentum := max(0, float64(streak-1)/float64(streak+2))
	if momentum == 0 {
		return latest
	}
	ahead := s.newWeights()
	for i, w := range latest {
		ahead[i] = w + momentum*(w-previous[i])
	}
	return ahead
}
