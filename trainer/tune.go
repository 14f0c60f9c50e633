package trainer

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/search"
)

// Search says what Tune tries. With the zero value it searches every parameter that applies and is not
// set in the Options, around the data's own scale.
type Search struct {
	Metric Metric // by default the task's usual one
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
func Tune(ctx context.Context, data *dataset.Dataset, options Options, s Search) (_ *Tuning, err error) {
	v, err := newValidator(ctx, data, options, s.Metric)
	if err != nil {
		return nil, stoppedBy(ctx, err)
	}
	defer func() { err = errors.Join(err, v.close()) }()
	plan := search.Plan{Race: !s.LIBSVMGrid && len(s.Values) == 0}
	if plan.Axes, err = v.axes(s); err != nil {
		return nil, err
	}
	if s.Results != "" {
		if plan.Journal, err = search.OpenJournal(s.Results, v.fingerprint(plan.Axes)); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, plan.Journal.Close()) }()
		if known := plan.Journal.Len(); known > 0 {
			v.options.notice("resuming with %d scores from %s", known, s.Results)
		}
	}

	outcome, err := v.search(ctx, plan)
	if cause := v.trouble.Load(); cause != nil && errors.Is(err, search.ErrNoModel) {
		return nil, fmt.Errorf("%w: %w", err, *cause)
	} else if cause != nil && err == nil {
		v.options.notice("%d fits failed or did not converge; the first: %v", v.unsolved.Load(), *cause)
	}
	if err = errors.Join(err, v.seats.close()); err != nil {
		return nil, err
	}

	last := v.quietOptions(v.devices[0], outcome.Best.Point)
	if last.Probability, last.ClassWeights = options.Probability, options.ClassWeights; last.Probability && last.Task != dataset.OneClass && v.solver.program != nil {
		last.Folds = options.Folds
	}
	if options.TimeLimit > 0 {
		last.TimeLimit = max(1, options.TimeLimit-time.Since(v.started))
	}
	final, stopped := Train(ctx, data, last)
	if final == nil {
		return nil, stopped
	}
	if stopped == nil && plan.Journal != nil {
		err = plan.Journal.Finish(outcome.Best)
	}
	tuning := &Tuning{*v.validation(outcome.Best), *outcome, final}
	tuning.Fits++
	return tuning, errors.Join(stopped, err)
}

// openAxes returns the default axis of each parameter that applies, and says which the user has set.
func (v *validator) openAxes() (axes []search.Axis, set map[search.Parameter]bool) {
	p, o := v.base, v.options
	if v.solver.program == nil {
		if v.descent.Penalty.Inner != nil && v.descent.Lambdas[0] > 0 {
			axes = append(axes, search.Around(search.Lambda, v.descent.Lambdas[0], 4, -1, 5, 4))
		}
		return axes, map[search.Parameter]bool{search.Lambda: o.Lambda != nil}
	}
	if p.formulation.UsesCost() {
		axes = append(axes, search.Around(search.Cost, p.cost, 4, -1, 3, 4))
	}
	switch kernel := p.kernel; {
	case kernel.Kind == kernels.Polynomial && kernel.Coef0 == 0 && o.Cost == 0: // γ only multiplies the kernel, as C does.
		axes = append(axes, search.Given(search.Gamma, kernel.Gamma))
	case kernel.Kind == kernels.Polynomial: // A step in γ is one of up to step^degree in C, and large C is slow.
		axes = append(axes, search.Around(search.Gamma, kernel.Gamma, math.Pow(4, 1/float64(max(1, kernel.Degree))), -2, 2, 2))
	case kernel.Kind.UsesGamma():
		axes = append(axes, search.Around(search.Gamma, kernel.Gamma, 4, -2, 2, 5))
	}
	if p.formulation == model.EpsilonSVR && p.epsilon > 0 {
		axes = append(axes, search.Around(search.Epsilon, p.epsilon, 4, 0, 1, 1))
	}
	if p.formulation.UsesNu() { // Setting ν selects the formulation, so it does not fix the value.
		axis := search.Around(search.Nu, p.nu, 2, -2, 1, 5)
		axis.Highest = p.largestNu(v.data)
		axis.Values = slices.DeleteFunc(axis.Values, func(nu float64) bool { return nu > max(p.nu, axis.Highest) })
		axes = append(axes, axis)
	}
	return axes, map[search.Parameter]bool{search.Cost: o.Cost != 0, search.Gamma: o.Gamma != 0, search.Epsilon: o.Epsilon != nil}
}

// axes returns what a search is to try.
func (v *validator) axes(s Search) ([]search.Axis, error) {
	open, set := v.openAxes()
	applies := func(p search.Parameter) bool {
		return slices.ContainsFunc(open, func(a search.Axis) bool { return a.Parameter == p })
	}
	var axes []search.Axis
	for p := range search.Parameters {
		values, given := s.Values[p]
		switch {
		case !given:
			continue
		case !applies(p):
			return nil, optionError("--%ss does not apply to this model", p)
		case set[p]:
			return nil, optionError("give --%s or --%ss, not both", p, p)
		case len(values) == 0 || !(slices.Min(values) > 0) || math.IsInf(slices.Max(values), 0) || p == search.Nu && slices.Max(values) > 1:
			return nil, optionError("--%ss needs values that are finite and above 0, and for nu at most 1", p)
		}
		axes, set[p] = append(axes, search.Given(p, values...)), true
	}
	if s.LIBSVMGrid {
		open = slices.DeleteFunc(search.LIBSVMGrid(), func(a search.Axis) bool { return !applies(a.Parameter) })
	} else if len(axes) > 0 {
		open = nil
	}
	axes = append(axes, slices.DeleteFunc(open, func(a search.Axis) bool { return set[a.Parameter] })...)
	if len(axes) == 0 {
		return nil, optionError("no parameter is left to search: use cv to score this model, and train to fit it")
	}
	if _, given := s.Values[search.Gamma]; given {
		return axes, v.data.checkGammaUnits(v.options)
	}
	return axes, nil
}

// fingerprint identifies everything that a search's scores depend on.
func (v *validator) fingerprint(axes []search.Axis) string {
	hash, o := sha256.New(), reflect.ValueOf(v.options).Elem()
	fmt.Fprintln(hash, v.data.task, v.solver.name, v.options.Scale, v.options.Seed, v.metric, len(v.folds), axes)
	for _, field := range reflect.VisibleFields(o.Type()) {
		if field.Tag.Get("flag") != "" {
			fmt.Fprintln(hash, reflect.Indirect(o.FieldByIndex(field.Index)))
		}
	}
	var scratch []float64
	var bytes []byte
	for row := range v.data.x.Rows() {
		columns, values := v.data.x.Row(row, &scratch)
		bytes = bytes[:0]
		for _, numbers := range []any{columns, values, []float64{v.data.targets[row], v.data.rowWeight(int32(row))}} {
			bytes, _ = binary.Append(bytes, binary.LittleEndian, numbers) // It takes any slice of numbers.
		}
		hash.Write(bytes)
	}
	return fmt.Sprintf("s%x", hash.Sum(nil)[:6]) // The letter keeps a spreadsheet from reading a number.
}
