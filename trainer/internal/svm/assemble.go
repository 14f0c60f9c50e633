package svm

import (
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/branchless"
	"gputrain/internal/hugepage"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer/internal/family"
)

// support is the support vectors of some fits to the same rows. They are numbered by class and then by
// row, which is also the order within each expansion.
type support struct {
	rows       []int32 // by vector: its row of the space
	copies     []int32 // by vector: the training rows that it stands for
	classSizes []int
	number     []int32 // by row of the space: its vector, if it is one
}

func (r *fitter) supportOf(solved ...*fitted) support {
	copies := make([]int32, r.space.Rows.Rows())
	for _, f := range solved {
		for output := range f.expansions {
			e := &f.expansions[output]
			for i, row := range e.rows {
				copies[row] = max(copies[row], e.copies[i])
			}
		}
	}
	count := 0
	for _, rowCopies := range copies {
		count += branchless.Count(rowCopies > 0)
	}
	// The lists have room for one row that is not kept.
	s := support{rows: make([]int32, count+1), copies: make([]int32, count+1), number: make([]int32, len(copies))}
	vector := 0
	for _, group := range solved[0].groups {
		before := vector
		for _, row := range group.rows {
			s.number[row], s.rows[vector], s.copies[vector] = int32(vector), row, copies[row]
			vector += branchless.Count(copies[row] > 0)
		}
		if r.data.Task == dataset.Classify {
			s.classSizes = append(s.classSizes, vector-before)
		}
	}
	s.rows, s.copies = s.rows[:vector], s.copies[:vector]
	return s
}

// assemble makes a model of each solved fit. The models share one matrix of support vectors.
func (r *fitter) assemble(fits []family.Fit, solved []*fitted) error {
	if len(solved) == 0 {
		return nil
	}
	s := r.supportOf(solved...)
	vectors, err := r.vectorsOf(s.rows)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.copies, func(copies int32) bool { return copies > 1 }) {
		s.copies = nil
	}
	for i, f := range solved {
		if failure := f.failure(); failure != nil {
			fits[i].Trouble = failure
			continue
		}
		m := r.data.NewModel()
		m.Formulation, m.Kernel, m.Training.Settings = f.formulation, f.kernel, f.settings()
		m.Training.Checkpoint = f.checkpoint
		if weights := r.data.NamedClassWeights(r.job); len(weights) > 0 {
			m.Training.Settings["class_weight"] = weights
		}
		m.Vectors, m.Copies, m.ClassSizes = vectors, s.copies, s.classSizes
		if err := setWeights(m, f, s.number); err != nil {
			return fmt.Errorf("the solver left a coefficient out of range: %w", err)
		}
		fits[i] = family.Fit{Model: m, Trouble: f.unfinished()}
	}
	return nil
}

// vectorsOf returns some rows of the space as a model holds them.
func (r *fitter) vectorsOf(places []int32) (*matrix.Matrix, error) {
	numbers := r.source
	if r.data.KernelColumns != nil {
		numbers = r.data.KernelColumns
	}
	taken := make([]int32, len(places))
	for i, place := range places {
		taken[i] = numbers[place]
	}
	if r.data.KernelColumns != nil {
		return model.UnitRows(int(slices.Max(numbers))+1, taken)
	}
	return matrix.TakeInParallel(r.job.Pool, r.data.X, taken), nil
}

// setWeights sets a model's weights, biases and objective. number gives the vector of each row of the space.
func setWeights(m *model.Model, f *fitted, number []int32) (err error) {
	start := make([]int, len(f.expansions)+1)
	for output := range f.expansions {
		start[output+1] = start[output] + len(f.expansions[output].rows)
	}
	stored := start[len(f.expansions)]
	weights := matrix.CSR{Start: start, Index: hugepage.Make[int32](stored)[:0], Values: hugepage.Make[float64](stored)[:0]}
	m.Bias = make([]float64, len(f.expansions))
	for output := range f.expansions {
		e := &f.expansions[output]
		for _, row := range e.rows {
			weights.Index = append(weights.Index, number[row])
		}
		weights.Values = append(weights.Values, e.coefficients...)
		m.Bias[output] = e.bias
		m.Training.Objective += e.Objective
	}
	m.Weights, err = matrix.NewSparse(m.Vectors.Rows(), weights)
	return err
}

// report returns the figures of a fit to all rows.
func (r *fitter) report(f *fitted) family.Report {
	report := family.Report{SupportRows: r.supportRows(f)}
	if r.gram != nil {
		report.Entries = r.gram.Entries()
		report.Flops = 2 * float64(report.Entries) * r.space.EntryCost()
	}
	report.Problems = make([]family.Problem, len(f.expansions))
	for output := range f.expansions {
		e := &f.expansions[output]
		report.Problems[output], report.Gap = e.Problem, max(report.Gap, e.Gap)
		report.FloorEntries += int64(e.distinct) * int64(len(e.rows))
	}
	return report
}

// supportRows returns the user's rows that became support vectors. Of identical rows, it takes the first.
func (r *fitter) supportRows(f *fitted) []int32 {
	s := r.supportOf(f)
	next := make([]int, len(s.rows)+1) // by vector: where its next row goes
	for vector, copies := range s.copies {
		next[vector+1] = next[vector] + int(copies)
	}
	rows := make([]int32, next[len(s.rows)])
	for row, place := range r.place {
		vector := s.number[place]
		if int(vector) == len(s.rows) || s.rows[vector] != place || s.copies[vector] == 0 {
			continue
		}
		rows[next[vector]] = int32(row)
		if r.data.Kept != nil {
			rows[next[vector]] = r.data.Kept[row]
		}
		next[vector]++
		s.copies[vector]--
	}
	return rows
}
