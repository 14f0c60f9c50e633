package choose

import (
	"context"
	"math"
	"slices"

	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/search"
)

// Exhaustive reports whether the search scores every point of a grid for one model, and is no race.
func (c *Chooser) Exhaustive() bool {
	_, degrees := c.Values[search.Degree]
	return c.LIBSVMGrid || len(c.Values) > 1 || len(c.Values) == 1 && !degrees
}

// has reports whether the options' own model has a parameter.
func (c *Chooser) has(p search.Parameter) bool { return hasAxis(c.Plan.Axes(), p) }

func hasAxis(axes []search.Axis, p search.Parameter) bool {
	return slices.ContainsFunc(axes, func(a search.Axis) bool { return a.Parameter == p })
}

// CheckValues refuses values to try that are out of range, or are for a parameter that an option fixes.
func CheckValues(values map[search.Parameter][]float64, given map[option.Field]bool) error {
	for p := range search.Parameters {
		list, listed := values[p]
		switch field := p.ValuesField(); {
		case !listed:
		case given[p.Field()] && p != search.Nu: // Setting ν selects the formulation, so it does not fix the value.
			return option.Invalid(field, "give %s or %s, not both", p.Field(), field)
		case len(list) == 0 || !(slices.Min(list) > 0) || math.IsInf(slices.Max(list), 0) || p == search.Nu && slices.Max(list) > 1:
			return option.Invalid(field, "%s needs values that are finite and above 0, and for nu at most 1", field)
		case p == search.Degree && slices.ContainsFunc(list, func(d float64) bool { return d != float64(int32(d)) }):
			return option.Invalid(field, "%s needs whole numbers", field)
		}
	}
	return nil
}

// axesOf returns what the search tries for a model.
func (c *Chooser) axesOf(plan family.Plan) (axes []search.Axis) {
	for p := range search.Parameters {
		if values, listed := c.Values[p]; listed {
			axes = append(axes, search.Given(p, values...))
		}
	}
	open := plan.Axes()
	if c.LIBSVMGrid {
		open = slices.DeleteFunc(search.LIBSVMGrid(), func(a search.Axis) bool { return !hasAxis(plan.Axes(), a.Parameter) })
	} else if c.Exhaustive() {
		open = nil
	}
	given := c.Job.Given()
	for _, axis := range open {
		fixed := given[axis.Parameter.Field()] && axis.Parameter != search.Nu
		if !fixed && !hasAxis(axes, axis.Parameter) {
			axes = append(axes, axis)
		}
	}
	return axes
}

func (c *Chooser) axesOfModel(ctx context.Context, m search.Model) ([]search.Axis, error) {
	f, err := c.fittingOf(ctx, m, 0)
	if err != nil {
		return nil, err
	}
	return c.axesOf(f.Plan), nil
}

// Check refuses a search that has nothing to try, or has values that the model would ignore.
func (c *Chooser) Check() error {
	for p := range search.Parameters {
		if _, listed := c.Values[p]; listed && p != search.Degree && !c.has(p) {
			return option.Invalid(p.ValuesField(), "%s does not apply to this model", p.ValuesField())
		}
	}
	if len(c.axesOf(c.Plan)) == 0 && (c.Exhaustive() || len(c.models()) == 1) {
		return option.Invalid(option.Values, "no parameter is left to search: use cv to score this model, and train to fit it")
	}
	if _, listed := c.Values[search.Gamma]; listed {
		return c.Data.CheckGammaUnits(c.Job)
	}
	return nil
}
