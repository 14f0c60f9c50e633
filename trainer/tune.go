package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/option"
	"gputrain/trainer/internal/choose"
	"gputrain/trainer/internal/descent"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/search"
)

// Search says what Tune tries. With the zero value it chooses among the scalings, kernels and linear models that
// the Options leave open, and searches every parameter of theirs that is not set.
type Search struct {
	Metric Metric // by default as in CrossValidate, but with LIBSVMGrid always the task's usual one
	// LIBSVMGrid takes C and γ from the 110 points of LIBSVM's grid.py.
	LIBSVMGrid bool
	// Values gives the values to try for some parameters. With these or LIBSVMGrid, the model is the one that
	// Train would fit, no other parameter is searched, and every point is scored on every fold. Only values of
	// search.Degree leave the other parameters open.
	Values map[search.Parameter][]float64
	// Results, if not empty, names a file that takes each score as it comes. If it holds the scores of
	// this same search, interrupted, Tune goes on from there.
	Results string
	// Deal, if not nil, has the folds fitted and scored by other machines, which run ServeSearch.
	Deal Deal `json:"-"`
}

// Tuning is the outcome of a search.
type Tuning struct {
	// Validation is the winner's. Its Fits and Elapsed are the whole search's, with the last fit. It has no
	// scores if the search was stopped.
	Validation
	search.Outcome
	// Final is the winner, fitted on all rows. Large data is searched on samples, of Best.Rows in the end. If no
	// solver was asked for and an exact fit would take too long, the model is then on landmarks. Where those score
	// worse than the samples did, it is an exact fit to the largest sample that is quick enough.
	Final *Result
	// FinalFit says which of those it is.
	FinalFit FinalFit
	// ExactTime is the estimate for an exact fit to all rows that decided it, or 0 if there was no choice.
	ExactTime time.Duration
}

// longestExactFit is the most time that the exact fit of a winner may be expected to take.
const longestExactFit = time.Minute

// FinalFit is a way to fit the winner of a search.
type FinalFit string

// The final fits.
const (
	OnAllRows   FinalFit = "all-rows"  // by the solver that the search used
	OnLandmarks FinalFit = "landmarks" // by sgd on all rows, in place of an exact SVM
	OnSample    FinalFit = "sample"    // by the solver that the search used, on some of the rows
)

// Imply returns the options with the solver or the kernel that they and the search call for, where those are
// not set: sgd for an option of gradient descent, and otherwise the polynomial kernel for a degree. Tune
// applies it.
func (s Search) Imply(o Options) Options {
	given := o.job().Given()
	for p := range s.Values {
		given[p.Field()] = true
	}
	if o.Solver == "" && slices.ContainsFunc(descent.OwnOptions(), func(f option.Field) bool { return given[f] }) {
		o.Solver = descent.Solvers()[0].Name()
	}
	descends := slices.ContainsFunc(descent.Solvers(), func(solver family.Solver) bool { return solver.Name() == o.Solver })
	if !descends && o.Kernel == "" && o.OwnKernel == nil && (given[option.Degree] || given[option.Coef0]) {
		o.Kernel = kernels.Polynomial
	}
	return o
}

// Tune searches for the model and hyper-parameters that cross-validate best, and fits them on all rows.
//
// If it stops early, the error wraps ErrStopped. The result then has the best model so far, marked as partial,
// which may have been fitted to some of the rows only. It is nil if there is none yet, as during the search of
// a grid.
func Tune(ctx context.Context, data *dataset.Dataset, options Options, s Search) (tuning *Tuning, err error) {
	err = s.perform(ctx, options, func(ctx context.Context, r *run) (err error) {
		tuning, err = r.tune(ctx, data, s)
		return err
	})
	return unlessFailed(tuning, err)
}

// perform is performScoring, under the options that the search implies.
func (s Search) perform(ctx context.Context, options Options, work func(context.Context, *run) error) error {
	if err := choose.CheckValues(s.Values, options.job().Given()); err != nil {
		return err
	}
	options = s.Imply(options)
	if degrees := s.Values[search.Degree]; degrees != nil { // What suits the highest suits them all.
		options.Degree = new(int(slices.Max(degrees)))
	}
	if nus := s.Values[search.Nu]; nus != nil { // It selects the formulation.
		options.Nu = cmp.Or(options.Nu, slices.Min(nus))
	}
	return performScoring(ctx, options, s.Metric, work)
}

func (r *run) tune(ctx context.Context, data *dataset.Dataset, s Search) (*Tuning, error) {
	c, plan, err := r.newChooser(ctx, data, s)
	if err != nil {
		return nil, err
	}
	outcome, err := c.Search(ctx, plan)
	if err == nil {
		err = c.RescoreWinner(ctx, &plan, outcome.Best)
	}
	switch {
	case errors.Is(err, search.ErrNoModel) && c.FirstTrouble != nil:
		return nil, fmt.Errorf("%w: %w", err, c.FirstTrouble)
	case err != nil:
		unscored := Validation{Task: r.data.Task, Metric: c.Metric, Baseline: plan.Baseline, Folds: c.Folds}
		return r.bestSoFar(c, Tuning{Validation: unscored, Outcome: *outcome}, stopCause(ctx, err)), err
	case c.FirstTrouble != nil:
		r.Noticef("%d fits failed or did not converge; the first: %v", c.Troubles, c.FirstTrouble)
	}

	tuning := &Tuning{Outcome: *outcome}
	err = r.fitWinner(ctx, c, &plan, tuning)
	tuning.Validation = *r.validation(c.Scorer, &plan, outcome.Best)
	tuning.Fits++
	switch interrupted := ctx.Err() != nil || errors.Is(cmp.Or(stopCause(ctx, err), err), ErrTimeLimit); {
	case err == nil && plan.Journal != nil:
		return tuning, plan.Journal.Finish(outcome.Best)
	case err != nil && interrupted: // A finished fit to some rows is better than an unfinished one to all.
		if soFar := r.bestSoFar(c, *tuning, cmp.Or(context.Cause(ctx), ErrTimeLimit)); soFar != nil {
			return soFar, err
		}
	}
	if tuning.Final == nil {
		return nil, err
	}
	return tuning, err
}

// newChooser prepares the data, and opens the devices and the results file.
func (r *run) newChooser(ctx context.Context, data *dataset.Dataset, s Search) (c *choose.Chooser, plan search.Plan, err error) {
	r.GammaGrid = s.LIBSVMGrid || len(s.Values[search.Gamma]) > 0
	r.choosesKernel = !s.LIBSVMGrid && len(s.Values) == 0
	scorer, err := r.newScorer(ctx, data, s.Metric)
	if err != nil {
		return nil, plan, err
	}
	if s.LIBSVMGrid && s.Metric == "" {
		scorer.Metric = UsualMetric(r.data.Task)
	}
	c = &choose.Chooser{
		Scorer: scorer, LIBSVMGrid: s.LIBSVMGrid, Values: s.Values,
		SolverGiven: r.options.Solver != "", SolverOf: r.options.check, Deal: s.Deal,
	}
	if err := c.Check(); err != nil {
		return nil, plan, err
	}
	var journal *search.Journal
	if s.Results != "" {
		if journal, err = c.OpenJournal(s.Results); err != nil {
			return nil, plan, err
		}
		r.closers = append(r.closers, journal.Close)
	}
	plan, err = r.openSearch(ctx, scorer, c.Points())
	plan.Journal = journal
	return c, plan, err
}

// fitWinner makes the winner's model that of the run, and gives the tuning its final fit.
func (r *run) fitWinner(ctx context.Context, c *choose.Chooser, plan *search.Plan, t *Tuning) error {
	final, err := c.Final(ctx, plan, t.Best, longestExactFit)
	if err != nil {
		return err
	}
	t.FinalFit, t.ExactTime = OnAllRows, final.ExactTime
	if final.Job.Solver != t.Best.Model.Solver {
		t.FinalFit = OnLandmarks
	} else if final.Data != r.data {
		t.FinalFit = OnSample
	}
	searched := r.elapsed()
	r.Job, r.plan, r.data = final.Job, final.Plan, final.Data
	r.Progress.Expect(r.trainingFits())
	r.data.Training.Solver = final.Job.Solver
	if t.Final, err = r.fitAll(ctx, final.Point); t.Final != nil {
		t.Final.Elapsed -= searched
	}
	return err
}

// bestSoFar completes the tuning of a stopped search with the model in hand. It returns nil if there is none, or
// if the search failed and so has no cause of a stop.
func (r *run) bestSoFar(c *choose.Chooser, t Tuning, cause error) *Tuning {
	m, candidate := c.Standby()
	if m == nil || cause == nil {
		return nil
	}
	if candidate != t.Best { // The scores are another's.
		t.Validation = Validation{Task: t.Task, Metric: t.Metric, Baseline: t.Baseline, Folds: t.Folds}
	}
	m.Training.Partial = r.Spelling.Error(cause)
	t.Best, t.FinalFit = candidate, OnSample
	t.Final = &Result{Model: m, Device: r.devices.Names(), DeviceReason: r.devices.Reason, Startup: r.devices.Startup, Elapsed: r.elapsed()}
	return &t
}
