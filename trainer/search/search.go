// Package search decides which hyper-parameters to try on which folds, and keeps the results in a file
// from which an interrupted search resumes. It knows nothing of how a point is scored.
package search

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// MaxPoints bounds the starting grid of a search.
const MaxPoints = 100_000

// Trial is one point on one fold.
type Trial struct {
	Point Point
	Fold  int // from 0
}

// Score is the outcome of a trial: by the chosen metric, and by the task's usual one. Both are NaN if
// the point admits no model.
type Score struct{ Chosen, Usual float64 }

// Evaluate scores trials, in any order. It may call report concurrently, with scores in the order of
// the trials that it passes. Trials that are reported together are also saved together.
type Evaluate func(ctx context.Context, trials []Trial, report func([]Trial, []Score) error) error

// Plan describes a search.
type Plan struct {
	Axes []Axis
	// FoldRows counts the rows that each fold holds out.
	FoldRows []int
	// Chosen and Usual are the kinds of the two parts of a Score.
	Chosen, Usual Kind
	// Baseline is the score of a model that ignores the features.
	Baseline float64
	// Race drops a point once its first folds put it well behind the leader.
	Race bool
	// Journal, if not nil, supplies the trials that are already scored, and takes the new ones.
	Journal *Journal
}

// Candidate is a point with its scores on the first so many folds.
type Candidate struct {
	Point  Point
	Scores []Score
	Mean   Score // over those folds' rows
}

// Outcome is the state of a search, finished or not.
type Outcome struct {
	Axes       []Axis       // as far as they were widened
	Candidates []*Candidate // in the order in which they were taken up
	Best       *Candidate   // of those with a score on every fold; nil if there is none
}

// ErrNoModel says that every point of a search failed.
var ErrNoModel = errors.New("no candidate gave a model")

// Run searches. It scores the grid of the axes. While the best point lies on the edge of an open axis,
// it widens that axis, and at the end it tries the points half a step from the best. After an error, the
// outcome holds what was scored.
func Run(ctx context.Context, plan Plan, evaluate Evaluate) (*Outcome, error) {
	s := &search{Plan: plan, evaluate: evaluate, known: map[Point]bool{}}
	s.outcome.Axes = slices.Clone(plan.Axes)
	if s.Journal == nil {
		s.Journal = &Journal{scores: map[Trial]Score{}}
	}
	points := 1
	for _, axis := range plan.Axes {
		if points *= len(axis.Values); points > MaxPoints {
			return &s.outcome, fmt.Errorf("a search has at most %d points", MaxPoints)
		}
	}
	for widened := true; widened; widened = s.widen() {
		if err := s.try(ctx, grid(s.outcome.Axes, func(a Axis) []float64 { return a.Values })); err != nil {
			return &s.outcome, err
		}
		if s.outcome.Best == nil {
			return &s.outcome, ErrNoModel
		}
	}
	best := s.outcome.Best.Point
	err := s.try(ctx, grid(s.outcome.Axes, func(a Axis) []float64 {
		return append(a.beside(best[a.Parameter], math.Sqrt(a.Step)), best[a.Parameter])
	}))
	return &s.outcome, err
}

type search struct {
	Plan
	evaluate Evaluate
	outcome  Outcome
	known    map[Point]bool
}

// widen adds a value past each edge on which the best point lies. While no point is clearly better than
// the baseline, the best says nothing, and it looks for a finer structure at a larger γ.
func (s *search) widen() (widened bool) {
	best := s.merit(s.outcome.Best.Mean)
	lost := best-s.margin(best, len(s.FoldRows)) <= s.merit(Score{Chosen: s.Baseline})
	for i := range s.outcome.Axes {
		axis := &s.outcome.Axes[i]
		from := s.outcome.Best.Point[axis.Parameter]
		if lost && axis.Parameter == Gamma {
			from = slices.Max(axis.Values)
		}
		for _, value := range axis.beside(from, axis.Step) {
			if value < axis.Values[0] || value > axis.Values[len(axis.Values)-1] {
				axis.Values, widened = slices.Sorted(slices.Values(append(slices.Clone(axis.Values), value))), true
			}
		}
	}
	return widened
}

// try scores the points that are new. In a race, the first two folds are heats.
func (s *search) try(ctx context.Context, points []Point) error {
	var running []*Candidate
	for _, point := range points {
		if !s.known[point] {
			s.known[point], running = true, append(running, &Candidate{Point: point})
		}
	}
	s.outcome.Candidates = append(s.outcome.Candidates, running...)
	for from, to := 0, 0; from < len(s.FoldRows) && len(running) > 0; from = to {
		if to = len(s.FoldRows); s.Race && from < 2 {
			to = from + 1
		}
		if err := s.score(ctx, running, from, to); err != nil {
			return err
		}
		running = s.contenders(running, to)
	}
	return nil
}

func (s *search) score(ctx context.Context, candidates []*Candidate, from, to int) (err error) {
	var trials []Trial
	for fold := from; fold < to; fold++ {
		for _, c := range candidates {
			if _, scored := s.Journal.scores[Trial{c.Point, fold}]; !scored {
				trials = append(trials, Trial{c.Point, fold})
			}
		}
	}
	if len(trials) > 0 {
		err = s.evaluate(ctx, trials, s.Journal.add)
	}
	for _, c := range candidates {
		for fold := from; fold < to && len(c.Scores) == fold; fold++ {
			if score, scored := s.Journal.scores[Trial{c.Point, fold}]; scored {
				c.Scores = append(c.Scores, score)
			}
		}
		c.Mean = s.Pool(c.Scores)
		if len(c.Scores) == len(s.FoldRows) && !math.IsNaN(c.Mean.Chosen) && s.beats(c, s.outcome.Best) {
			s.outcome.Best = c
		}
	}
	return err
}

// Pool returns the score over the rows of the first folds together.
func (p *Plan) Pool(scores []Score) Score {
	var chosen, usual []float64
	for _, score := range scores {
		chosen, usual = append(chosen, score.Chosen), append(usual, score.Usual)
	}
	return Score{p.Chosen.pool(chosen, p.FoldRows), p.Usual.pool(usual, p.FoldRows)}
}

func (s *search) merit(score Score) float64 { return s.Chosen.Merit(score.Chosen) }

func (s *search) beats(c, best *Candidate) bool {
	if best == nil {
		return true
	}
	if lead := s.merit(c.Mean) - s.merit(best.Mean); math.Abs(lead) > 1e-12*math.Abs(best.Mean.Chosen) {
		return lead > 0
	}
	return simpler(c.Point, best.Point) < 0
}

// margin returns two standard errors of a merit that was measured on the first folds.
func (s *search) margin(merit float64, folds int) float64 {
	rows := 0.0
	for _, count := range s.FoldRows[:folds] {
		rows += float64(count)
	}
	return 2 * s.Chosen.spread(math.Abs(merit), rows) / math.Sqrt(rows)
}

// contenders returns those that are within the margin of the leader on the first folds.
func (s *search) contenders(running []*Candidate, folds int) []*Candidate {
	leader := math.Inf(-1)
	for _, c := range s.outcome.Candidates {
		if merit := s.merit(s.Pool(c.Scores[:min(folds, len(c.Scores))])); len(c.Scores) >= folds && merit > leader {
			leader = merit
		}
	}
	return slices.DeleteFunc(running, func(c *Candidate) bool { return !(s.merit(c.Mean) >= leader-s.margin(leader, folds)) })
}
