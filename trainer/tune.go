package trainer

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// Search says what Tune tries. With the zero value it searches every parameter that applies and is not
// set in the Options, around the data's own scale.
type Search struct {
	Metric Metric // by default as in CrossValidate, but with LIBSVMGrid always the task's usual one
	// LIBSVMGrid takes C and γ from the 110 points of LIBSVM's grid.py.
	LIBSVMGrid bool
	// Values gives the values to try for some parameters. With these or LIBSVMGrid, no other parameter is
	// searched, and every point is scored on every fold.
	Values map[search.Parameter][]float64
	// Results, if not empty, names a file that takes each score as it comes. If it holds the scores of
	// this same search, interrupted, Tune goes on from there.
	Results string
}

// Tuning is the outcome of a search.
type Tuning struct {
	// Validation is the winner's. Its Fits and Elapsed are the whole search's, with the last fit.
	Validation
	search.Outcome
	// Final is the winner, fitted on all rows.
	Final *Result
}

// Tune searches for the hyper-parameters that cross-validate best, and fits them on all rows.
//
// If it stops early, the error wraps ErrStopped. The result is then nil, unless the search was over and
// the last fit left a partial model.
func Tune(ctx context.Context, data *dataset.Dataset, options Options, s Search) (tuning *Tuning, err error) {
	err = performScoring(ctx, options, s.Metric, func(ctx context.Context, r *run) (err error) {
		tuning, err = r.tune(ctx, data, s)
		return err
	})
	return unlessFailed(tuning, err)
}

func (r *run) tune(ctx context.Context, data *dataset.Dataset, s Search) (*Tuning, error) {
	r.GammaGrid = s.LIBSVMGrid || len(s.Values[search.Gamma]) > 0
	scorer, err := r.newScorer(ctx, data, s.Metric)
	if err != nil {
		return nil, err
	}
	if s.LIBSVMGrid && s.Metric == "" {
		scorer.Metric = UsualMetric(r.data.Task)
	}
	plan := search.Plan{Race: !s.LIBSVMGrid && len(s.Values) == 0}
	if plan.Axes, err = r.axes(s); err != nil {
		return nil, err
	}
	if s.Results != "" {
		if plan.Journal, err = r.openJournal(s.Results, scorer, plan.Axes); err != nil {
			return nil, err
		}
	}

	outcome, err := r.search(ctx, scorer, &plan)
	switch {
	case errors.Is(err, search.ErrNoModel) && scorer.FirstTrouble != nil:
		return nil, fmt.Errorf("%w: %w", err, scorer.FirstTrouble)
	case err != nil:
		return nil, err
	case scorer.FirstTrouble != nil:
		r.Noticef("%d fits failed or did not converge; the first: %v", scorer.Troubles, scorer.FirstTrouble)
	}

	searched := r.elapsed()
	final, err := r.fitAll(ctx, outcome.Best.Point)
	if final == nil {
		return nil, err
	}
	final.Elapsed -= searched
	if err == nil && plan.Journal != nil {
		err = plan.Journal.Finish(outcome.Best)
	}
	tuning := &Tuning{*r.validation(scorer, &plan, outcome.Best), *outcome, final}
	tuning.Fits++
	return tuning, err
}

// axes returns what a search is to try.
func (r *run) axes(s Search) ([]search.Axis, error) {
	open, fixed := r.plan.Axes(), r.Given()
	fixed[option.Nu] = false // Setting ν selects the formulation, so it does not fix the value.
	applies := func(p search.Parameter) bool {
		return slices.ContainsFunc(open, func(a search.Axis) bool { return a.Parameter == p })
	}
	var axes []search.Axis
	for p := range search.Parameters {
		values, given := s.Values[p]
		switch field := p.ValuesField(); {
		case !given:
			continue
		case !applies(p):
			return nil, option.Invalid(field, "%s does not apply to this model", field)
		case fixed[p.Field()]:
			return nil, option.Invalid(field, "give %s or %s, not both", p.Field(), field)
		case !inRange(p, values):
			return nil, option.Invalid(field, "%s needs values that are finite and above 0, and for nu at most 1", field)
		}
		axes, fixed[p.Field()] = append(axes, search.Given(p, values...)), true
	}
	if s.LIBSVMGrid {
		open = slices.DeleteFunc(search.LIBSVMGrid(), func(a search.Axis) bool { return !applies(a.Parameter) })
	} else if len(axes) > 0 {
		open = nil
	}
	axes = append(axes, slices.DeleteFunc(open, func(a search.Axis) bool { return fixed[a.Parameter.Field()] })...)
	if len(axes) == 0 {
		return nil, option.Invalid(option.Values, "no parameter is left to search: use cv to score this model, and train to fit it")
	}
	if _, given := s.Values[search.Gamma]; given {
		return axes, r.data.CheckGammaUnits(r.Job)
	}
	return axes, nil
}

func inRange(p search.Parameter, values []float64) bool {
	highest := math.MaxFloat64
	if p == search.Nu {
		highest = 1
	}
	return len(values) > 0 && slices.Min(values) > 0 && slices.Max(values) <= highest
}

// openJournal opens a results file, under a fingerprint of everything that the scores depend on.
func (r *run) openJournal(path string, scorer *validate.Scorer, axes []search.Axis) (*search.Journal, error) {
	hash := sha256.New()
	ownGraphs := []string{job.ValueOr(r.OwnLoss, graph.Loss{}).Name, job.ValueOr(r.OwnPenalty, graph.Penalty{}).Name}
	if err := json.NewEncoder(hash).Encode([]any{r.Settings, ownGraphs, r.data.Task, scorer.Metric, len(scorer.Folds)}); err != nil {
		return nil, err
	}
	fmt.Fprintln(hash, axes)
	hashRows(hash, r.data)
	if scorer.Given != nil {
		hashRows(hash, scorer.Given)
	}
	for _, rows := range append(validate.Folds{scorer.Lead}, scorer.Folds...) {
		fmt.Fprintln(hash, len(rows))
		_ = binary.Write(hash, binary.LittleEndian, rows) // A hash takes every write.
	}
	journal, err := search.OpenJournal(path, fmt.Sprintf("s%x", hash.Sum(nil)[:6])) // The letter keeps a spreadsheet from reading a number.
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, journal.Close)
	if known := journal.Len(); known > 0 {
		r.Noticef("resuming with %d scores from %s", known, path)
	}
	return journal, nil
}

func hashRows(hash hash.Hash, data *prepare.Data) {
	var scratch []float64
	var bytes []byte
	for row := range int32(data.X.Rows()) {
		columns, values := data.X.Row(int(row), &scratch)
		target := data.Targets[row]
		if data.Task == dataset.OneClass && data.Source.Labels != nil { // They play no part in a fit, but do in a score.
			target = data.Source.Labels.Values[row]
		}
		bytes = bytes[:0]
		for _, numbers := range []any{columns, values, []float64{target, data.Weight(row)}} {
			bytes, _ = binary.Append(bytes, binary.LittleEndian, numbers) // It takes any slice of numbers.
		}
		hash.Write(bytes)
	}
}
