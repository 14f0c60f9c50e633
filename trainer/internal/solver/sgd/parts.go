package sgd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/option"
	"gputrain/trainer/internal/secondorder"
	"gputrain/trainer/internal/smooth"
)

const (
	// A kink is first rounded off over firstSmoothing of the scores' scale, and then ever more sharply.
	firstSmoothing, sharpening = 1.0 / 6, 3
	// The tolerance of SolveParts: by default, and where the number of passes is given.
	partsTolerance, tightTolerance = 1e-4, 1e-7
	// caution is the share of the tolerance that the steps may leave. The smoothing may leave twice as much.
	caution = 0.25
)

// Sum passes once over the rows of every Part, and returns the sum of their weighted losses, with any kinks
// rounded off over the width smoothing. It adds the gradient of that sum to gradient, unless that is nil.
type Sum func(ctx context.Context, weights []float64, smoothing float64, gradient []float64) (float64, error)

// Part holds some of the rows on a device. All parts with one Survey and the same settings lay out their
// weights alike.
type Part struct {
	solver
	smoothing float64
}

// NewPart packs the Chunk of data that has a Survey.
func NewPart(ctx context.Context, device backend.Descender, pool *parallel.Pool, data Data, settings Settings) (*Part, error) {
	p := &Part{solver: solver{Settings: settings}}
	p.FullBatch = true
	if err := p.prepare(ctx, device, pool, data); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

// Close frees what the device holds.
func (p *Part) Close() error { return p.close() }

// Sum is a Sum over this part alone.
func (p *Part) Sum(ctx context.Context, weights []float64, smoothing float64, gradient []float64) (float64, error) {
	if smoothing != p.smoothing {
		objective, err := p.smoothed(smoothing)
		if err != nil {
			return 0, err
		}
		descent, err := p.rows.device.NewDescent(ctx, objective)
		if err != nil {
			return 0, err
		}
		err = p.descent.Close()
		if p.descent, p.smoothing = descent, smoothing; err != nil {
			return 0, err
		}
	}
	m := &backend.Measure{Weights: weights, Losses: []float64{0}, Gradient: gradient}
	err := p.descent.Measure(ctx, p.rows.held, m)
	return m.Losses[0], err
}

func (s *solver) smoothed(width float64) (_ *backend.Objective, err error) {
	o := *s.objective
	o.Loss = smooth.Loss(o.Loss, width)
	o.Lowered, err = o.Loss.Lower()
	return &o, err
}

// SolveParts trains a model for one λ on rows that lie elsewhere, and of which it has a sample and the Survey. Since
// each pass is dear, it starts from a fit to the sample, and takes second-order steps. Epochs counts the passes,
// and is only their most.
func SolveParts(ctx context.Context, device backend.Descender, pool *parallel.Pool, sample Data, sum Sum, settings Settings) (_ *Result, err error) {
	if settings.Resume == nil {
		if settings.Resume, err = fitSample(ctx, device, pool, sample, settings); err != nil {
			return nil, err
		}
	}
	part, err := NewPart(ctx, device, pool, sample, settings)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, part.Close()) }()
	s := &partsSolver{solver: &part.solver, sum: sum}
	if s.Tolerance = cmp.Or(settings.Tolerance, partsTolerance); s.Epochs > 0 {
		s.Tolerance = tightTolerance
	}
	if penalty := s.objective.Penalty; penalty.Inner != nil || penalty.Norm != 0 {
		return nil, option.Invalid(option.Penalty, "on a cluster, %s must be l2, l1, elastic or none", option.Penalty)
	}
	if s.kinked && !smooth.Applies(s.objective.Lowered) {
		return nil, option.Invalid(option.Loss, "on a cluster, a loss of your own must have no kink")
	}

	result := &Result{Settings: settings}
	switch err := s.descend(ctx); {
	case errors.Is(err, errTooSlow) && s.Epochs == 0:
		result.Unfinished = option.Errorf("%v at %d, and the objective is still falling: raise %s, %s or %s",
			err, s.epoch-s.firstEpoch, option.MaxEpochs, option.Lambda, option.Tolerance)
	case err != nil && !errors.Is(err, errTooSlow):
		return nil, err
	}
	result.Epochs, result.FinishSteps = s.epoch, new(s.epoch-s.firstEpoch)
	result.Settings.Schedule = Adaptive
	result.Models, err = s.models(s.best)
	return result, err
}

// fitSample returns a rough fit to the sample alone. It is nil if that lacks a class, whose bias would fall for ever.
func fitSample(ctx context.Context, device backend.Descender, pool *parallel.Pool, sample Data, settings Settings) (*State, error) {
	const tolerance, mostEpochs = 1e-3, 50
	if len(slices.Compact(slices.Sorted(slices.Values(sample.Targets)))) < sample.Classes {
		return nil, nil //nolint:nilnil // A nil State stands for zero weights.
	}
	sample.Survey = nil
	settings.Epochs, settings.MaxEpochs, settings.Tolerance, settings.Progress = 0, mostEpochs, tolerance, nil
	result, err := Solve(ctx, device, pool, sample, settings)
	if err != nil {
		return nil, err
	}
	return &State{Models: result.Models}, ctx.Err()
}

// partsSolver is one call of SolveParts. Its solver holds the sample.
type partsSolver struct {
	*solver
	sum Sum
}

// descend sets the best point. A loss with kinks is minimised in smoothed forms, each sharper than the last.
func (s *partsSolver) descend(ctx context.Context) error {
	smoothing, weights := 0.0, s.start
	if s.kinked {
		smoothing = firstSmoothing * s.scale
	}
	for before := math.Inf(1); ; smoothing /= sharpening {
		lowest, err := s.minimise(ctx, weights, smoothing)
		if err != nil && !errors.Is(err, errTooSlow) {
			return err
		}
		weights = lowest.Weights
		exactLoss := lowest.Loss
		if s.kinked {
			total, err := s.sum(ctx, weights, 0, nil)
			if err != nil {
				return err
			}
			exactLoss = total / float64(s.layout.rows)
		}
		value := exactLoss + s.penalty(weights, 0)
		if s.best == nil || value < s.best.total() {
			s.best = &point{weights: weights, objectives: []float64{value}}
		}
		// The smoothing's own part of H is about the duality gap, which bounds the distance from the minimum.
		gap, gain, allowed := lowest.Loss-exactLoss, before-value, s.Tolerance*(math.Abs(value)+s.floor())
		if err != nil || gap <= 2*caution*allowed || gain <= caution*allowed {
			return err
		}
		before = value
	}
}

// floor returns the H that counts as an exact fit.
func (s *partsSolver) floor() float64 { return 1e-6 * math.Pow(s.scale, float64(s.Loss.Degree)) }

// minimise minimises H under one smoothing, from some weights.
func (s *partsSolver) minimise(ctx context.Context, weights []float64, smoothing float64) (lowest secondorder.Point, err error) {
	const (
		mostColumns, rowsPerColumn = 2048, 4     // of a preconditioner
		mostMemory, memoryValues   = 64, 1 << 22 // steps for L-BFGS to learn from, and weights in all of them
		kinkPatience               = 5
	)
	problem := secondorder.Problem{
		Rows: s.layout.rows, Scale: s.scale, Tolerance: caution * s.Tolerance, Floor: s.floor(), MaxSteps: math.MaxInt,
	}
	if problem.Memory = min(mostMemory, memoryValues/len(weights)); s.kinked {
		problem.Patience = kinkPatience
	}
	// The objective gives the preconditioner alone. Too few rows of the sample bend within the smoothing itself.
	if problem.Objective, err = s.smoothed(sharpening * smoothing); err != nil {
		return lowest, err
	}
	if sample := &s.rows.sample.Examples; sample.Used <= mostColumns && sample.Rows >= min(s.layout.rows, rowsPerColumn*sample.Used) {
		problem.Sample = sample
	}
	started := false // The pass at the starting weights is no epoch.
	problem.Pass = func(ctx context.Context, weights, gradient []float64) (float64, error) {
		if started && s.remaining() <= 0 {
			return 0, errTooSlow
		} else if started {
			s.advance()
		}
		started = true
		return s.sum(ctx, weights, smoothing, gradient)
	}
	lowest, err = secondorder.Minimise(ctx, s.rows.pool, problem, secondorder.Point{Weights: weights})
	if errors.Is(err, secondorder.ErrUnconverged) && problem.Sample != nil { // The sample may have misled it.
		problem.Sample = nil
		lowest, err = secondorder.Minimise(ctx, s.rows.pool, problem, lowest)
	}
	if errors.Is(err, secondorder.ErrUnconverged) && !math.IsNaN(lowest.Loss) && !math.IsInf(lowest.Loss, 0) {
		err = nil // No step along the gradient lowers H, which is then at its minimum as far as rounding shows.
	}
	return lowest, err
}
