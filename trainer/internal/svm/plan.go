package svm

import (
	"context"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/kerneldefault"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// plan is a family.Plan.
type plan struct {
	job     *job.Job
	solver  solver
	allRows *prepare.Data
	base    parameters // given, or chosen from all rows
	// onWork, unless nil, is told of a pilot's work as it is done.
	onWork func(steps, values float64)
}

func (s solver) Plan(ctx context.Context, j *job.Job, data *prepare.Data) (family.Plan, error) {
	base, err := s.chooseParameters(ctx, j, data)
	if base.textbook {
		s.method, s.keepsWeights = pairSteps, false
	}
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
	axes = append(axes, kerneldefault.Axes(base.kernel, p.job.Cost == 0)...)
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
