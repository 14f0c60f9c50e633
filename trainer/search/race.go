package search

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	// A round takes up a kernel model for so many of its points, and climbs with one for so many.
	pointsPerEntrant, pointsPerClimber = 3, 12
	// leastClimb is the fewest new points that a climb may try, however dear they are.
	leastClimb = 4
	// mostFinalists bounds the candidates of kernel models that go on to every fold.
	mostFinalists = 6
	// A model is dropped once it is so many margins behind. A sample misjudges models by more than its noise.
	droppingMargins = 2
	// leastHalvingRows is the fewest held-out rows on which the worse half of the points is dropped.
	leastHalvingRows = 100
)

// Field describes the models that run in a race.
type Field struct {
	// Models has the simplest first, which wins a tie.
	Models []Model
	// Axes returns where a model's search starts, and how far it may go.
	Axes func(context.Context, Model) ([]Axis, error)

	TrainingRows int // of a fold
	LeastRows    int // of a sample
	// FitCost is the time of a kernel's fit to this data, over that to as many rows of a plain table.
	FitCost float64
	// UnevenFolds says that one fold says little of the others, so that every round takes them all.
	UnevenFolds bool
	// Wide says that features outnumber rows. A kernel then wins only if it clearly beats the linear models.
	Wide bool

	// Lead is told each new best candidate so far. It may be nil.
	Lead func(*Candidate)
	// RoundOver is told the best candidate after each round, and the share of the race that is run. It may be nil.
	RoundOver func(leader *Candidate, done float64)
}

// entrant is a model in a race.
type entrant struct {
	Model
	axes []Axis
	best *Candidate // in the latest round that it ran in; nil if no point gave a model
}

type race struct {
	*search
	Field
	round    round
	entrants []*entrant // all that have started
	leader   *Candidate
}

// Race searches several models by successive halving. The first round scores a grid of each on a small sample
// of the rows. Each later round takes more rows and fewer models, and moves their points on, since the best
// ones change with the rows. The best candidates of the last round are then scored on every fold. After an
// error, the outcome holds what was scored, and its Best is the best so far.
func Race(ctx context.Context, plan Plan, field Field, evaluate Evaluate) (*Outcome, error) {
	r := &race{search: newSearch(plan, field.Models, evaluate), Field: field}
	err := r.run(ctx)
	r.outcome.Best = r.leader
	for _, e := range r.entrants {
		if r.leader != nil && e.Model == r.leader.Model {
			r.outcome.Axes = r.widened(e)
		}
	}
	return &r.outcome, err
}

func (r *race) run(ctx context.Context) (err error) {
	rounds := r.rounds()
	var running []*entrant
	for i, round := range rounds {
		r.round = round
		if i == 0 {
			running, err = r.firstRound(ctx)
		} else {
			running, err = r.laterRound(ctx, running)
		}
		if err == nil {
			err = r.lookForFinerStructure(ctx, running)
		}
		if err != nil {
			return err
		}
		running = slices.DeleteFunc(running, func(e *entrant) bool { return e.best == nil })
		if len(running) == 0 {
			return ErrNoModel
		}
		if r.RoundOver != nil {
			r.RoundOver(r.leader, float64(i+1)/float64(len(rounds)+1))
		}
	}
	return r.final(ctx)
}

// firstRound scores each model's grid, and climbs from its best point.
func (r *race) firstRound(ctx context.Context) ([]*entrant, error) {
	for _, model := range r.Models {
		axes, err := r.Axes(ctx, model)
		if err != nil {
			return nil, err
		}
		e := &entrant{Model: model, axes: axes}
		r.entrants = append(r.entrants, e)
		if err := r.try(ctx, e, grid(axes)); err != nil {
			return nil, err
		}
		if err := r.climb(ctx, e, coarseMoves(axes), math.MaxInt); err != nil {
			return nil, err
		}
	}
	return slices.Clone(r.entrants), nil
}

// laterRound scores the best models at their last points, and climbs with those that are then the best.
func (r *race) laterRound(ctx context.Context, running []*entrant) ([]*entrant, error) {
	points := r.round.points
	running = r.survivors(running, max(2, points/pointsPerEntrant))
	for _, e := range running {
		last := e.best.Point
		e.best = nil
		if err := r.try(ctx, e, []Point{last}); err != nil {
			return nil, err
		}
	}
	for _, e := range r.survivors(running, max(1, points/pointsPerClimber)) {
		moves, allowance := fineMoves(e.axes), pointsPerClimber
		if !e.linear() {
			allowance = min(allowance, max(leastClimb, points/2))
		}
		if allowance < len(moves) || allowance == leastClimb {
			moves = slices.DeleteFunc(moves, move.regularises)
		}
		if err := r.climb(ctx, e, moves, allowance); err != nil {
			return nil, err
		}
	}
	return running, nil
}

// survivors returns up to so many of the best kernel models, and the linear models that are not far behind,
// the best first. A small sample flatters linear models, so they put out a kernel only on wide data.
func (r *race) survivors(running []*entrant, mostKernels int) (kept []*entrant) {
	ranked := slices.DeleteFunc(slices.Clone(running), func(e *entrant) bool { return e.best == nil })
	slices.SortStableFunc(ranked, func(a, b *entrant) int { return r.compare(a.best, b.best) })
	var kernels []*entrant
	for _, e := range ranked {
		switch {
		case e.linear():
			if r.within(e.best, ranked[0].best, droppingMargins) {
				kept = append(kept, e)
			}
		case r.Wide && len(kept) > len(kernels): // It is behind a linear model.
		case len(kernels) == 0, len(kernels) < mostKernels && r.within(e.best, kernels[0].best, droppingMargins):
			kept, kernels = append(kept, e), append(kernels, e)
		}
	}
	return kept
}

// try scores a model's points on the round's rows and folds. After each of the first two folds, it drops those
// that are well behind the model's best.
func (r *race) try(ctx context.Context, e *entrant, points []Point) error {
	running := r.takeUp(e.Model, r.round.rows, points)
	stages := []int{r.round.folds}
	if (len(running) > 1 || e.best != nil) && !r.UnevenFolds {
		stages = slices.Compact([]int{1, min(2, r.round.folds), r.round.folds})
	}
	for _, folds := range stages {
		if err := r.score(ctx, running, folds); err != nil {
			return err
		}
		running = r.contenders(running, e.best, folds)
	}
	for _, c := range running {
		if e.best == nil || r.compare(c, e.best) < 0 {
			e.best = c
		}
	}
	if e.best != nil && (r.leader == nil || r.leader.Rows != e.best.Rows || r.compare(e.best, r.leader) < 0) {
		r.lead(e.best)
	}
	return nil
}

func (r *race) lead(c *Candidate) {
	r.leader = c
	if r.Lead != nil {
		r.Lead(c)
	}
}

// contenders returns the candidates that are within a margin of the best on the first folds, and no more than the
// better half. The rival, if not nil, has been scored on those folds already.
func (r *race) contenders(running []*Candidate, rival *Candidate, folds int) []*Candidate {
	running = slices.DeleteFunc(running, (*Candidate).failed)
	if len(running) == 0 {
		return nil
	}
	slices.SortStableFunc(running, func(a, b *Candidate) int { return r.compare(r.onFirstFolds(a, folds), r.onFirstFolds(b, folds)) })
	if r.heldOut(r.round.rows, folds) >= leastHalvingRows {
		running = running[:min(len(running), 1+len(running)/2)]
	}
	best := r.onFirstFolds(running[0], folds)
	if rival != nil && r.compare(r.onFirstFolds(rival, folds), best) < 0 {
		best = r.onFirstFolds(rival, folds)
	}
	return slices.DeleteFunc(running, func(c *Candidate) bool { return !r.within(r.onFirstFolds(c, folds), best, 1) })
}

func (r *race) onFirstFolds(c *Candidate, folds int) *Candidate {
	early := *c
	early.Scores = c.Scores[:folds]
	early.Mean = r.Pool(early.Scores)
	return &early
}

// within reports whether a candidate is at most so many margins behind the best.
func (r *race) within(c, best *Candidate, margins float64) bool {
	return r.merit(c.Mean) >= r.merit(best.Mean)-margins*r.margin(best)
}

// final scores the best candidates of the last round on every fold, and makes the winner the leader.
func (r *race) final(ctx context.Context) error {
	waiting := slices.DeleteFunc(slices.Clone(r.outcome.Candidates), func(c *Candidate) bool { return c.Rows != r.round.rows || c.failed() })
	slices.SortStableFunc(waiting, func(a, b *Candidate) int { return cmp.Or(cmp.Compare(len(b.Scores), len(a.Scores)), r.compare(a, b)) })
	var finalists []*Candidate
	for len(waiting) > 0 && len(finalists) == 0 { // A point may yet fail on a later fold.
		finalists = r.finalists(waiting)
		waiting = slices.DeleteFunc(waiting, func(c *Candidate) bool { return slices.Contains(finalists, c) })
		for _, model := range r.Models {
			own := slices.DeleteFunc(slices.Clone(finalists), func(c *Candidate) bool { return c.Model != model })
			if err := r.score(ctx, own, len(r.FoldRows)); err != nil {
				return err
			}
		}
		finalists = slices.DeleteFunc(finalists, (*Candidate).failed)
	}
	if len(finalists) == 0 {
		return ErrNoModel
	}
	slices.SortStableFunc(finalists, r.compare)
	winner := finalists[0]
	linear := slices.IndexFunc(finalists, func(c *Candidate) bool { return c.Model.linear() })
	if r.Wide && linear >= 0 && r.within(finalists[linear], winner, 1) {
		winner = finalists[linear]
	}
	r.lead(winner)
	return nil
}

// finalists picks from ranked candidates those that are near the best: as many of kernel models as the effort pays
// for, and one of each linear model.
func (r *race) finalists(ranked []*Candidate) (picked []*Candidate) {
	kernels := min(mostFinalists, max(1, r.affordable(r.round.rows, len(r.FoldRows)-r.round.folds)/2))
	for _, c := range ranked {
		switch {
		case len(c.Scores) < len(ranked[0].Scores) || !r.within(c, ranked[0], 1):
			return picked
		case c.Model.linear():
			if !slices.ContainsFunc(picked, func(other *Candidate) bool { return other.Model == c.Model }) {
				picked = append(picked, c)
			}
		case kernels > 0:
			picked = append(picked, c)
			kernels--
		}
	}
	return picked
}

// widened returns a model's axes with all the values that were tried.
func (r *race) widened(e *entrant) []Axis {
	axes := slices.Clone(e.axes)
	for i, axis := range axes {
		var values []float64
		for _, c := range r.outcome.Candidates {
			if c.Model == e.Model {
				values = append(values, c.Point[axis.Parameter])
			}
		}
		axes[i].Values = Given(axis.Parameter, values...).Values
	}
	return axes
}
