package sgd

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
)

const (
	sameObjective = 1e-4 // the share of gputrain's H by which a peer may stay above it
	secondDegree  = "--degree=2"
)

// Race is the time that gputrain's defaults take to their objective, and the time of each peer to the same.
type Race struct {
	Data  string             `json:"data"`
	Own   []Comparison       `json:"gputrain"` // by device
	Peers []peer.LogisticFit `json:"peers"`
}

// winner returns the fastest peer that reached the objective.
func (r *Race) winner() (best peer.LogisticFit, found bool) {
	for _, fit := range r.Peers {
		if !fit.Missed && (!found || fit.TrainSeconds < best.TrainSeconds) {
			best, found = fit, true
		}
	}
	return best, found
}

// raceAll races on the sets of the data folder, or else on a generated one.
func (s *suite) raceAll(ctx context.Context) error {
	const polynomialSet, table, tableLabel = "ijcnn1", "leaf.train.csv", "species"
	if len(s.packages) == 0 {
		return nil
	}
	names := s.present("a9a", "news4", "imdb", "letter", "fashion", polynomialSet)
	if len(names) == 0 {
		names = []string{"classes(2e4,40,10)"}
	}
	err := s.eachSet(ctx, names, func(name string, data trainingFile) error { return s.race(ctx, data, name == polynomialSet) })
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(s.DataDir, table)); s.DataDir == "" || errors.Is(err, os.ErrNotExist) || !s.wanted("leaf") {
		return nil
	}
	path := filepath.Join(s.Dir, "standardised.train")
	if err := s.Standardise(ctx, table, tableLabel, path); err != nil {
		return err
	}
	data, _, err := describe(ctx, "leaf, standardised", path)
	if err != nil {
		return err
	}
	return s.race(ctx, data, false)
}

// race fits a linear model with C = 1, or a polynomial. That has no penalty, since the peers' would apply in
// another basis.
func (s *suite) race(ctx context.Context, data trainingFile, polynomial bool) (err error) {
	problem := peer.LogisticProblem{Path: data.path, Columns: data.columns, Classes: data.classes, Degree: 1, Cost: 1}
	loss, lambda, flags := "logistic", 0.5/float64(data.rows), []string(nil)
	if data.classes > 2 {
		loss = "softmax"
	}
	if polynomial {
		data.name += ", degree 2"
		problem.Degree, problem.Cost, lambda, flags = 2, 0, 0, []string{secondDegree}
	}
	race := Race{Data: data.name}
	race.Own, err = s.compare(ctx, data, loss, lambda, harness.DescentRun{}, trainSeconds, flags...)
	if err != nil || len(race.Own) == 0 || race.Own[0].Own.OverLimit {
		return err
	}
	problem.Target = (1 + sameObjective) * race.Own[0].Own.Objective
	race.Peers, err = peer.FitLogistic(ctx, s.Env, s.packages, problem)
	for _, fit := range race.Peers {
		if !fit.Missed && (1+sameObjective)*fit.Objective < race.Own[0].Own.Objective {
			s.findings.Failf("%s: the objective %v is above the %v of %s", data.name, race.Own[0].Own.Objective, fit.Objective, fit.Name)
		}
	}
	s.findings.Races = append(s.findings.Races, race)
	return err
}
