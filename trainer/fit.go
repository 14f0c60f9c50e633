package trainer

import (
	"cmp"
	"context"

	"gputrain/backend"
	"gputrain/internal/qp"
	"gputrain/model"
)

// request asks for one fit.
type request struct {
	parameters
	rows []int32 // of the data; nil for all
}

// fitted is the answer to a request.
type fitted struct {
	request
	groups     []*sample   // the rows that it was fitted on: by class, or all in one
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

// plan returns a fit that has yet to be solved, and its problems.
func (m *machine) plan(r request, groups []*sample) (f *fitted, tasks []task) {
	f = &fitted{request: r, groups: groups, expansions: make([]expansion, m.outputs())}
	if len(groups) == 1 {
		return f, []task{{fit: f}}
	}
	for output, pair := range model.Pairs(len(groups)) {
		if earlier, later := len(groups[pair[0]].rows), len(groups[pair[1]].rows); earlier == 0 || later == 0 {
			f.expansions[output].bias = float64(min(1, later) - min(1, earlier)) // A class that is absent from a fold loses.
		} else {
			tasks = append(tasks, task{fit: f, output: output, pair: pair})
		}
	}
	return f, tasks
}

// fit solves all problems of all requests as one job, so that they fill the device together.
func (m *machine) fit(ctx context.Context, requests ...request) ([]*fitted, error) {
	var fits []*fitted
	var tasks []task
	for _, r := range requests {
		f, own := m.plan(r, m.group(r.rows))
		fits, tasks = append(fits, f), append(tasks, own...)
	}
	err := m.solveTasks(ctx, tasks, 1)
	for _, f := range fits {
		err = cmp.Or(err, f.failure())
	}
	return fits, err
}

// fitPath fits the same rows under settings that differ in a rising C alone. Each class pair goes
// through all of them in turn. A fit's failure is left for the caller to find.
func (m *machine) fitPath(ctx context.Context, rows []int32, settings []parameters) ([]*fitted, error) {
	groups, fits := m.group(rows), make([]*fitted, len(settings))
	var tasks []task
	for i, p := range settings {
		var own []task
		if fits[i], own = m.plan(request{p, rows}, groups); i == 0 {
			tasks = make([]task, len(own)*len(settings))
		}
		for k, t := range own {
			tasks[k*len(settings)+i] = t
		}
	}
	if !m.follows {
		return fits, m.solveTasks(ctx, tasks, 1)
	}
	return fits, m.solveTasks(ctx, tasks, len(settings))
}

func (m *machine) solveTasks(ctx context.Context, tasks []task, chain int) error {
	if len(tasks) == 0 {
		return nil
	}
	advance := m.progress.add(len(tasks), m.outputs())
	job := &qp.Job{Space: m.space, Gram: m.gram, Pool: m.pool, Count: len(tasks), Chain: chain, Progress: advance}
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
			if t.fit.expansions[t.output].repeated = true; advance != nil {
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
		} else if t.sample = t.fit.groups[0]; len(t.fit.groups) > 1 {
			t.sample = pairUp(t.fit.groups[t.pair[0]], t.fit.groups[t.pair[1]])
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
	return m.solve(ctx, job)
}
