package sgd

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
)

// descendFull takes one proximal gradient step in each epoch, in float64 on the host. Unless it is
// Plain, each starts beyond the last, by Nesterov's rule. The momentum is dropped when a step turns
// against it (O'Donoghue and Candès's restart).
func (s *solver) descendFull(ctx context.Context, start []float64) error {
	here, err := s.begin(ctx, start, withGradient)
	if err != nil {
		return err
	}
	schedule, previous, streak, stalled, patience := s.schedule(), start, 0, 0, 12
	if s.kinked {
		patience = 60
	}
	for {
		s.reclaim(here.weights, here.gradient, previous, s.best.gradient)
		schedule.Done = s.steps
		result := s.proximalStep(here, schedule.Rate(0))
		s.steps++
		s.advance()
		against := 0.0
		for i, w := range result {
			against += (here.weights[i] - w) * (w - previous[i])
		}
		if streak++; s.Plain || against > 0 && !s.kinked || s.remaining() == 0 {
			streak = 0
		}
		next, err := s.measure(ctx, s.extrapolate(result, previous, streak), withGradient)
		if err != nil {
			return err
		}
		if stalled++; next.total() < s.best.total()-s.Tolerance/float64(patience)*math.Abs(s.best.total()) {
			stalled = 0
		}
		if s.Schedule == Adaptive {
			// A smooth objective falls at every plain step of a safe rate, as far as rounding shows. One with
			// a kink rises and falls, and its rate is too large only when it has stopped setting records.
			rose := next.total() > here.total()+1e-6*math.Abs(here.total())+1e-12*math.Abs(s.judged[0].total())
			exploded := rose && next.total() > s.judged[0].total()+math.Abs(s.judged[0].total())
			switch {
			case exploded || s.kinked && stalled >= patience/2:
				next, result, schedule.First, streak, stalled = s.best, s.best.weights, schedule.First/2, 0, 0
			case rose && !s.kinked && streak <= 1:
				schedule.First /= 2
			case rose && !s.kinked:
				streak = 0
			}
		}
		if here, previous = next, result; !s.kinked || here.total() < s.best.total() || s.Epochs > 0 && s.Schedule != Adaptive {
			s.best = here
		}
		over, err := s.finished(here, patience)
		if diverged := s.checkDivergence(ctx, here, over); diverged != nil || err != nil || over && (s.kinked || streak <= 1) {
			return cmp.Or(diverged, err)
		}
		if over { // The zeros of a proximal step do not survive extrapolation.
			if here, err = s.measure(ctx, result, objectiveOnly); err == nil {
				s.best = here
				s.record(here)
			}
			return err
		}
		if s.finishIsDue() {
			return errHandOver
		}
	}
}

// smoothGradient returns the gradient of all of the objective but the penalty's proximal part.
func (s *solver) smoothGradient(at *point) []float64 {
	gradient, units := s.newWeights(), s.layout.units
	s.outputs(func(_, first int, lambda float64) {
		penalised := gradient[first:][:len(units)]
		s.objective.Penalty.Gradient(penalised, s.layout.unscaled(at.weights[first:]))
		for j, unit := range units {
			penalised[j] *= lambda * unit
		}
	})
	floats.Add(gradient, at.gradient)
	return gradient
}

// proximalStep returns the weights after one step from a point.
func (s *solver) proximalStep(from *point, rate float64) []float64 {
	weights := s.smoothGradient(from)
	floats.AddScaledTo(weights, from.weights, -rate, weights)
	penalty, units := &s.objective.Penalty, s.layout.units
	s.outputs(func(_, first int, lambda float64) {
		penalised := weights[first:][:len(units)]
		for j := 0; j < len(units) && penalty.Absolute != 0; j++ {
			reach := rate * lambda * units[j] * penalty.Absolute
			penalised[j] -= max(-reach, min(reach, penalised[j]))
		}
		if penalty.Norm == 0 {
			return
		}
		if length := floats.Norm(penalised, 2); length > 0 {
			floats.Scale(max(0, 1-rate*lambda*penalty.Norm*units[0]/length), penalised)
		}
	})
	return weights
}
