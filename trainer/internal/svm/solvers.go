// Package svm is the family of support vector machines. It states each formulation as a quadratic program,
// hands that to a solver, and assembles the solutions into a model.
package svm

import (
	"slices"

	"gputrain/dataset"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/kerneldefault"
	"gputrain/trainer/internal/solver/bsvm"
	"gputrain/trainer/internal/solver/linear"
	"gputrain/trainer/internal/solver/lsvm"
	"gputrain/trainer/internal/solver/platt"
	"gputrain/trainer/internal/solver/smo"
	"gputrain/trainer/internal/solver/svmlight"
)

// solver is a method for the quadratic program, and what it can do.
type solver struct {
	name   string
	method func(*job.Job) qp.Solver
	only   []model.Formulation // nil if it solves all

	hasWorkingSet bool // it takes the option WorkingSet
	limitsSteps   bool // it takes the option MaxSteps
	linearOnHost  bool // under a linear kernel, it works on the CPU whatever the device
	keepsWeights  bool // and never asks for a kernel value
	follows       bool // under any other kernel, it starts each problem of a chain from the last
	resumes       bool // it starts from any feasible point
	penalisesBias bool // its solution depends on where a regression's targets are measured from
}

// Solvers lists the family's solvers, the default first.
func Solvers() []family.Solver {
	return []family.Solver{
		solver{name: "smo", method: defaultMethod, limitsSteps: true, linearOnHost: true, keepsWeights: true, follows: true, resumes: true},
		solver{name: "platt", method: func(*job.Job) qp.Solver { return platt.Solve }, resumes: true},
		solver{
			name: "svmlight", method: func(j *job.Job) qp.Solver { return svmlight.Solver(j.WorkingSet) },
			hasWorkingSet: true, resumes: true,
		},
		solver{
			name: "bsvm", method: func(j *job.Job) qp.Solver { return bsvm.Solver(j.WorkingSet) },
			only: []model.Formulation{model.CSVC, model.EpsilonSVR}, hasWorkingSet: true, resumes: true, penalisesBias: true,
		},
		solver{
			name: "lsvm", method: func(j *job.Job) qp.Solver { return lsvm.Solver(j.Pool) },
			only: []model.Formulation{model.CSVC}, linearOnHost: true,
		},
	}
}

// defaultMethod keeps the weight vector w wherever the kernel is linear.
func defaultMethod(j *job.Job) qp.Solver {
	if j.Kernel == kernels.Linear {
		return linear.Solver(j.Pool)
	}
	return smo.Solve
}

// pairSteps is the default method for kernels other than the linear one, applied to that too.
func pairSteps(*job.Job) qp.Solver { return smo.Solve }

func (s solver) Name() string { return s.name }
func (solver) Streams() bool  { return false }

func (s solver) Check(j *job.Job, task dataset.Task) error {
	formulation, kernel := formulationOf(j, task), kerneldefault.Given(j)
	if s.only != nil && !slices.Contains(s.only, formulation) {
		return option.Invalid(option.Solver, "%s does not solve %s: use %s", option.Solver.Is(s.name), formulation, option.Solver.Is("smo"))
	}
	if err := kernel.Validate(); err != nil {
		return err
	}
	unscaled := j.Scale == "" || j.Scale == dataset.ScaleAuto || j.Scale == dataset.ScaleNone
	if kernel.Kind == kernels.Precomputed && !unscaled {
		return option.Invalid(option.Scale, "%s does not apply to a precomputed kernel", option.Scale)
	}
	for _, field := range []option.Field{option.Folds, option.Validation} {
		if j.Given()[field] && !j.Probability {
			return option.Invalid(field, "%s does not apply without %s", field, option.Probability)
		}
	}
	return j.RefuseIgnored(option.Textf("%s with the %s kernel", formulation, kernel.Kind), map[option.Field]bool{
		option.Kernel: true, option.OwnKernel: true, option.Nu: true, option.Probability: true,
		option.Gamma:        kernel.Kind.UsesGamma(),
		option.Coef0:        kernel.Kind.UsesCoef0(),
		option.Degree:       kernel.Kind == kernels.Polynomial,
		option.Cost:         formulation.UsesCost(),
		option.Epsilon:      formulation == model.EpsilonSVR,
		option.ClassWeights: task == dataset.Classify,
		option.Folds:        task != dataset.OneClass,
		option.Validation:   task != dataset.OneClass,
		option.Classes:      task == dataset.Classify,
		option.MaxSteps:     s.limitsSteps,
		option.WorkingSet:   s.hasWorkingSet,
	})
}
