package smo_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/qp/qptest"
	"gputrain/matrix"
	"gputrain/trainer"
)

// BenchmarkHostShare trains on the CPU under the plan that an H100 gives, and reports the time that a GPU
// would leave to the host: its pair updates, and all the rest.
func BenchmarkHostShare(b *testing.B) {
	const rows, columns, distance = 250_000, 54, 1.1
	random := rand.New(rand.NewPCG(1, 0))
	values, labels := make([]float64, rows*columns), make([]float64, rows)
	for row := range labels {
		labels[row] = float64(2*random.IntN(2) - 1)
		for column := range columns {
			values[row*columns+column] = labels[row]*distance/math.Sqrt(columns) + random.NormFloat64()
		}
	}
	x, err := matrix.FromValues(rows, columns, values)
	require.NoError(b, err)
	data := &dataset.Dataset{X: x, Labels: &dataset.Labels{Values: labels}}

	clock := new(stopwatch)
	device := timedDevice{&qptest.Device{Plan: backend.Plan{Lanes: 1, Slots: 1, WorkingSet: 1024, ReviewCost: 2640}}, clock}
	for b.Loop() {
		clock.since = time.Now()
		_, err := trainer.Train(b.Context(), data, trainer.Options{Backend: device, Scale: dataset.ScaleNone, Cost: 1, Gamma: 1.0 / columns})
		require.NoError(b, err)
		clock.switchTo(otherHostWork)
	}
	b.ReportMetric(clock.spent[pairUpdates].Seconds()/float64(b.N), "pair-updates-s/op")
	b.ReportMetric(clock.spent[otherHostWork].Seconds()/float64(b.N), "other-host-s/op")
}

type activity int

const (
	otherHostWork activity = iota
	pairUpdates            // from a Block to the next call
	deviceWork
)

// stopwatch splits the time of one lane among the activities.
type stopwatch struct {
	current activity
	since   time.Time
	spent   [deviceWork + 1]time.Duration
}

func (s *stopwatch) switchTo(next activity) {
	now := time.Now()
	s.spent[s.current] += now.Sub(s.since)
	s.current, s.since = next, now
}

// timeCall makes a call on the device, after which the host goes on with next.
func timeCall[R any](ctx context.Context, s *stopwatch, call func(context.Context, R) error, requests R, next activity) error {
	s.switchTo(deviceWork)
	defer s.switchTo(next)
	return call(ctx, requests)
}

type timedDevice struct {
	backend.Device
	clock *stopwatch
}

func (d timedDevice) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	d.clock.switchTo(deviceWork)
	defer d.clock.switchTo(otherHostWork)
	gram, err := d.Device.Open(ctx, space, cacheBytes)
	return timedGram{gram, d.clock}, err
}

type timedGram struct {
	backend.Gram
	clock *stopwatch
}

func (g timedGram) NewLane(plan backend.Plan) (backend.Lane, error) {
	lane, err := g.Gram.NewLane(plan)
	return timedLane{lane, g.clock}, err
}

type timedLane struct {
	backend.Lane
	clock *stopwatch
}

func (l timedLane) Load(ctx context.Context, r []*backend.Load) error {
	return timeCall(ctx, l.clock, l.Lane.Load, r, otherHostWork)
}

func (l timedLane) Select(ctx context.Context, r []*backend.Selection) error {
	return timeCall(ctx, l.clock, l.Lane.Select, r, otherHostWork)
}

func (l timedLane) Block(ctx context.Context, r []*backend.Block) error {
	return timeCall(ctx, l.clock, l.Lane.Block, r, pairUpdates)
}

func (l timedLane) Update(ctx context.Context, r []*backend.Update) error {
	return timeCall(ctx, l.clock, l.Lane.Update, r, otherHostWork)
}

func (l timedLane) Read(ctx context.Context, r []*backend.Read) error {
	return timeCall(ctx, l.clock, l.Lane.Read, r, otherHostWork)
}

func (l timedLane) Sum(ctx context.Context, r []*backend.Sum) error {
	return timeCall(ctx, l.clock, l.Lane.Sum, r, otherHostWork)
}
