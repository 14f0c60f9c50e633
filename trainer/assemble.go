package trainer

import (
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/matrix"
	"gputrain/model"
)

// assemble gathers a fit's support vectors and coefficients into a model. Under a precomputed kernel,
// kernelColumns gives the column of the model's queries that goes with each row; otherwise it is nil.
func (m *machine) assemble(into *model.Model, f *fitted, kernelColumns []int32) (err error) {
	into.Formulation, into.Kernel, into.Bias = f.formulation, f.kernel, make([]float64, len(f.expansions))
	copies, stored := make([]int32, m.space.Rows.Rows()), 0
	for output := range f.expansions {
		e := &f.expansions[output]
		into.Bias[output], stored = e.bias, stored+len(e.rows)
		for i, row := range e.rows {
			copies[row] = max(copies[row], e.copies[i])
		}
	}

	// Vectors are numbered by class and then by row, which is also the order within each expansion.
	var vectors []int32
	number := make([]int32, len(copies))
	for _, group := range f.groups {
		before := len(vectors)
		for _, row := range group.rows {
			if copies[row] > 0 {
				number[row], vectors, into.Copies = int32(len(vectors)), append(vectors, row), append(into.Copies, copies[row])
			}
		}
		if m.data.task == dataset.Classify {
			into.ClassSizes = append(into.ClassSizes, len(vectors)-before)
		}
	}
	if !slices.ContainsFunc(into.Copies, func(copies int32) bool { return copies > 1 }) {
		into.Copies = nil
	}

	weights := matrix.CSR{Start: []int{0}, Index: make([]int32, 0, stored), Values: make([]float64, 0, stored)}
	for output := range f.expansions {
		for _, row := range f.expansions[output].rows {
			weights.Index = append(weights.Index, number[row])
		}
		weights.Values = append(weights.Values, f.expansions[output].coefficients...)
		weights.Start = append(weights.Start, len(weights.Index))
	}
	if into.Weights, err = matrix.NewSparse(len(vectors), weights); err != nil {
		return fmt.Errorf("the solver left a coefficient out of range: %w", err)
	}
	if kernelColumns == nil {
		into.Vectors = m.space.Rows.Take(vectors)
		return nil
	}
	for i, row := range vectors {
		vectors[i] = kernelColumns[row]
	}
	into.Vectors, err = model.UnitRows(int(slices.Max(kernelColumns))+1, vectors)
	return err
}
