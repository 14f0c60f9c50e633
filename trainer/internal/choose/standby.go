package choose

import (
	"context"
	"sync"

	"gputrain/model"
	"gputrain/trainer/search"
)

// standby holds the best model so far. It is the one that its candidate gave on the first fold, so it costs no fit.
type standby struct {
	leader    *search.Candidate // of the race
	candidate *search.Candidate // of the model; the leader, unless that one's model was not at hand
	model     *model.Model
	rows      int // in the model's sample, or 0

	lock   sync.Mutex
	latest map[search.Trial]*model.Model // of the candidates that may be about to lead
}

func (s *standby) keep(trial search.Trial, m *model.Model) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.latest == nil {
		s.latest = map[search.Trial]*model.Model{}
	}
	s.latest[trial] = m
}

func (s *standby) forgetOthers() { clear(s.latest) }

func (s *standby) follow(leader *search.Candidate) {
	s.leader = leader
	if m := s.latest[leader.Trial(0)]; m != nil {
		s.candidate, s.model, s.rows = leader, m, leader.Rows
	}
}

// ensureStandby fits the leader to a small sample if its score came from the results file, and no model is in hand.
func (c *Chooser) ensureStandby(ctx context.Context) error {
	s := &c.standby
	if s.leader == nil || s.model != nil {
		return nil
	}
	trial := s.leader.Trial(0)
	trial.Rows = search.FirstSampleRows
	err := c.evaluate(ctx, []search.Trial{trial}, func([]search.Trial, []search.Score) error { return nil })
	s.candidate, s.model, s.rows = s.leader, s.latest[trial], trial.Rows
	return err
}

// Standby returns the best model so far and its candidate, or nil if a race has given none. The model was fitted
// to the first fold's training rows, or to a sample of them.
func (c *Chooser) Standby() (*model.Model, *search.Candidate) {
	s := &c.standby
	if s.model == nil {
		return nil, nil
	}
	s.model.Training.Solver = s.candidate.Model.Solver
	s.model.Training.Rows = len(c.For(c.Job, c.Plan, s.rows).TrainingRows(0))
	return s.model, s.candidate
}
