package svm

import (
	"cmp"
	"context"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/model"
)

// fitted is one SVM, solved or still to be.
type fitted struct {
	parameters
	groups     []*sample   // the rows that it is fitted on: by class, or all in one
	expansions []expansion // by score

	// Of the one fit to all rows that a training makes:
	final      bool
	resumed    *resumed // or nil
	checkpoint []byte   // if it is unfinished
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
	onSample qp.Solution // of the last sample that was solved, in a final fit
}

// newSample returns the rows of the task's problem.
func (t *task) newSample() *sample {
	if groups := t.fit.groups; len(groups) > 1 {
		return pairUp(groups[t.pair[0]], groups[t.pair[1]])
	}
	return t.fit.groups[0]
}

// newFit returns a fit that has yet to be solved.
func (r *fitter) newFit(p parameters, groups []*sample) *fitted {
	f := &fitted{parameters: p, groups: groups, expansions: make([]expansion, problemCount(r.data))}
	for output, pair := range model.Pairs(len(groups)) {
		earlier, later := len(groups[pair[0]].rows), len(groups[pair[1]].rows)
		f.expansions[output].bias = float64(min(1, later) - min(1, earlier)) // A class that is absent from a fold loses.
	}
	return f
}

// tasks returns the fit's problems.
func (f *fitted) tasks() []task {
	if len(f.groups) == 1 {
		return []task{{fit: f}}
	}
	tasks := make([]task, 0, len(f.expansions))
	for output, pair := range model.Pairs(len(f.groups)) {
		if len(f.groups[pair[0]].rows) > 0 && len(f.groups[pair[1]].rows) > 0 {
			tasks = append(tasks, task{fit: f, output: output, pair: pair})
		}
	}
	return tasks
}

// fitOne fits some rows, or all if that is nil, under one setting. A final fit goes on from the model that
// the job resumes. If it is stopped, it is left with the best functions so far and a checkpoint.
func (r *fitter) fitOne(ctx context.Context, rows []int32, p parameters) (_ *fitted, err error) {
	f := r.newFit(p, r.group(rows))
	f.final = r.use.Final
	tasks := f.tasks()
	var work float64
	if f.final && r.job.Resume != nil {
		if f.resumed, err = r.resume(p); err != nil {
			return nil, err
		}
		tasks, work = f.resumed.keepFinished(tasks), f.resumed.work
	}
	forecast := r.watch(ctx, f, rows)
	err = parallel.Guard(func() error { return r.solveTasks(ctx, tasks, 1, forecast) }) // The pilots must not outlive a panic.
	var pilot []expansion
	if forecast != nil {
		forecast.end()
		pilot, work = forecast.lastPilot, work+forecast.work(forecast.done, 1)
	}
	if err != nil || !f.final || f.unfinished() == nil {
		return f, err
	}
	if f.checkpoint, err = r.checkpointOf(f, work); err != nil {
		return nil, err
	}
	return f, r.keepBest(ctx, f, pilot)
}

// fitPath fits the same rows under settings that differ in a rising C alone. Each class pair goes
// through all of them in turn. A fit's failure is left for the caller to find.
func (r *fitter) fitPath(ctx context.Context, rows []int32, settings []parameters) ([]*fitted, error) {
	if len(settings) == 1 {
		f, err := r.fitOne(ctx, rows, settings[0])
		return []*fitted{f}, err
	}
	groups, fits := r.group(rows), make([]*fitted, len(settings))
	var tasks []task
	for i, p := range settings {
		fits[i] = r.newFit(p, groups)
		own := fits[i].tasks()
		if i == 0 {
			tasks = make([]task, len(own)*len(settings))
		}
		for k, t := range own {
			tasks[k*len(settings)+i] = t
		}
	}
	if !r.solver.follows || r.space.Kernel.Kind == kernels.Linear {
		return fits, r.solveTasks(ctx, tasks, 1, nil)
	}
	return fits, r.solveTasks(ctx, tasks, len(settings), nil)
}

// solveTasks solves problems, of which each run of so many is a chain. Without a forecast, their progress is
// what the solver makes of it.
func (r *fitter) solveTasks(ctx context.Context, tasks []task, chain int, forecast *forecast) error {
	if len(tasks) == 0 {
		return nil
	}
	job := &qp.Job{Space: r.space, Gram: r.gram, Pool: r.job.Pool, Count: len(tasks), Chain: chain}
	if forecast != nil {
		job.Steps = forecast.counter
	} else if r.onWork != nil {
		job.Steps = r.workCounter(r.onWork)
	} else if tasks[0].fit.resumed != nil {
		job.Progress = r.job.Progress.Track(len(tasks), 1/float64(len(tasks)))
	} else {
		job.Progress = r.job.Progress.Track(len(tasks), 1/float64(problemCount(r.data)))
	}
	advance := job.Progress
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
		} else {
			t.sample = t.newSample()
		}
		problem := formulate(t.fit.parameters, t.sample)
		if from := t.fit.resumed; from != nil {
			startFrom(problem, t.fit.parameters, &from.iterates[t.output], !r.solver.penalisesBias)
		}
		return problem
	}
	job.SampleSolved = func(index int, _ *qp.Problem, solution *qp.Solution) {
		if t := &tasks[index]; t.fit.final {
			beta := append(t.onSample.Beta[:0], solution.Beta...)
			t.onSample = qp.Solution{Beta: beta, Bias: solution.Bias, Objective: solution.Objective}
		}
	}
	job.Solved = func(index int, problem *qp.Problem, solution *qp.Solution) {
		t := &tasks[index]
		e, err := interpret(t.fit.parameters, t.sample, problem, solution)
		e.failure, e.precision = err, solution.Precision
		if e.unfinished != nil && t.onSample.Beta != nil {
			if onSample, err := interpret(t.fit.parameters, t.sample, problem, &t.onSample); err == nil {
				e.onSample = &onSample
			}
		}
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
