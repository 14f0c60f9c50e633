package sgd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/trainer/internal/secondorder"
)

// maxFinishSteps is how many second-order steps a model may take, before the first method takes it back.
const maxFinishSteps = 1000

// errHandOver ends a descent that second-order steps are to finish.
var errHandOver = errors.New("second-order steps take over")

// leavesStepsOpen reports whether the caller has asked for an optimum, and not for certain steps.
func (s *Settings) leavesStepsOpen() bool {
	return s.Rate == 0 && s.Decay == 0 && s.Power == 0 && s.Schedule == "" && s.Batch == 0 && s.Epochs == 0 && !s.Plain
}

// epochsBeforeFinish returns after how many epochs second-order steps take over, or +∞. That is once the
// epochs have cost as much as a preconditioner does, so that neither method wastes much where the other is better.
func (s *solver) epochsBeforeFinish() float64 {
	const (
		epochPasses   = 4  // An epoch of small steps costs so many passes, with its share of those between rounds.
		fullSteps     = 32 // are enough for orthonormal features, whose least squares they find to the last digit
		rowsPerColumn = 20 // that a stream's one chunk needs, to stand for the others
	)
	sample := &s.rows.sample.Examples
	cost := secondorder.EstimateCost(s.objective, sample, s.layout.rows)
	switch {
	case s.kinked || !secondorder.Suits(s.objective) || s.Schedule != Adaptive:
		return math.Inf(1)
	case secondorder.Bytes(s.objective.Outputs, sample.Used) > secondorder.MaxBytes:
		return math.Inf(1)
	case sample.Rows < min(s.layout.rows, rowsPerColumn*sample.Used):
		return math.Inf(1)
	case s.FullBatch:
		return max(fullSteps, cost.Preconditioner/cost.Pass)
	}
	return cost.Preconditioner / (epochPasses * cost.Pass)
}

// finishIsDue reports whether second-order steps should take over now.
func (s *solver) finishIsDue() bool { return float64(s.epoch-s.firstEpoch) >= s.finishAfter }

// finish takes second-order steps from the best point. It takes one model at a time, from the largest λ down,
// since each is a good start for the next.
func (s *solver) finish(ctx context.Context) error {
	order := buffer.Sequence(len(s.Lambdas))
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(s.Lambdas[b], s.Lambdas[a]) })
	var finished secondorder.Point
	for done, model := range order {
		start := s.modelOf(s.best, int(model))
		if done > 0 && finished.Loss+s.penalty(finished.Weights, int(model)) < s.best.objectives[model] {
			start = finished
		}
		var err error
		if finished, err = s.finishModel(ctx, int(model), start, done); err != nil {
			return err
		}
	}
	return nil
}

// finishModel finishes one model of the best point, after so many others.
func (s *solver) finishModel(ctx context.Context, model int, start secondorder.Point, done int) (_ secondorder.Point, err error) {
	objective, descent := *s.objective, s.descent
	if objective.Lambdas = s.Lambdas[model : model+1]; len(s.Lambdas) > 1 {
		if descent, err = s.rows.device.NewDescent(ctx, &objective); err != nil {
			return start, err
		}
		defer func() { err = errors.Join(err, descent.Close()) }()
	}
	return secondorder.Minimise(ctx, s.rows.pool, secondorder.Problem{
		Objective: &objective, Rows: s.layout.rows, Sample: &s.rows.sample.Examples, Scale: s.scale,
		Tolerance: s.Tolerance, Floor: s.rounding(model), Negligible: s.separatedBelow(model),
		MaxSteps: min(maxFinishSteps, s.remaining()),
		Pass: func(ctx context.Context, weights, gradient []float64) (float64, error) {
			m := &backend.Measure{Weights: weights, Losses: []float64{0}, Gradient: gradient}
			err := s.rows.pass(ctx, 0, func(held backend.Held, _ int) error { return descent.Measure(ctx, held, m) })
			return m.Losses[0], err
		},
		Stepped: func(p secondorder.Point, left float64) {
			s.best = s.withModel(s.best, model, p)
			s.advance()
			*s.finishSteps++
			s.record(s.best)
			if s.Progress != nil {
				s.Progress((float64(done) + s.shareDone(left)) / float64(len(s.Lambdas)))
			}
		},
	}, start)
}

// separatedBelow returns the H at which all rows together have a tenth of one row's loss at zero weights. The
// classes are then separated, and H falls for as long as the weights grow. It returns 0 for a model with a penalty.
func (s *solver) separatedBelow(model int) float64 {
	if s.layout.classes == 0 || s.Resume != nil || s.Lambdas[model]*s.objective.Penalty.Decay != 0 {
		return 0
	}
	return 0.1 * math.Abs(s.lows[0].Objectives[model]) / float64(s.layout.rows)
}

// finishedSeparated reports whether second-order steps have left every model without a minimum to look for.
func (s *solver) finishedSeparated() bool {
	for model, h := range s.best.objectives {
		if !(math.Abs(h) < s.separatedBelow(model)) {
			return false
		}
	}
	return s.finishSteps != nil && *s.finishSteps > 0
}

// penalty returns λ·R for weights of one model.
func (s *solver) penalty(weights []float64, model int) (sum float64) {
	for output := range slices.Chunk(weights, s.layout.columns) {
		sum += s.Lambdas[model] * s.objective.Penalty.Value(s.layout.unscaled(output))
	}
	return sum
}

// modelOf returns a copy of one model's part of a point.
func (s *solver) modelOf(p *point, model int) secondorder.Point {
	size := len(p.weights) / len(s.Lambdas)
	part := secondorder.Point{Weights: slices.Clone(p.weights[model*size:][:size])}
	if p.gradient != nil {
		part.Gradient = slices.Clone(p.gradient[model*size:][:size])
		part.Loss = p.objectives[model] - s.penalty(part.Weights, model)
	}
	return part
}

// withModel returns a point in which one model's part is replaced. It may reuse the old point's arrays.
func (s *solver) withModel(p *point, model int, part secondorder.Point) *point {
	next := &point{p.weights, slices.Clone(p.objectives), p.gradient}
	copy(next.weights[model*len(part.Weights):], part.Weights)
	if next.gradient != nil {
		copy(next.gradient[model*len(part.Weights):], part.Gradient)
	}
	next.objectives[model] = part.Loss + s.penalty(part.Weights, model)
	return next
}
