package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/model"
)

func inspectCommand() *cobra.Command {
	var c console
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Describe a model",
		Args:  operands("MODEL"),
		RunE: func(_ *cobra.Command, paths []string) error {
			m, err := model.Load(paths[0])
			if err != nil {
				return err
			}
			return c.print(description(m))
		},
	}
	c.addFlags(command)
	return command
}

func description(m *model.Model) *report {
	r, t := summary(m), &m.Training
	if t.Partial != "" {
		r.set("partial", t.Partial)
		r.linef("partial: %s", t.Partial)
	}
	r.linef("task: %s", m.Task)
	if m.Task == dataset.Classify {
		r.linef("classes: %s", strings.Join(m.Classes.Names, ", "))
	}
	if t.Rows > 0 {
		r.linef("trained on: %d rows, %d features", t.Rows, t.Features)
	}
	if schema := m.Transform.Schema(); schema != nil {
		r.set("columns", dataset.Names(schema.Features()))
		r.linef("columns: %s", strings.Join(dataset.Names(schema.Features()), ", "))
		r.lines = append(r.lines, schema.Describe()...)
	}
	r.set("transform", m.Transform)
	r.lines = append(r.lines, m.Transform.Describe()...)
	return r
}

// summary describes what a model is, and how well it was fitted.
func summary(m *model.Model) *report {
	r, t := &report{}, &m.Training
	settings := map[string]any{}
	maps.Copy(settings, t.Settings)
	kind := "linear model"
	if m.Polynomial != nil {
		kind = "polynomial model"
	}
	if m.Vectors != nil {
		kind = fmt.Sprintf("%s with the %s kernel", m.Formulation, m.Kernel.Kind)
		r.set("formulation", m.Formulation)
		r.set("kernel", m.Kernel.Kind)
		r.set("support_vectors", m.SupportVectors())
		r.set("distinct_support_vectors", m.Vectors.Rows())
		maps.Copy(settings, m.Kernel.Settings())
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		r.set(name, settings[name])
		if number, ok := settings[name].(float64); ok {
			items = append(items, fmt.Sprintf("%s %.6g", name, number))
		} else {
			items = append(items, fmt.Sprint(name, " ", settings[name]))
		}
	}
	r.linef("%s", strings.Join(append([]string{kind}, items...), ", "))
	r.set("task", m.Task)
	r.set("converged", t.Partial == "")
	if m.Task == dataset.Classify {
		r.set("classes", m.Classes.Names)
	}
	if m.Vectors != nil {
		r.linef("support vectors: %d", m.SupportVectors())
	}
	if t.Solver != "" { // LIBSVM's models say nothing of their training.
		r.set("solver", t.Solver)
		r.set("rows", t.Rows)
		r.set("features", t.Features)
		r.set("objective", t.Objective)
		r.linef("objective: %.8g, by %s", t.Objective, t.Solver)
	}
	if m.Polynomial != nil && m.Task == dataset.Regress {
		describePolynomial(r, m)
	}
	r.set("probability", m.Calibration != nil)
	if c := m.Calibration; c != nil && c.Method == model.Laplace {
		r.set("laplace_scale", c.Scale)
		r.linef("errors: Laplace distribution of scale %.6g", c.Scale)
	} else if c != nil {
		r.linef("probabilities: %s", c.Method)
	}
	return r
}
