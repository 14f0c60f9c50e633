package trainer

import (
	"context"
	"errors"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
)

// svmSolver returns the solver that trains SVMs by a method for their quadratic programs. The flags are
// those that the method has besides an SVM's own.
func svmSolver(name string, program func(*Options, *parallel.Pool) qp.Solver, flags ...string) solver {
	check := func(o *Options, task dataset.Task) error { return checkSVM(o, task, flags...) }
	return solver{name: name, check: check, train: trainSVM, program: program}
}

func trainSVM(ctx context.Context, r *run) (err error) {
	p, err := chooseParameters(ctx, r.data, r.options)
	if err != nil {
		return err
	}
	fits := 1
	if r.options.Probability && r.data.task != dataset.OneClass {
		fits += r.options.folds()
	}
	m, err := r.openMachine(ctx, p.kernel, fits)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	ctx, cancel := r.withTimeLimit(ctx)
	defer cancel()

	m.reclaim() // the rows as they were read, for the cache
	fitted, err := m.fit(ctx, request{parameters: p})
	if err != nil {
		return err
	}
	m.reclaim() // the cache, for the support vectors
	trained := r.result.Model
	if err := m.assemble(trained, fitted[0], r.data.kernelColumns); err != nil {
		return err
	}
	r.result.Entries, trained.Training.Settings = m.gram.Entries(), p.settings()
	r.result.Flops = 2 * float64(r.result.Entries) * m.space.EntryCost()
	for _, e := range fitted[0].expansions {
		r.result.Problems, r.result.Gap = append(r.result.Problems, e.Problem), max(r.result.Gap, e.Gap)
		r.result.FloorEntries += int64(e.distinct) * int64(len(e.rows))
		trained.Training.Objective += e.Objective
	}
	r.stop(ctx, fitted[0].unfinished())

	if r.options.Probability && r.stopped == nil {
		trained.Calibration, err = m.calibrate(ctx, fitted[0], r.options)
		if stop, ok := errors.AsType[unfinishedError](err); ok {
			r.stop(ctx, stop.error)
			return nil
		}
	}
	return err
}
