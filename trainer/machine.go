package trainer

import (
	"context"
	"runtime/debug"
	"slices"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/kernels"
	"gputrain/model"
)

// machine is prepared data made resident on a device. It fits SVMs with any parameters, on any of the
// rows, without another upload.
type machine struct {
	data    *prepared
	pool    *parallel.Pool
	device  backend.Device
	space   *backend.Space
	gram    backend.Gram
	solve   qp.Solver
	follows bool // the solver takes a chain of problems in order
	// place is each row's row in the space. Rows with the same features and target share one.
	place    []int32
	progress *progress
}

// openMachine uploads the run's data for one kind of kernel, and about so many fits.
func (r *run) openMachine(ctx context.Context, kernel kernels.Kernel, fits int) (*machine, error) {
	m, err := r.newMachine(ctx, r.data, kernel, asGiven)
	if err != nil {
		return nil, err
	}
	m.progress = &progress{report: r.options.Progress, total: float64(fits)}
	rows := float64(m.space.Rows.Rows())
	device, err := r.deviceFor(ctx, kernel, float64(fits)*rows*rows*(m.space.EntryCost()+kernelCost)/threadRate)
	if err != nil {
		return nil, err
	}
	return m, m.upload(ctx, device, r.options.Memory)
}

// deviceFor returns the device for a kernel, and a job that would take one CPU thread so many seconds.
func (r *run) deviceFor(ctx context.Context, kernel kernels.Kernel, threadSeconds float64) (backend.Device, error) {
	if r.solver.linearOnHost && kernel.Kind == kernels.Linear {
		return r.openHost(ctx)
	}
	return r.openDevice(ctx, threadSeconds)
}

// order says how a machine lays out its rows.
type order bool

const (
	asGiven      order = false
	inClassOrder order = true // which costs a copy
)

// newMachine merges the duplicates in some data, and packs it for a kernel.
func (r *run) newMachine(ctx context.Context, data *prepared, kernel kernels.Kernel, layout order) (m *machine, err error) {
	m = &machine{data: data, pool: r.pool, solve: r.solver.program(r.options, r.pool)}
	m.follows = r.solver.follows && kernel.Kind != kernels.Linear
	rows := data.x
	if kernel.Kind == kernels.Precomputed {
		m.place = buffer.Sequence(rows.Rows())
	} else if m.place, err = firstCopies(ctx, r.pool, rows, data.targets); err != nil {
		return nil, err
	}
	distinct := slices.DeleteFunc(buffer.Sequence(len(m.place)), func(row int32) bool { return m.place[row] != row })
	sorted := layout == inClassOrder && data.task == dataset.Classify
	if sorted {
		distinct = slices.Concat(data.byClass(distinct)...)
	}
	// Unless they are many enough to repay a copy, duplicates stay in the matrix, unused.
	if sorted || 2*len(distinct) <= len(m.place) {
		renumber(m.place, distinct)
		if kernel.Kind != kernels.Precomputed {
			rows = rows.Take(distinct)
		} else if rows, err = submatrix(ctx, r.pool, rows, distinct, distinct); err != nil {
			return nil, err
		}
	}
	m.space, err = backend.NewSpace(ctx, r.pool, rows, kernel)
	return m, err
}

func (m *machine) upload(ctx context.Context, device backend.Device, cacheBytes int64) (err error) {
	m.device = device
	m.gram, err = device.Open(ctx, m.space, cacheBytes)
	return err
}

// renumber turns each row's first copy into that copy's place among the distinct rows.
func renumber(first, distinct []int32) {
	places := make([]int32, len(first))
	for place, row := range distinct {
		places[row] = int32(place)
	}
	for row := range first {
		first[row] = places[first[row]]
	}
}

func (m *machine) close() error { return m.gram.Close() }

// reclaim frees garbage between the phases of a large fit. Left alone, the collector would wait for the
// heap to double, and the peak would be the sum of the phases. A GPU's cache is not on the heap.
func (m *machine) reclaim() {
	const large = 1 << 24 // values
	if m.data.x.Stored() > large && m.device.Name() == "cpu" {
		debug.FreeOSMemory()
	}
}

// outputs returns the number of problems in one fit.
func (m *machine) outputs() int {
	if m.data.task == dataset.Classify {
		return model.PairCount(m.data.classes.Len())
	}
	return 1
}

// group merges the duplicates among some rows (nil for all), and splits them by class.
func (m *machine) group(rows []int32) []*sample {
	type merged struct {
		weight       float64
		copies, some int32
	}
	if rows == nil {
		rows = buffer.Sequence(len(m.place))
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
