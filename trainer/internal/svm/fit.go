package svm

import (
	"cmp"
	"context"

	"gputrain/backend"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/model"
)

// fitted is one SVM, solved or still to be.
type fitted struct {
	parameters
	groups     []*sample   // the rows that it is fitted on: by class, or all in one
	expansions []expansion // by score
}

// unfinished returns why the fit did not converge, or nil if it did.
func (f *fitted) unfinished() error {
	for i := range f.expansions {
		if err := f.expansions[i].unfinished; err != nil {
			return err
		}
	}
	return nil
}

// failure returns why the fit gave no model, or nil if it did.
func (f *fitted) failure() (err error) {
	for i := range f.expansions {
		err = cmp.Or(err, f.expansions[i].failure)
	}
	return err
}

// precision returns the highest that any of the fit's problems needed.
func (f *fitted) precision() (highest backend.Precision) {
	for i := range f.expansions {
		highest = max(highest, f.expansions[i].precision)
	}
	return highest
}

// task is one quadratic program of a fit.
type task struct {
	fit    *fitted
	output int
	pair   [2]int
	// outgrown says that its expansion serves the rest of its chain too, so that they need no solving.
	outgrown bool

	// While it, or the next in its chain, is being solved:
	sample   *sample
	problem  *qp.Problem
	solution *qp.Solution
}

// newFit returns a fit that has yet to be solved, and its problems.
func (r *fitter) newFit(p parameters, groups []*sample) (f *fitted, tasks []task) {
	f = &fitted{parameters: p, groups: groups, expansions: make([]expansion, problemCount(r.data))}
	if len(groups) == 1 {
		return f, []task{{fit: f}}
	}
	tasks = make([]task, 0, len(f.expansions))
	for output, pair := range model.Pairs(len(groups)) {
		if earlier, later := len(groups[pair[0]].rows), len(groups[pair[1]].rows); earlier == 0 || later == 0 {
			f.expansions[output].bias = float64(min(1, later) - min(1, earlier)) // A class that is absent from a fold loses.
		} else {
			tasks = append(tasks, task{fit: f, output: output, pair: pair})
		}
	}
	return f, tasks
}

// fitPath fits the same rows under settings that differ in a rising C alone. Each class pair goes
// through all of them in turn. A fit's failure is left for the caller to find.
func (r *fitter) fitPath(ctx context.Context, rows []int32, settings []parameters) ([]*fitted, error) {
	groups, fits := r.group(rows), make([]*fitted, len(settings))
	var tasks []task
	for i, p := range settings {
		var own []task
		fits[i], own = r.newFit(p, groups)
		if len(settings) == 1 {
			tasks = own
		} else if i == 0 {
			tasks = make([]task, len(own)*len(settings))
		}
		for k, t := range own {
			tasks[k*len(settings)+i] = t
		}
	}
	if !r.solver.follows || r.space.Kernel.Kind == kernels.Linear {
		return fits, r.solveTasks(ctx, tasks, 1)
	}
	return fits, r.solveTasks(ctx, tasks, len(settings))
}

func (r *fitter) solveTasks(ctx context.Context, tasks []task, chain int) error {
	if len(tasks) == 0 {
		return nil
	}
	advance := r.job.Progress.Track(len(tasks), 1/float64(problemCount(r.data)))
	job := &qp.Job{Space: r.space, Gram: r.gram, Pool: r.job.Pool, Count: len(tasks), Chain: chain, Progress: advance}
	for _, t := range tasks {
		rows := len(t.fit.groups[t.pair[0]].rows)
		if len(t.fit.groups) > 1 {
			rows += len(t.fit.groups[t.pair[1]].rows)
		}
		job.MaxRows = max(job.MaxRows, rows)
	}
	job.Skip = func(index int) bool { // Merely stating thousands of problems would hold up a stop.
		stopped := ctx.Err()
		if t := &tasks[index]; stopped != nil {
			t.fit.expansions[t.output].unfinished = stopped
		} else if index%chain > 0 && tasks[index-1].outgrown {
			t.outgrown, t.fit.expansions[t.output] = true, tasks[index-1].fit.expansions[t.output]
			if advance != nil {
				advance(index, 1)
			}
		}
		return stopped != nil || tasks[index].outgrown
	}
	job.Problem = func(index int) *qp.Problem {
		t := &tasks[index]
		if index%chain > 0 {
			last := tasks[index-1]
			tasks[index-1], t.sample = task{}, last.sample
			if ratio := t.fit.cost / last.fit.cost; ratio <= qp.MaxRatio {
				last.problem.Follow(last.solution, ratio)
				return last.problem
			}
		} else if len(t.fit.groups) > 1 {
			t.sample = pairUp(t.fit.groups[t.pair[0]], t.fit.groups[t.pair[1]])
		} else {
			t.sample = t.fit.groups[0]
		}
		return formulate(t.fit.parameters, t.sample)
	}
	job.Solved = func(index int, problem *qp.Problem, solution *qp.Solution) {
		t := &tasks[index]
		e, err := interpret(t.fit.parameters, t.sample, problem, solution)
		e.failure, e.precision = err, solution.Precision
		t.fit.expansions[t.output], t.problem, t.solution = e, problem, solution
		if last := (index+1)%chain == 0; last || problem.Outgrown(solution) {
			*t = task{fit: t.fit, outgrown: !last}
		}
		if advance != nil && e.unfinished == nil {
			advance(index, 1)
		}
	}
	return r.solver.method(r.job)(ctx, job)
}
