package qptest

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/internal/parallel"
)

// Device is the CPU under another plan, such as a GPU might give. It can show a test how a solver works.
type Device struct {
	Plan backend.Plan
	// Watch, if not nil, sees each update. The plan must then have one lane of one slot.
	Watch func(Round)
}

// Round is a working set and what became of it, in rows of the space.
type Round struct {
	Active, Working []int32
	Steps           map[int32]float64
	Precision       backend.Precision
}

// Name returns the name of the CPU.
func (*Device) Name() string { return "cpu" }

// Close does nothing.
func (*Device) Close() error { return nil }

// Open opens the space on the CPU.
func (d *Device) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	gram, err := cpu.New(parallel.NewPool(0)).Open(ctx, space, cacheBytes)
	return plannedGram{gram, d}, err
}

type plannedGram struct {
	backend.Gram
	device *Device
}

func (g plannedGram) Plan(int, int) backend.Plan { return g.device.Plan }

func (g plannedGram) NewLane(plan backend.Plan) (backend.Lane, error) {
	lane, err := g.Gram.NewLane(plan)
	if g.device.Watch == nil {
		return lane, err
	}
	return &watchedLane{Lane: lane, watch: g.device.Watch}, err
}

type watchedLane struct {
	backend.Lane
	watch func(Round)
	round Round
}

func (l *watchedLane) Load(ctx context.Context, requests []*backend.Load) error {
	l.round.Active = slices.Clone(requests[0].Rows)
	l.round.Precision = requests[0].Arithmetic.Precision
	return l.Lane.Load(ctx, requests)
}

func (l *watchedLane) Block(ctx context.Context, requests []*backend.Block) error {
	l.round.Working = nil
	for _, position := range requests[0].Positions {
		l.round.Working = append(l.round.Working, l.round.Active[position])
	}
	return l.Lane.Block(ctx, requests)
}

func (l *watchedLane) Update(ctx context.Context, requests []*backend.Update) error {
	l.round.Steps = map[int32]float64{}
	for k, position := range requests[0].Positions {
		l.round.Steps[l.round.Active[position]] = requests[0].Steps[k]
	}
	l.watch(l.round)
	return l.Lane.Update(ctx, requests)
}
