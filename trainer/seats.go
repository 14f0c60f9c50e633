package trainer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/search"
)

const (
	// From tableCost multiply-adds, and over tableReuse paths, a similarity is cheaper to look up.
	tableCost  = 256
	tableReuse = 4
	// tableBytes is the memory that one similarity takes, in the table and on the device.
	tableBytes = 20
	// tableMemory is the default bound on a table.
	tableMemory = 2 << 30
	// tableSpread bounds γ‖x‖², so that distances from uncentred float64 products keep ten digits.
	tableSpread = 1e6
)

// allFolds stands for any fold, where no transform is fitted and so all see the same rows.
const allFolds = -1

// seats holds the machines of a search: one for each device and fold while that fold has work left, or
// one for each device throughout where the folds can share it.
type seats struct {
	lock       sync.Mutex
	open       map[seat]*occupant
	pending    map[int]int // paths, by fold
	cacheBytes int64
}

type seat struct {
	device backend.Device
	fold   int
}

type occupant struct {
	once    sync.Once
	machine *machine
	err     error
}

// expect announces the paths that are about to run.
func (s *seats) expect(all [][]search.Trial, cacheBytes int64) {
	if s.open == nil {
		s.open = map[seat]*occupant{}
	}
	s.pending, s.cacheBytes = map[int]int{}, cacheBytes
	for _, path := range all {
		s.pending[path[0].Fold]++
	}
}

// leave closes a fold's machines after its last path.
func (s *seats) leave(fold int) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.pending[fold]--
	return s.closeIf(func(at seat) bool { return at.fold == fold && s.pending[fold] == 0 })
}

func (s *seats) close() error { return s.closeIf(func(seat) bool { return true }) }

func (s *seats) closeIf(due func(seat) bool) (err error) {
	maps.DeleteFunc(s.open, func(at seat, o *occupant) bool {
		if due(at) && o.err == nil {
			err = errors.Join(err, o.machine.close())
		}
		return due(at)
	})
	return err
}

// machineFor returns the machine that holds all rows as a fold's training rows transform them.
func (v *validator) machineFor(ctx context.Context, device backend.Device, fold int) (*machine, error) {
	s, t := &v.seats, v.data.transform
	s.lock.Lock()
	at, uses := seat{device, fold}, s.pending[fold]
	// What all rows need no fitting for, no part of them does.
	if !t.Rescales() && !t.Encodes() {
		at.fold, uses = allFolds, uses*len(v.folds)
	}
	if s.open[at] == nil {
		s.open[at] = &occupant{}
	}
	o := s.open[at]
	s.lock.Unlock()
	o.once.Do(func() { o.machine, o.err = v.openSeat(ctx, at, uses) })
	return o.machine, o.err
}

func (v *validator) openSeat(ctx context.Context, at seat, uses int) (m *machine, err error) {
	data, o := *v.data, v.options
	if at.fold != allFolds {
		if data.transform, err = dataset.Fit(ctx, data.source.Take(v.trainingRows(at.fold)), o.Scale, o.Threads); err != nil {
			return nil, err
		}
		if data.x, _, err = data.transform.Apply(ctx, data.source, o.Threads); err != nil {
			return nil, err
		}
	}
	kernel := v.base.kernel // The layout must suit the largest γ.
	for _, axis := range v.plan.Axes {
		if axis.Parameter == search.Gamma {
			kernel.Gamma = max(axis.Highest, slices.Max(axis.Values))
		}
	}
	if m, err = v.newMachine(ctx, &data, kernel, inClassOrder); err != nil {
		return nil, err
	}
	m.progress = &v.progress
	if n := int64(m.space.Rows.Rows()); uses >= tableReuse && kernel.Kind.UsesGamma() && m.space.EntryCost() >= tableCost &&
		n*n*tableBytes <= v.tableBudget(at) {
		if err := m.tabulate(ctx, at.device); err != nil {
			return nil, err
		}
	}
	return m, m.upload(ctx, at.device, v.seats.cacheBytes)
}

// tableBudget returns the memory that one seat's table may take. Every fold may hold a seat at once.
func (v *validator) tableBudget(at seat) int64 {
	switch memory := v.options.Memory; {
	case memory == 0:
		return tableMemory
	case at.fold == allFolds:
		return memory
	default:
		return memory / int64(len(v.folds))
	}
}

// tabulate replaces the space by a table of the similarities between its rows, computed once for every
// γ, C, class pair and fold that the machine will serve.
func (m *machine) tabulate(ctx context.Context, device backend.Device) error {
	rows, kernel, linear := m.space.Rows, m.space.Kernel, kernels.Kernel{Kind: kernels.Linear}
	n := rows.Rows()
	products, err := backend.NewSpace(ctx, m.pool, rows, linear)
	if err != nil || kernel.Kind.Radial() && !(kernel.Gamma*products.MaxSquaredNorm < tableSpread) || products.MaxSquaredNorm > 1e30 {
		return err
	}
	gram, err := device.Open(ctx, products, 1)
	if err != nil {
		return err
	}
	table := make([]float64, n*n)
	identity, err := model.UnitRows(n, buffer.Sequence(n))
	if err == nil {
		err = gram.Expand(ctx, backend.Arithmetic{Kernel: linear, Precision: backend.Double}, rows, identity, table)
	}
	if err = errors.Join(err, gram.Close()); err != nil {
		return err
	}
	m.space, err = backend.NewTableSpace(ctx, m.pool, n, table, kernel)
	return err
}
