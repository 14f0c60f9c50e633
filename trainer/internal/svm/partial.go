package svm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gputrain/backend"
	"gputrain/model"
)

// judgedRows is how many of a problem's rows its solutions are compared on.
const judgedRows = 2048

// keepBest gives each unfinished problem of a fit the best function that is known for it. A solver takes the
// worst rows first, so that in the midst of its work it predicts worse than it did on a sample. The others to
// choose from are that sample's, the resumed model's and the pilot's, which may be nil.
func (r *fitter) keepBest(ctx context.Context, f *fitted, pilot []expansion) (err error) {
	if r.gram == nil { // Its solver has no other function.
		return nil
	}
	lane, err := r.gram.NewLane(r.gram.Plan(1, judgedRows))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lane.Close()) }()
	for _, t := range f.tasks() {
		e := &f.expansions[t.output]
		if e.unfinished == nil {
			continue
		}
		known := []*expansion{e, e.onSample}
		if f.resumed != nil {
			known = append(known, &f.resumed.predictors[t.output])
		}
		if pilot != nil {
			known = append(known, &pilot[t.output])
		}
		known = slices.DeleteFunc(known, func(other *expansion) bool { return other == nil || len(other.rows) == 0 || other.failure != nil })
		if len(known) == 0 {
			continue
		}
		best := known[0]
		if len(known) > 1 && e.started() { // Judging thousands that never began would hold up a stop.
			if best, err = leastLoss(context.WithoutCancel(ctx), lane, f.parameters, t.newSample(), known); err != nil {
				return err
			}
		}
		e.rows, e.coefficients, e.copies, e.bias = best.rows, best.coefficients, best.copies, best.bias
		e.Objective, e.SupportVectors, e.Bounded = best.Objective, best.SupportVectors, best.Bounded
	}
	return nil
}

// leastLoss returns the function that does best on some random rows of a problem.
func leastLoss(ctx context.Context, lane backend.Lane, p parameters, s *sample, functions []*expansion) (*expansion, error) {
	judged := s.take(rand.New(rand.NewPCG(3, 4)).Perm(len(s.rows))[:min(len(s.rows), judgedRows)])
	arithmetic := backend.Arithmetic{Kernel: p.kernel, Precision: functions[0].precision}
	best, least := functions[0], math.Inf(1)
	for _, e := range functions {
		sum := &backend.Sum{Arithmetic: arithmetic, Targets: judged.rows, Sources: e.rows, Weights: e.coefficients, Out: make([]float64, len(judged.rows))}
		if err := lane.Sum(ctx, []*backend.Sum{sum}); err != nil {
			return nil, err
		}
		if loss := p.loss(judged, sum.Out, e.bias); loss < least {
			best, least = e, loss
		}
	}
	return best, nil
}

// loss returns the weighted loss of outputs on a sample. One class has no labels, so its loss is how far the
// weight of the outliers is from ν of the whole.
func (p parameters) loss(s *sample, outputs []float64, bias float64) float64 {
	total := 0.0
	for i, output := range outputs {
		var loss float64
		switch score := output + bias; p.formulation {
		case model.CSVC, model.NuSVC:
			loss = max(0, 1-s.targets[i]*score)
		case model.EpsilonSVR, model.NuSVR:
			loss = math.Abs(s.targets[i] - score)
		case model.OneClass:
			loss = -p.nu
			if score < 0 {
				loss++
			}
		}
		total += s.weights[i] * loss
	}
	return math.Abs(total)
}
