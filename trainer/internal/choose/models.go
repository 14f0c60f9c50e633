package choose

import (
	"cmp"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

const (
	// descentSolver fits the models that are no SVMs: logistic and ridge regression, and kernels on landmarks.
	descentSolver = "sgd"
	// linearTolerance is that of the linear ones. On classes that a plane separates, the solver's default takes thirty times the
	// epochs, and gives the same held-out score.
	linearTolerance = 5e-3
)

// ownModel returns the model that Train would fit.
func (c *Chooser) ownModel() search.Model {
	j := c.Job
	model := search.Model{Solver: j.Solver, Kernel: j.Kernel, Scale: cmp.Or(j.Scale, dataset.ScaleAuto)}
	if j.LoweredKernel != nil {
		model.Kernel = kernels.Own
	} else if j.Kernel == "" && c.has(search.Gamma) {
		model.Kernel = kernels.RBF
	}
	return model
}

// models lists the models that the options leave open, the simplest first.
func (c *Chooser) models() (models []search.Model) {
	j, own := c.Job, c.ownModel()
	// A given γ means another thing under another kernel or scaling.
	if own.Kernel == "" || j.Gamma != 0 || j.LIBSVMRules {
		return []search.Model{own}
	}
	kinds := []kernels.Kind{own.Kernel}
	if j.Kernel == "" && j.LoweredKernel == nil {
		kinds = []kernels.Kind{kernels.Linear, kernels.RBF, kernels.Exponential, kernels.Laplacian}
		if suitsTanimoto(c.Data.X) {
			kinds = append(kinds, kernels.Tanimoto)
		}
		if c.Data.Task == dataset.OneClass { // The others only tell rows from the origin.
			kinds = slices.DeleteFunc(kinds, func(kind kernels.Kind) bool { return !kind.Radial() })
		}
		linear := search.Model{Solver: descentSolver, Scale: own.Scale}
		if !c.SolverGiven && (j.Probability || c.Data.Task == dataset.Regress) && c.admits(linear) {
			models = append(models, linear)
			if j.Probability { // The logistic loss takes the place of the hinge.
				kinds = kinds[1:]
			}
		}
	}
	for _, kind := range kinds {
		models = append(models, search.Model{Solver: own.Solver, Kernel: kind, Scale: own.Scale})
	}
	for _, kind := range kinds {
		if j.Scale == "" && kind.Radial() && suitsLearning(c.Data) {
			models = append(models, search.Model{Solver: own.Solver, Kernel: kind, Scale: dataset.ScaleLearned})
		}
	}
	return slices.DeleteFunc(models, func(m search.Model) bool { return m != own && !c.admits(m) })
}

// admits reports whether a model uses every option that is given.
func (c *Chooser) admits(m search.Model) bool {
	_, err := c.SolverOf(c.jobOf(m, 0))
	return err == nil
}

// jobOf returns the job that fits a model. A degree of 0 is the options' own.
func (c *Chooser) jobOf(m search.Model, degree int) *job.Job {
	j := *c.Job
	j.Races = !c.Exhaustive()
	j.Task, j.Solver, j.Scale = c.Data.Task, m.Solver, m.Scale
	if m.Solver != c.Job.Solver {
		j.Tolerance = linearTolerance
	}
	if m.Kernel != kernels.Own {
		j.Kernel = m.Kernel
	}
	if degree != 0 {
		j.Degree = &degree
	}
	return &j
}

// suitsTanimoto reports whether the rows are like sets: mostly zeros, and nowhere negative.
func suitsTanimoto(x *matrix.Matrix) bool {
	var scratch []float64
	nonZeros := 0
	for row := range x.Rows() {
		_, values := x.Row(row, &scratch)
		for _, value := range values {
			if value < 0 {
				return false
			}
			if value > 0 {
				nonZeros++
			}
		}
	}
	return 2*nonZeros < x.Rows()*x.Columns()
}

// suitsLearning reports whether there are features to weigh against each other, and enough rows to do it by.
func suitsLearning(data *prepare.Data) bool {
	return data.Task != dataset.OneClass && data.Training.Features > 1 && !wide(data)
}

// wide reports whether the features outnumber the rows.
func wide(data *prepare.Data) bool { return data.X.Columns() > data.X.Rows() }
