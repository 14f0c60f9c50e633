package trainer

import (
	"cmp"
	"context"
	"strings"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
)

// solver is one value of Options.Solver.
type solver struct {
	name string
	// check returns an OptionError if the solver lacks the task, or would ignore an option.
	check func(o *Options, task dataset.Task) error
	// train fills in the run's result, whose model has its task, classes and transform already. If it
	// ends early it leaves the model so far, and calls r.stop.
	train func(ctx context.Context, r *run) error
	// program returns the method for an SVM's quadratic programs. It is nil for other solvers.
	program func(o *Options, pool *parallel.Pool) qp.Solver
	// linearOnHost says that under a linear kernel, the method works on the CPU whatever the device.
	linearOnHost bool
	// follows says that under any other kernel, it takes the problems of a chain in order.
	follows bool
	// penalisesBias says that its solution depends on where a regression's targets are measured from.
	penalisesBias bool
}

// solvers lists the solvers, the default first.
func solvers() []solver {
	return []solver{
		defaultSolver(),
		plattSolver(),
		svmlightSolver(),
		bsvmSolver(),
		lsvmSolver(),
		descentSolver("sgd"),
		descentSolver("gd"),
	}
}

// Solvers returns the names of the solvers, the default first.
func Solvers() []string {
	var names []string
	for _, s := range solvers() {
		names = append(names, s.name)
	}
	return names
}

func findSolver(name string) (solver, error) {
	for _, s := range solvers() {
		if s.name == cmp.Or(name, s.name) {
			return s, nil
		}
	}
	return solver{}, optionError("unknown solver %q: choose from %s", name, strings.Join(Solvers(), ", "))
}
