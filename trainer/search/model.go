package search

import (
	"fmt"

	"gputrain/dataset"
	"gputrain/kernels"
)

// Model is a kind of model, whose hyper-parameters a Point gives.
type Model struct {
	Solver string
	Kernel kernels.Kind // empty for sgd and gd, unless they are given one
	Scale  dataset.Scale
}

// String describes the model, as in "rbf kernel, learned scaling".
func (m Model) String() string {
	if m.Kernel == "" {
		return fmt.Sprintf("%s, %s scaling", m.Solver, m.Scale)
	}
	return fmt.Sprintf("%s kernel, %s scaling", m.Kernel, m.Scale)
}

// linear reports whether the model's cost grows only in proportion to the rows.
func (m Model) linear() bool { return m.Kernel == "" || m.Kernel == kernels.Linear }
