package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer"
)

// Model describes a model in full.
func Model(m *model.Model) *Report {
	r, t := summary(m), &m.Training
	if t.Partial != "" {
		r.Set("partial", t.Partial)
		r.Linef("partial: %s", t.Partial)
	}
	r.Linef("task: %s", m.Task)
	if m.Task == dataset.Classify {
		r.Linef("classes: %s", strings.Join(m.Classes.Names, ", "))
	}
	if t.Rows > 0 {
		r.Linef("trained on: %d rows, %d features", t.Rows, t.Features)
	}
	if schema := m.Transform.Schema(); schema != nil {
		r.Set("columns", dataset.Names(schema.Features()))
		r.Linef("columns: %s", strings.Join(dataset.Names(schema.Features()), ", "))
		r.Lines = append(r.Lines, schema.Describe()...)
	}
	r.Set("transform", m.Transform)
	r.Lines = append(r.Lines, m.Transform.Describe()...)
	return r
}

// Training describes the model that a training made, and what that took.
func Training(result *trainer.Result) *Report {
	m := result.Model
	r := summary(m)
	r.Set("device", result.Device)
	r.Set("device_reason", result.DeviceReason)
	r.Set("train_seconds", result.Elapsed.Seconds())
	r.Set("startup_seconds", result.Startup.Seconds())
	if result.Problems != nil {
		r.Set("gap", result.Gap)
		r.Set("kernel_entries", result.Entries)
		r.Set("kernel_flops", result.Flops)
		r.Set("floor_entries", result.FloorEntries)
	}
	r.Linef("trained in %.3g s on %s", result.Elapsed.Seconds(), result.Device)
	return r
}

// summary describes what a model is, and how well it was fitted.
func summary(m *model.Model) *Report {
	r, t := &Report{}, &m.Training
	settings := map[string]any{}
	maps.Copy(settings, t.Settings)
	delete(settings, "growing") // These two are notes for resuming.
	delete(settings, "for_resume")
	kind := "linear model"
	if m.Polynomial != nil {
		kind = "polynomial model"
	}
	isSVM := m.Vectors != nil && !m.HasLandmarks()
	if isSVM {
		kind = fmt.Sprintf("%s with the %s kernel", m.Formulation, m.Kernel.Kind)
		r.Set("formulation", m.Formulation)
		r.Set("support_vectors", m.SupportVectors())
		r.Set("distinct_support_vectors", m.Vectors.Rows())
	}
	if m.HasLandmarks() {
		kind = fmt.Sprintf("landmark model with the %s kernel", m.Kernel.Kind)
		settings["landmarks"] = m.Vectors.Rows()
	}
	if m.Vectors != nil {
		r.Set("kernel", m.Kernel.Kind)
		maps.Copy(settings, m.Kernel.Settings())
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		r.Set(name, settings[name])
		items = append(items, name+" "+settingText(settings[name]))
	}
	r.Linef("%s", strings.Join(append([]string{kind}, items...), ", "))
	r.Set("task", m.Task)
	r.Set("converged", t.Partial == "")
	if m.Task == dataset.Classify {
		r.Set("classes", m.Classes.Names)
	}
	if isSVM {
		r.Linef("support vectors: %d", m.SupportVectors())
	}
	if weights := m.Transform.FeatureWeights(); weights != nil {
		r.Set("feature_weights", weights)
		r.Lines = append(r.Lines, m.Transform.DescribeWeights()...)
	}
	if t.Solver != "" { // LIBSVM's models say nothing of their training.
		r.Set("solver", t.Solver)
		r.Set("rows", t.Rows)
		r.Set("features", t.Features)
		r.Set("objective", t.Objective)
		r.Linef("objective: %.8g, by %s", t.Objective, t.Solver)
	}
	if m.Polynomial != nil && m.Task == dataset.Regress {
		describePolynomial(r, m)
	}
	r.Set("probability", m.Calibration != nil)
	if c := m.Calibration; c != nil && c.Method == model.Laplace {
		r.Set("laplace_scale", c.Scale)
		r.Linef("errors: Laplace distribution of scale %.6g", c.Scale)
	} else if c != nil {
		r.Linef("probabilities: %s", c.Method)
	}
	return r
}

// settingText writes the value of a setting. A map's type depends on whether the model was read from a file.
func settingText(value any) string {
	switch value := value.(type) {
	case float64:
		return fmt.Sprintf("%.6g", value)
	case map[string]float64:
		return pairsText(value)
	case map[string]any:
		return pairsText(value)
	}
	return fmt.Sprint(value)
}

func pairsText[V any](values map[string]V) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+settingText(values[key]))
	}
	return strings.Join(pairs, " ")
}

// describePolynomial adds the coefficients of a polynomial regression to a report.
func describePolynomial(r *Report, m *model.Model) {
	var coefficients []float64
	var terms []string
	var exponents [][]int
	for _, monomial := range m.Coefficients(0) {
		if math.IsNaN(monomial.Coefficient) || math.IsInf(monomial.Coefficient, 0) {
			r.Linef("the coefficients are too large to print")
			return
		}
		coefficients = append(coefficients, monomial.Coefficient)
		terms = append(terms, monomial.Name)
		exponents = append(exponents, monomial.Exponents)
	}
	variables, basis := m.Variables(0)
	r.Set("coefficients", coefficients)
	r.Set("terms", terms)
	r.Set("exponents", exponents)
	r.Set("variables", variables)
	r.Set("basis", basis)
	if basis == model.Chebyshev {
		r.Linef("Tk is the Chebyshev polynomial of degree k, since powers this high would cancel")
	}
	r.Linef("coefficients, highest power first:")
	for i, term := range terms {
		r.Linef("%25s  %s", strconv.FormatFloat(coefficients[i], 'g', -1, 64), term)
	}
}
