// Package choose chooses among models. It lists those that a job leaves open, fits them as package search asks,
// and keeps the best so far in hand.
package choose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"gputrain/dataset"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

const (
	// racePoints is about how many points of a grid take as long as a race.
	racePoints = 4
	// leastClassRows is how many rows a sample has for each class, on average.
	leastClassRows = 10
	// Up to shortRow values in a row, a fit's time goes to the solver's steps more than to kernel values.
	shortRow = 200
	// regressionCost is about the time of a regression over a classifier's. Most of its rows are support vectors.
	regressionCost = 2.5
)

// Chooser runs one search.
type Chooser struct {
	// Scorer has the job, its data and folds, and the plan of the model that Train would fit.
	*validate.Scorer
	// LIBSVMGrid and Values are those of trainer.Search.
	LIBSVMGrid bool
	Values     map[search.Parameter][]float64
	// SolverGiven says that the job's solver was asked for, and is not just the default.
	SolverGiven bool
	// SolverOf checks a job, and returns its solver.
	SolverOf func(*job.Job) (family.Solver, error)
	// Deal, unless nil, has the trials scored elsewhere.
	Deal Deal

	fittings map[fittingKey]*Fitting
	standby  standby
	rowsHash string // see fingerprint
}

// Fitting is what it takes to fit one model.
type Fitting struct {
	Job  *job.Job
	Plan family.Plan
}

// fittingKey has the degree beside the model, since a plan is made for one.
type fittingKey struct {
	model  search.Model
	degree int
}

// fittingOf returns the fitting with which the search tries a model.
func (c *Chooser) fittingOf(ctx context.Context, m search.Model, degree int) (*Fitting, error) {
	key := fittingKey{m, degree}
	if known := c.fittings[key]; known != nil {
		return known, nil
	}
	j := c.jobOf(m, degree)
	j.Notice = nil // It would come once for each fit, and concurrently.
	if !c.Exhaustive() {
		j.Progress = &job.Progress{} // A race reports by its rounds.
	}
	fitting, err := c.newFitting(ctx, j, c.Data)
	if err == nil {
		c.fittings[key] = fitting
	}
	return fitting, err
}

func (c *Chooser) newFitting(ctx context.Context, j *job.Job, data *prepare.Data) (*Fitting, error) {
	solver, err := c.SolverOf(j)
	if err != nil {
		return nil, err
	}
	plan, err := solver.Plan(ctx, j, data)
	return &Fitting{j, plan}, err
}

// Points estimates the size of the search, in fits to each fold.
func (c *Chooser) Points() float64 {
	if !c.Exhaustive() {
		return racePoints
	}
	points := 1.0
	for _, axis := range c.axesOf(c.Plan) {
		points *= float64(len(axis.Values))
	}
	return points
}

// Search runs the search. After an error, the outcome holds what was scored.
func (c *Chooser) Search(ctx context.Context, plan search.Plan) (*search.Outcome, error) {
	c.fittings = map[fittingKey]*Fitting{}
	if c.Exhaustive() {
		return search.Grid(ctx, plan, c.ownModel(), c.axesOf(c.Plan), c.evaluate)
	}
	models, err := c.thatFitInMemory(ctx, c.models())
	if err != nil {
		return &search.Outcome{}, err
	}
	advance := c.Job.Progress.Track(1, c.Job.Progress.Fits)
	field := search.Field{
		Models: models, Axes: c.axesOfModel, Wide: wide(c.Data),
		TrainingRows: len(c.Training(len(c.Folds) - 1)), LeastRows: leastClassRows * c.Data.Classes.Len(),
		FitCost: fitCost(c.Data), UnevenFolds: c.Lead != nil || c.Data.Source.Groups != nil,
		Lead: c.standby.follow,
		RoundOver: func(leader *search.Candidate, done float64) {
			c.announce(leader)
			if advance != nil {
				advance(0, done)
			}
		},
	}
	outcome, err := search.Race(ctx, plan, field, c.evaluateInRace)
	if err == nil {
		err = c.ensureStandby(ctx)
	}
	return outcome, err
}

// RescoreWinner is Rescore, with the winner's own model.
func (c *Chooser) RescoreWinner(ctx context.Context, plan *search.Plan, winner *search.Candidate) error {
	f, err := c.fittingOf(ctx, winner.Model, int(winner.Point[search.Degree]))
	if err != nil {
		return err
	}
	return c.For(f.Job, f.Plan, winner.Rows).Rescore(ctx, plan, winner)
}

// thatFitInMemory leaves out the models for which there is no room beside a fold's copy of the rows. The model that
// Train would fit stays, so that it is the one to report a lack of memory.
func (c *Chooser) thatFitInMemory(ctx context.Context, models []search.Model) (kept []search.Model, _ error) {
	copies := family.MatrixBytes(c.Data.Source.X) + family.MatrixBytes(c.Data.X)
	for _, m := range models {
		fitting, err := c.fittingOf(ctx, m, 0)
		if err != nil {
			return nil, err
		}
		if _, err := fitting.Plan.Footprint().Room(copies); err != nil && m != c.ownModel() {
			c.Job.Noticef("left out for lack of memory: %s", m.String())
			continue
		}
		kept = append(kept, m)
	}
	return kept, nil
}

// fitCost estimates how many times longer a kernel's fit takes than on as many short rows with classes.
func fitCost(data *prepare.Data) float64 {
	cost := max(1, float64(data.X.Stored())/float64(data.X.Rows())/shortRow)
	if data.Task == dataset.Regress {
		return regressionCost * cost
	}
	return cost
}

func (c *Chooser) announce(leader *search.Candidate) {
	rows := "all rows"
	if leader.Rows > 0 {
		rows = fmt.Sprintf("%d rows", leader.Rows)
	}
	c.Job.Noticef("best so far, from %s: %s; %s %s", rows, leader.Describe(), string(c.Metric), fmt.Sprintf("%.4g", leader.Mean.Chosen))
}

// evaluateInRace is evaluate, with a model in hand in case the race is stopped.
func (c *Chooser) evaluateInRace(ctx context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	if err := c.ensureStandby(ctx); err != nil {
		return err
	}
	if trials[0].Fold == 0 {
		c.standby.forgetOthers()
	}
	return c.evaluate(ctx, trials, report)
}

// evaluate is a search.Evaluate.
func (c *Chooser) evaluate(ctx context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	byDegree := map[float64][]search.Trial{}
	for _, trial := range trials {
		degree := trial.Point[search.Degree]
		byDegree[degree] = append(byDegree[degree], trial)
	}
	for _, degree := range slices.Sorted(maps.Keys(byDegree)) {
		first := byDegree[degree][0]
		f, err := c.fittingOf(ctx, first.Model, int(degree))
		if err != nil {
			return err
		}
		scorer := c.For(f.Job, f.Plan, first.Rows)
		if !c.Exhaustive() {
			scorer.Keep = c.standby.keep
		}
		if err := c.scoreOrDeal(ctx, scorer, byDegree[degree], report); err != nil {
			return err
		}
	}
	return nil
}
