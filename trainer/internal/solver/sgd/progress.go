package sgd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"gputrain/option"
	"gputrain/trainer/internal/secondorder"
)

// The epochs that a descent may take to converge, by default.
const (
	MaxEpochs     = 10_000
	MaxFullEpochs = 100_000
)

var errTooSlow = errors.New("the epochs ran out")

// record notes the objective after the present epoch.
func (s *solver) record(p *point) {
	if n := len(s.history); n > 0 && s.history[n-1].Epoch == s.epoch {
		s.history = s.history[:n-1]
	}
	s.history = append(s.history, Record{s.epoch, p.objectives})
}

// remaining returns how many epochs may still be taken.
func (s *solver) remaining() int {
	limit := cmp.Or(s.Epochs, s.MaxEpochs)
	if limit == 0 {
		if limit = MaxEpochs; s.FullBatch {
			limit = MaxFullEpochs
		}
	}
	return limit - (s.epoch - s.firstEpoch)
}

// finished records a point, and reports whether the descent is over. Progress is judged over the last
// quarter of the epochs, and at least over the given number of calls.
func (s *solver) finished(p *point, patience int) (bool, error) {
	const levelled = 0.02 // the recent share of the whole fall
	s.record(p)
	low := Record{s.epoch, slices.Clone(p.objectives)}
	for model := range low.Objectives {
		if n := len(s.lows); n > 0 && !(low.Objectives[model] < s.lows[n-1].Objectives[model]) {
			low.Objectives[model] = s.lows[n-1].Objectives[model]
		}
	}
	s.lows, s.judged = append(s.lows, low), append(s.judged, point{objectives: p.objectives})
	if s.Epochs > 0 {
		return s.remaining() == 0, nil
	}

	since := s.epoch - max((s.epoch-s.firstEpoch)/4, s.Patience)
	earlier := min(len(s.lows)-1-patience, sort.Search(len(s.lows), func(i int) bool { return s.lows[i].Epoch > since })-1)
	fall := math.Inf(1)
	if earlier >= 0 {
		fall = 0
		for model, h := range low.Objectives {
			rounding := s.rounding(model)
			size := math.Abs(h) + rounding + math.SmallestNonzeroFloat64
			fall = max(fall, (s.lows[earlier].Objectives[model]-h)/size)
			// A given rate may be so small that H hardly falls, though it has not begun to level off.
			if s.givenRate && s.Resume == nil && s.lows[earlier].Objectives[model]-h > levelled*(s.lows[0].Objectives[model]-h) {
				fall = max(fall, 2*s.Tolerance)
			}
			// Steps that overshoot make no progress either, until the adaptive schedule has shortened them.
			for _, recent := range s.judged[len(s.judged)-patience:] {
				if off := recent.objectives[model] - h; s.Schedule == Adaptive && !(off <= rounding) {
					fall = max(fall, min(1, off/size))
				}
			}
		}
	}
	// Steps that together make less than one of a safe size may not move H at all, however far it could fall.
	cause := "the objective is still falling"
	if s.givenRate && s.Rate*float64((s.epoch-s.firstEpoch)*(s.layout.rows/s.Batch)) < s.safeRate {
		fall, cause = math.Inf(1), "the rate is too small to show whether the objective can fall"
	}
	if s.Progress != nil && fall < 1 {
		s.Progress(s.shareDone(fall))
	}
	switch {
	case fall <= s.Tolerance:
		return true, nil
	case s.remaining() == 0:
		advice := option.Textf("scale the features, raise %s or %s, or give %s", option.Lambda, option.Tolerance, option.Epochs)
		if s.givenRate {
			advice = option.Textf("raise %s or leave it out, or give %s", option.Rate, option.Epochs)
		}
		return true, option.Errorf("%v at %d, and %s: %s", errTooSlow, s.epoch-s.firstEpoch, cause, advice)
	}
	return false, nil
}

// isProvenOptimal reports whether a descent whose steps are left open may end before H has levelled off. Its
// last two falls must point to less than the tolerance, and the gradient must rule out much more: under a
// quadratic penalty, H is within ‖gradient‖²/(2·the penalty's curvature) of its least for the same intercepts.
// Their own gradient counts against the loss's curvature.
func (s *solver) isProvenOptimal() bool {
	const looseness = 5 // of that bound, in tolerances
	n, o := len(s.judged), s.objective
	if s.finishSteps == nil || s.kinked || !secondorder.Suits(o) || n < 4 || s.best.gradient == nil {
		return false
	}
	for model, h := range s.best.objectives {
		at := func(back int) float64 { return s.judged[n-1-back].objectives[model] }
		fall, before := at(1)-at(0), at(2)-at(1)
		if !(0 <= fall && fall < before && fall*fall/(before-fall) <= s.Tolerance*math.Abs(h)) {
			return false
		}
	}
	gradient, bounds := s.smoothGradient(s.best), make([]float64, len(s.Lambdas))
	s.outputs(func(model, first int, lambda float64) {
		unscaled := gradient[first:][:len(s.layout.units)]
		floats.Div(unscaled, s.layout.units)
		bounds[model] += floats.Dot(unscaled, unscaled) / (2 * lambda * o.Penalty.Decay)
		slope := gradient[first+s.layout.intercept()]
		bounds[model] += slope * slope / (2 * s.lossCurvature)
	})
	for model, bound := range bounds {
		if !(bound <= looseness*s.Tolerance*math.Abs(s.best.objectives[model])) {
			return false
		}
	}
	return true
}

// rounding returns the H that counts as an exact fit. No relative progress is small beside 0.
func (s *solver) rounding(model int) float64 { return 1e-6 * math.Abs(s.lows[0].Objectives[model]) }

// shareDone returns how far a descent has come, if H is falling by some share of itself.
func (s *solver) shareDone(fall float64) float64 {
	return max(0, min(1, math.Log(fall)/math.Log(min(s.Tolerance, 0.5))))
}

// isWarm reports whether the weights have left 0.
func (s *solver) isWarm() bool { return s.Resume != nil || s.epoch > 0 }

// advance counts an epoch.
func (s *solver) advance() {
	if s.epoch++; s.Progress != nil && s.Epochs > 0 {
		s.Progress(float64(s.epoch-s.firstEpoch) / float64(s.Epochs))
	}
}

// begin measures the starting weights. A pass over a stream is too dear to spend on their objective alone.
func (s *solver) begin(ctx context.Context, start []float64, need need) (p *point, err error) {
	if need != objectiveOnly || s.isWarm() {
		if s.best, err = s.measure(ctx, start, need); err != nil && errors.Is(err, ctx.Err()) {
			s.best, _ = s.estimate(ctx, start) // Without it, the cancellation is reported as a failure.
		}
	} else {
		s.best, err = s.estimate(ctx, start)
		s.roughStart = s.rows.streamed()
	}
	if err != nil {
		return nil, err
	}
	if math.IsInf(s.best.total(), 0) {
		return nil, fmt.Errorf("the loss %q is not finite at the starting weights", s.Loss.Name)
	}
	_, err = s.finished(s.best, 1)
	return s.best, err
}

// measureStart takes a full pass for the start's objective, if the first measured point seems worse. The one
// chunk that judged the start may lack the rows of the largest loss, and then no later point would beat it.
func (s *solver) measureStart(ctx context.Context, first *point) error {
	rough := s.roughStart
	s.roughStart = false
	if !rough || first.total() <= s.best.total() {
		return nil
	}
	exact, err := s.measure(ctx, s.best.weights, objectiveOnly)
	if err != nil {
		return err
	}
	copy(s.best.objectives, exact.objectives) // The history shares them.
	copy(s.lows[0].Objectives, exact.objectives)
	return nil
}

// checkDivergence returns an error if a point is worse than the start by more than noise explains. A
// descent that is not over may still recover from a rise, so only an explosion counts then.
func (s *solver) checkDivergence(ctx context.Context, p *point, over bool) error {
	allowed := 1e6
	if over {
		allowed = 0.25
	}
	start := &point{objectives: s.lows[0].Objectives}
	if p.total() <= start.total()+allowed*math.Abs(start.total()) || s.Online && !math.IsInf(p.total(), 0) {
		return nil
	}
	if s.Resume != nil && !math.IsInf(p.total(), 0) { // A resumed start may be far better than any step is.
		zero, err := s.estimate(ctx, make([]float64, len(p.weights)))
		if err != nil || p.total() <= zero.total()+allowed*math.Abs(zero.total()) {
			return err
		}
	}
	advice := option.Textf("give a smaller %s, or leave it out", option.Rate)
	if !s.givenRate {
		advice = option.Textf("give a smaller %s, or leave out %s", option.Rate, option.Schedule)
	}
	return option.Errorf("%v at the rate %.6g: the objective went from %.4g to %.4g by epoch %d; %s",
		ErrDiverged, s.Rate, start.total(), p.total(), s.epoch, advice)
}
