package trainer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/qp"
)

// machine is prepared data made resident on a device. It fits SVMs with any parameters, on any of the
// rows, without another upload.
type machine struct {
	data   *prepared
	pool   *parallel.Pool
	device backend.Device
	space  *backend.Space
	gram   backend.Gram
	solve  qp.Solver
	// place is each row's row in the space. Rows with the same features and target share one.
	place    []int32
	progress progress
}

// openMachine uploads the run's data for one kind of kernel, and about so many fits.
func (r *run) openMachine(ctx context.Context, kernel kernels.Kernel, fits int) (m *machine, err error) {
	m = &machine{data: r.data, pool: r.pool, solve: r.solver.program(r.options, r.pool)}
	m.progress.report, m.progress.total = r.options.Progress, float64(fits*m.outputs())
	rows := r.data.x
	if kernel.Kind == kernels.Precomputed {
		m.place = backend.Sequence(rows.Rows())
	} else {
		if m.place, err = firstCopies(ctx, r.pool, rows, r.data.targets); err != nil {
			return nil, err
		}
		rows = dropCopies(rows, m.place)
	}
	if m.space, err = backend.NewSpace(ctx, r.pool, rows, kernel); err != nil {
		return nil, err
	}
	work := float64(fits) * float64(rows.Rows()) * float64(rows.Rows()) * (m.space.EntryCost() + kernelCost) / threadRate
	if r.solver.linearOnHost && kernel.Kind == kernels.Linear {
		m.device, err = r.openHost(ctx)
	} else {
		m.device, err = r.openDevice(ctx, work)
	}
	if err != nil {
		return nil, err
	}
	if m.gram, err = m.device.Open(ctx, m.space, r.options.Memory); err != nil {
		return nil, err
	}
	return m, nil
}

// dropCopies returns the distinct rows and renumbers place to match, if they are few enough to repay
// the copy. Otherwise the duplicates stay in the matrix, unused.
func dropCopies(rows *backend.Matrix, place []int32) *backend.Matrix {
	distinct := make([]int32, 0, len(place)/2)
	for row, first := range place {
		if int(first) == row {
			if len(distinct) == cap(distinct) {
				return rows
			}
			distinct = append(distinct, first)
		}
	}
	next := int32(0)
	for row, first := range place {
		if int(first) == row {
			place[row], next = next, next+1
		} else {
			place[row] = place[first]
		}
	}
	return rows.Take(distinct)
}

func (m *machine) close() error { return m.gram.Close() }

// outputs returns the number of problems in one fit.
func (m *machine) outputs() int {
	if m.data.task == dataset.Classify {
		return model.PairCount(m.data.classes.Len())
	}
	return 1
}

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

// task is one quadratic program of a fit.
type task struct {
	fit    *fitted
	output int
	pair   [2]int
	sample *sample // while it is being solved
}

// fit solves all problems of all requests as one job, so that they fill the device together.
func (m *machine) fit(ctx context.Context, requests ...request) ([]*fitted, error) {
	var fits []*fitted
	var tasks []task
	job := &qp.Job{Space: m.space, Gram: m.gram}
	for _, r := range requests {
		f := &fitted{request: r, groups: m.group(r.rows), expansions: make([]expansion, m.outputs())}
		fits = append(fits, f)
		if len(f.groups) == 1 {
			tasks, job.MaxRows = append(tasks, task{fit: f}), max(job.MaxRows, len(f.groups[0].rows))
		}
		for output, pair := range model.Pairs(len(f.groups)) {
			earlier, later := len(f.groups[pair[0]].rows), len(f.groups[pair[1]].rows)
			if earlier == 0 || later == 0 { // A class that is absent from a fold loses.
				f.expansions[output].bias = float64(min(1, later) - min(1, earlier))
				continue
			}
			tasks, job.MaxRows = append(tasks, task{fit: f, output: output, pair: pair}), max(job.MaxRows, earlier+later)
		}
	}
	if job.Count = len(tasks); job.Count == 0 {
		return fits, nil
	}

	var failure error
	var failing sync.Once
	advance := m.progress.add(len(tasks))
	job.Problem = func(index int) *qp.Problem {
		t := &tasks[index]
		if t.sample = t.fit.groups[0]; len(t.fit.groups) > 1 {
			t.sample = pairUp(t.fit.groups[t.pair[0]], t.fit.groups[t.pair[1]])
		}
		return formulate(t.fit.parameters, t.sample)
	}
	job.Solved = func(index int, problem *qp.Problem, solution *qp.Solution) {
		t := &tasks[index]
		e, err := interpret(t.fit.parameters, t.sample, problem, solution)
		if err != nil {
			failing.Do(func() { failure = err })
		}
		t.fit.expansions[t.output], t.sample = e, nil
		if advance != nil && e.unfinished == nil {
			advance(index, 1)
		}
	}
	job.Progress = advance
	err := m.solve(ctx, job)
	return fits, errors.Join(err, failure)
}

// group merges the duplicates among some rows (nil for all), and splits them by class.
func (m *machine) group(rows []int32) []*sample {
	type merged struct {
		weight       float64
		copies, some int32
	}
	if rows == nil {
		rows = backend.Sequence(len(m.place))
	}
	byPlace, sizes := make([]merged, m.space.Rows.Rows()), make([]int, 1)
	groupOf := func(int32) int { return 0 }
	if m.data.task == dataset.Classify {
		sizes, groupOf = make([]int, m.data.classes.Len()), func(row int32) int { return int(m.data.targets[row]) }
	}
	for _, row := range rows {
		entry := &byPlace[m.place[row]]
		if entry.copies == 0 {
			entry.some = row
			sizes[groupOf(row)]++
		}
		entry.weight, entry.copies = entry.weight+m.data.weight(row), entry.copies+1
	}
	groups := make([]*sample, len(sizes))
	for k, size := range sizes {
		groups[k] = &sample{make([]int32, 0, size), make([]float64, 0, size), make([]float64, 0, size), make([]int32, 0, size)}
	}
	for place, entry := range byPlace {
		if entry.copies > 0 {
			s := groups[groupOf(entry.some)]
			s.rows, s.targets = append(s.rows, int32(place)), append(s.targets, m.data.targets[entry.some])
			s.weights, s.copies = append(s.weights, entry.weight), append(s.copies, entry.copies)
		}
	}
	return groups
}

// pairUp joins two classes, with the later one as the positive side.
func pairUp(earlier, later *sample) *sample {
	s := &sample{
		rows: slices.Concat(earlier.rows, later.rows), weights: slices.Concat(earlier.weights, later.weights),
		copies: slices.Concat(earlier.copies, later.copies), targets: make([]float64, len(earlier.rows)+len(later.rows)),
	}
	for i := range s.targets {
		if s.targets[i] = 1; i < len(earlier.rows) {
			s.targets[i] = -1
		}
	}
	return s
}

// progress sums the progress of many problems.
type progress struct {
	report      func(done float64)
	mutex       sync.Mutex
	done, total float64
}

// add returns the function that so many more problems report to, or nil if nobody listens.
func (p *progress) add(problems int) func(index int, done float64) {
	if p.report == nil {
		return nil
	}
	each := make([]float64, problems)
	return func(index int, done float64) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if done > each[index] {
			p.done, each[index] = p.done+done-each[index], done
			p.report(min(1, p.done/p.total))
		}
	}
}
