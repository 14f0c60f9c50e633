package svm

import (
	"context"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// plan is a family.Plan.
type plan struct {
	job     *job.Job
	solver  solver
	allRows *prepare.Data
	base    parameters // given, or chosen from all rows
}

func (s solver) Plan(ctx context.Context, j *job.Job, data *prepare.Data) (family.Plan, error) {
	base, err := s.chooseParameters(ctx, j, data)
	return &plan{job: j, solver: s, allRows: data, base: base}, err
}

// problemCount returns the number of quadratic programs in one fit.
func problemCount(data *prepare.Data) int {
	if data.Task == dataset.Classify {
		return model.PairCount(data.Classes.Len())
	}
	return 1
}

func (p *plan) Traits() family.Traits {
	e := family.Traits{Problems: problemCount(p.allRows)}
	e.CalibratesOnFolds = p.allRows.Task != dataset.OneClass
	if p.solver.linearOnHost && p.base.kernel.Kind == kernels.Linear {
		e.HostOnly = "a linear kernel needs no kernel values, which are a GPU's work"
	}
	return e
}

func (p *plan) Axes() (axes []search.Axis) {
	base := p.base
	if base.formulation.UsesCost() {
		axes = append(axes, search.Around(search.Cost, base.cost, 4, -1, 2, 5))
	}
	switch kernel := base.kernel; {
	case kernel.Kind == kernels.Polynomial && kernel.Coef0 == 0 && p.job.Cost == 0: // γ only multiplies the kernel, as C does.
		axes = append(axes, search.Given(search.Gamma, kernel.Gamma))
	case kernel.Kind == kernels.Polynomial: // A step in γ is one of up to step^degree in C, and large C is slow.
		step := math.Pow(4, 1/float64(max(1, kernel.Degree)))
		axes = append(axes, search.Around(search.Gamma, kernel.Gamma, step, -2, 2, 2))
	case kernel.Kind == kernels.Laplacian, kernel.Kind == kernels.Exponential:
		// γ multiplies a distance and not its square, so three values span the widths that five do for RBF.
		axes = append(axes, search.Around(search.Gamma, kernel.Gamma, 4, -1, 1, 4))
	case kernel.Kind.UsesGamma():
		axes = append(axes, search.Around(search.Gamma, kernel.Gamma, 4, -2, 2, 5))
	}
	if base.formulation == model.EpsilonSVR && base.epsilon > 0 {
		axes = append(axes, search.Around(search.Epsilon, base.epsilon, 4, 0, 0, 2))
	}
	if base.formulation.UsesNu() {
		axis := search.Around(search.Nu, base.nu, 2, -2, 1, 5)
		axis.Highest = base.largestNu(p.allRows)
		axis.Values = slices.DeleteFunc(axis.Values, func(nu float64) bool { return nu > max(base.nu, axis.Highest) })
		axes = append(axes, axis)
	}
	return axes
}
