package trainer

import (
	"slices"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/solver/bsvm"
	"gputrain/trainer/internal/solver/linear"
	"gputrain/trainer/internal/solver/lsvm"
	"gputrain/trainer/internal/solver/platt"
	"gputrain/trainer/internal/solver/smo"
	"gputrain/trainer/internal/solver/svmlight"
)

// defaultSolver takes the path that keeps w wherever the kernel is linear.
func defaultSolver() solver {
	s := svmSolver("smo", func(o *Options, pool *parallel.Pool) qp.Solver {
		if o.kernel().Kind == kernels.Linear {
			return linear.Solver(pool)
		}
		return smo.Solve
	})
	s.linearOnHost, s.follows = true, true
	return s
}

func plattSolver() solver {
	return svmSolver("platt", func(*Options, *parallel.Pool) qp.Solver { return platt.Solve })
}

func svmlightSolver() solver {
	return svmSolver("svmlight", func(o *Options, _ *parallel.Pool) qp.Solver { return svmlight.Solver(o.WorkingSet) }, "working-set")
}

func bsvmSolver() solver {
	s := svmSolver("bsvm", func(o *Options, _ *parallel.Pool) qp.Solver { return bsvm.Solver(o.WorkingSet) }, "working-set")
	s.penalisesBias = true
	return s.only(model.CSVC, model.EpsilonSVR)
}

func lsvmSolver() solver {
	s := svmSolver("lsvm", func(_ *Options, pool *parallel.Pool) qp.Solver { return lsvm.Solver(pool) })
	s.linearOnHost = true
	return s.only(model.CSVC)
}

// only returns an SVM solver that refuses all other formulations.
func (s solver) only(formulations ...model.Formulation) solver {
	check := s.check
	s.check = func(o *Options, task dataset.Task) error {
		if formulation := o.formulation(task); !slices.Contains(formulations, formulation) {
			return optionError("--solver %s does not solve %s: use --solver smo", s.name, formulation)
		}
		return check(o, task)
	}
	return s
}
