package svm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/kerneldefault"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// Under LIBSVM's rules, a few rows are solved as there, by pair steps in float64 whatever the kernel. They take
// about a millisecond by any method, so the steps go on past the tolerance. A worked example then has its
// exact answer, and a kernel gives the same coefficients as its precomputed matrix.
const (
	textbookRows = 200
	textbookGain = 1e-6 // the share of the tolerance that is aimed at
)

// parameters settles one SVM. A formulation ignores those that it lacks.
type parameters struct {
	formulation                  model.Formulation
	kernel                       kernels.Kernel
	cost, nu, epsilon, tolerance float64
	libsvmRules                  bool  // as trainer.Options has it
	textbook                     bool  // see textbookRows
	maxSteps                     int64 // 0 for no limit

	// For a regression:
	frame frame
	noise float64 // the error that rounding may leave in a prediction
}

func formulationOf(j *job.Job, task dataset.Task) model.Formulation {
	switch {
	case task == dataset.OneClass:
		return model.OneClass
	case task == dataset.Classify && j.Nu == 0:
		return model.CSVC
	case task == dataset.Classify:
		return model.NuSVC
	case j.Nu == 0:
		return model.EpsilonSVR
	}
	return model.NuSVR
}

// chooseParameters fills in the defaults from the data.
func (s solver) chooseParameters(ctx context.Context, j *job.Job, data *prepare.Data) (parameters, error) {
	kernel, err := kerneldefault.Choose(ctx, j, data.Transform, data.X)
	if err != nil {
		return parameters{}, err
	}
	unit := 1.0
	if data.Task == dataset.Regress {
		unit = data.Deviation
	}
	p := parameters{
		formulation: formulationOf(j, data.Task), kernel: kernel, libsvmRules: j.LIBSVMRules,
		cost: cmp.Or(j.Cost, unit), nu: cmp.Or(j.Nu, 0.5), epsilon: job.ValueOr(j.Epsilon, unit/10),
		tolerance: cmp.Or(j.Tolerance, 1e-3*min(1, unit)), maxSteps: int64(j.MaxSteps),
		textbook: j.LIBSVMRules && s.name == "smo" && data.X.Rows() <= textbookRows,
	}
	if data.Task == dataset.Regress {
		p.suitTargets(data, j, !s.penalisesBias)
		if j.Races && j.Tolerance == 0 { // As on standardised targets. A target in the thousands is solved several times sooner.
			p.tolerance = 1e-3 * unit
		}
	}
	return p, p.checkAgainst(data)
}

// checkAgainst refuses parameters that leave the data no solution.
func (p parameters) checkAgainst(data *prepare.Data) error {
	total := 0.0
	for _, weight := range data.Weights {
		total += p.cost * weight
		if p.cost*weight == 0 || math.IsInf(total, 0) {
			return option.Invalid(option.Cost, "%s times the weights is out of the range of numbers", option.Cost)
		}
	}
	if limit := p.largestNu(data); p.nu > limit*(1+1e-12) {
		totals := classTotals(data)
		small, large := extremeTotals(totals)
		digits := math.Pow(10, 5-math.Floor(math.Log10(limit))) // The figure that is shown must itself be feasible.
		return option.Errorf("nu %v is infeasible for classes %s and %s, which differ too much in size: the largest feasible %s is %.6g",
			p.nu, data.Classes.Names[slices.Index(totals, small)], data.Classes.Names[slices.Index(totals, large)],
			option.Nu, math.Floor(limit*digits)/digits)
	}
	return nil
}

// largestNu returns the largest ν that the data leaves feasible.
func (p parameters) largestNu(data *prepare.Data) float64 {
	if p.formulation != model.NuSVC {
		return 1
	}
	small, large := extremeTotals(classTotals(data))
	return 2 * small / (small + large)
}

// extremeTotals returns the least and the greatest weight of a class that has rows.
func extremeTotals(totals []float64) (small, large float64) {
	present := slices.DeleteFunc(slices.Clone(totals), func(total float64) bool { return total == 0 })
	return slices.Min(present), slices.Max(present)
}

// classTotals returns the weight of each class.
func classTotals(data *prepare.Data) []float64 {
	totals := make([]float64, data.Classes.Len())
	for row := range int32(data.X.Rows()) {
		totals[data.Class(row)] += data.Weight(row)
	}
	return totals
}

// at returns the parameters with a point's values in place.
func (p parameters) at(point search.Point) parameters {
	p.cost = cmp.Or(point[search.Cost], p.cost)
	p.kernel.Gamma = cmp.Or(point[search.Gamma], p.kernel.Gamma)
	p.epsilon = cmp.Or(point[search.Epsilon], p.epsilon)
	p.nu = cmp.Or(point[search.Nu], p.nu)
	return p
}

// settings returns the parameters that are in use, other than the kernel's, as a model records them.
func (p parameters) settings() map[string]any {
	settings := map[string]any{"tol": p.tolerance}
	if p.formulation.UsesCost() {
		settings["cost"] = p.cost
	}
	if p.formulation.UsesNu() {
		settings["nu"] = p.nu
	}
	if p.formulation == model.EpsilonSVR {
		settings["epsilon"] = p.epsilon
	}
	return settings
}
