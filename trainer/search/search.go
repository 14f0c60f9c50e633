// Package search decides which models and hyper-parameters to try on which rows, and keeps the results in a
// file from which an interrupted search resumes. It knows nothing of how a point is scored.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// MaxPoints bounds the grid of a search.
const MaxPoints = 100_000

// tie is the relative difference below which two scores are the same.
const tie = 1e-12

// Trial is one point of one model on one fold.
type Trial struct {
	Model Model
	Rows  int // in the sample of the fold's training rows; 0 for all of them
	Point Point
	Fold  int // from 0
}

// Score is the outcome of a trial: by the chosen metric, and by the task's usual one. Both are NaN if
// the point admits no model.
type Score struct{ Chosen, Usual float64 }

// Evaluate scores trials that have one Model and one Rows, in any order. It may call report concurrently, with
// scores in the order of the trials that it passes. Trials that are reported together are also saved together.
type Evaluate func(ctx context.Context, trials []Trial, report func([]Trial, []Score) error) error

// Plan says how a search's trials are scored, and where the scores are kept.
type Plan struct {
	// FoldRows counts the rows that each fold holds out.
	FoldRows []int
	// Chosen and Usual are the kinds of the two parts of a Score.
	Chosen, Usual Kind
	// Baseline is the score of a model that ignores the features.
	Baseline float64
	// Journal, if not nil, supplies the trials that are already scored, and takes the new ones.
	Journal *Journal
}

// Candidate is a point of a model, with its scores on the first so many folds.
type Candidate struct {
	Model  Model
	Rows   int // in the samples that it was fitted to; 0 for all of each fold's training rows
	Point  Point
	Scores []Score
	Mean   Score // over those folds' rows
}

// Trial returns the candidate's trial on a fold.
func (c *Candidate) Trial(fold int) Trial {
	return Trial{Model: c.Model, Rows: c.Rows, Point: c.Point, Fold: fold}
}

// Describe names the model, and the parameters that were searched.
func (c *Candidate) Describe() string {
	text := c.Model.String()
	for p := range Parameters {
		if c.Point[p] != 0 {
			text += fmt.Sprintf(", %s %.6g", p, c.Point[p])
		}
	}
	return text
}

func (c *Candidate) failed() bool { return math.IsNaN(c.Mean.Chosen) }

// Outcome is the state of a search, finished or not.
type Outcome struct {
	Axes       []Axis       // of the best candidate's model, as far as they were widened
	Candidates []*Candidate // in the order in which they were taken up
	// Best is the winner, which has a score on every fold: on all its rows, unless those are too many for a race. In
	// an unfinished race it is the best so far.
	Best *Candidate
}

// ErrNoModel says that every point of a search failed.
var ErrNoModel = errors.New("no candidate gave a model")

// Grid scores every point of one model's axes on every fold. After an error, the outcome has no Best.
func Grid(ctx context.Context, plan Plan, model Model, axes []Axis, evaluate Evaluate) (*Outcome, error) {
	s := newSearch(plan, []Model{model}, evaluate)
	s.outcome.Axes = axes
	points := 1
	for _, axis := range axes {
		points *= len(axis.Values)
		if points > MaxPoints {
			return &s.outcome, fmt.Errorf("a search has at most %d points", MaxPoints)
		}
	}
	candidates := s.takeUp(model, 0, grid(axes))
	if err := s.score(ctx, candidates, len(s.FoldRows)); err != nil {
		return &s.outcome, err
	}
	candidates = slices.DeleteFunc(candidates, (*Candidate).failed)
	if len(candidates) == 0 {
		return &s.outcome, ErrNoModel
	}
	s.outcome.Best = slices.MinFunc(candidates, s.compare)
	return &s.outcome, nil
}

// search is what a grid and a race have in common.
type search struct {
	Plan
	models   []Model
	evaluate Evaluate
	outcome  Outcome
	known    map[Trial]*Candidate // by their trial on the first fold
}

func newSearch(plan Plan, models []Model, evaluate Evaluate) *search {
	if plan.Journal == nil {
		plan.Journal = &Journal{scores: map[Trial]Score{}}
	}
	return &search{Plan: plan, models: models, evaluate: evaluate, known: map[Trial]*Candidate{}}
}

// takeUp returns the candidate of each point, which may be known already.
func (s *search) takeUp(model Model, rows int, points []Point) (candidates []*Candidate) {
	for _, point := range points {
		c := &Candidate{Model: model, Rows: rows, Point: point}
		if s.known[c.Trial(0)] == nil {
			s.known[c.Trial(0)] = c
			s.outcome.Candidates = append(s.outcome.Candidates, c)
		}
		candidates = append(candidates, s.known[c.Trial(0)])
	}
	return candidates
}

// score gives candidates of one model and sample their scores on the first so many folds.
func (s *search) score(ctx context.Context, candidates []*Candidate, folds int) (err error) {
	var trials []Trial
	for fold := range folds {
		for _, c := range candidates {
			if _, scored := s.Journal.scores[c.Trial(fold)]; !scored {
				trials = append(trials, c.Trial(fold))
			}
		}
	}
	if len(trials) > 0 {
		err = s.evaluate(ctx, trials, s.Journal.add)
	}
	for _, c := range candidates {
		for len(c.Scores) < folds {
			score, scored := s.Journal.scores[c.Trial(len(c.Scores))]
			if !scored {
				break
			}
			c.Scores = append(c.Scores, score)
		}
		c.Mean = s.Pool(c.Scores)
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

// margin returns two standard errors of a candidate's score.
func (p *Plan) margin(c *Candidate) float64 {
	rows := float64(p.heldOut(c.Rows, len(c.Scores)))
	return 2 * p.Chosen.spread(c.Mean.Chosen, rows) / math.Sqrt(rows)
}

// Matches reports whether a score on the first fold is no more than two standard errors behind a candidate's there.
func (p *Plan) Matches(score Score, c *Candidate) bool {
	onFirst := &Candidate{Rows: c.Rows, Scores: c.Scores[:1], Mean: c.Scores[0]}
	return p.Chosen.Merit(score.Chosen) >= p.Chosen.Merit(onFirst.Mean.Chosen)-p.margin(onFirst)
}

func (s *search) merit(score Score) float64 { return s.Chosen.Merit(score.Chosen) }

// compare orders candidates, the better first. Of two that score the same, that is the simpler.
func (s *search) compare(a, b *Candidate) int {
	if math.Abs(a.Mean.Chosen-b.Mean.Chosen) > tie*math.Abs(b.Mean.Chosen) {
		return cmp.Compare(s.merit(b.Mean), s.merit(a.Mean))
	}
	return cmp.Or(cmp.Compare(slices.Index(s.models, a.Model), slices.Index(s.models, b.Model)), simpler(a.Point, b.Point))
}
