// Package epoch is the suite that times an epoch of preconditioned steps on landmarks, over resident rows of the
// shape ridge. It runs in this process, on the backends themselves.
package epoch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"gputrain/backend"
	"gputrain/bench/internal/harness"
	"gputrain/cpu"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
)

const (
	columns = 20
	// rowBytes is what a row takes on the host while it is packed, and twice what it takes on a device.
	rowBytes = 200
	// lossTolerance is how far a device's loss may lie from that of the CPU in float64, relatively.
	lossTolerance = 1e-4
)

// size is that of a problem.
type size struct{ rows, landmarks int }

var (
	onGPU       = size{100_000_000, 4096} // or as many rows as the device and the host have room for
	onCPU       = size{1_000_000, 1024}
	onSimulator = size{2048, 32}
)

// Findings are the suite's results.
type Findings struct {
	Timings []Timing `json:"timings"`
	harness.Failures
}

// Timing holds the seconds for an epoch, with one size of batch on one device.
type Timing struct {
	Device    string  `json:"device"`
	Simulated bool    `json:"simulated,omitempty"`
	Rows      int     `json:"rows"`
	Landmarks int     `json:"landmarks"`
	Batch     int     `json:"batch"`
	Seconds   float64 `json:"epoch_seconds"`
	Loss      float64 `json:"loss"` // the mean over all rows, afterwards

	PassSeconds float64 `json:"pass_seconds"` // for that loss and its gradient
	// What comes before the first epoch: packing and uploading the rows, and making the preconditioner.
	HoldSeconds         float64 `json:"hold_seconds"`
	PreconditionSeconds float64 `json:"precondition_seconds"`
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	f := &Findings{}
	for _, device := range env.Devices {
		err := parallel.Guard(func() error { return f.timeDevice(ctx, env, device) })
		if ctx.Err() != nil {
			return f, ctx.Err()
		} else if err != nil {
			f.Failf("%s: %v", device, err)
		}
	}
	return f, nil
}

func (f *Findings) timeDevice(ctx context.Context, env *harness.Env, name string) (err error) {
	pool := parallel.NewPool(env.Threads)
	host := cpu.New(pool).(backend.LandmarkDevice)
	device, s := host, onCPU
	card, info, err := env.OpenGPU(ctx, name)
	if err != nil {
		return err
	}
	if card != nil {
		defer func() { err = errors.Join(err, card.Close()) }()
		device, s = card, onGPU
		s.rows = min(s.rows, int(min(info.Memory, memory.Limit()/2)/rowBytes))
	}
	if info.Simulated {
		s = onSimulator
	}

	env.Logf("epoch on %s: %d rows, %d landmarks", name, s.rows, s.landmarks)
	p, err := newProblem(ctx, pool, s)
	if err != nil {
		return err
	}
	timing, began := Timing{Device: name, Simulated: info.Simulated, Rows: s.rows, Landmarks: s.landmarks}, time.Now()
	o, err := p.open(ctx, device, backend.Single, p.examples)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, o.close()) }()
	timing.HoldSeconds, began = time.Since(began).Seconds(), time.Now()
	if err := o.precondition(ctx, device); err != nil {
		return err
	}
	timing.PreconditionSeconds = time.Since(began).Seconds()

	var weights []float64
	for _, rowsPerLandmark := range []int{16, 8, 32} {
		timing.Batch = rowsPerLandmark * s.landmarks
		if weights, err = o.timeEpoch(ctx, env, &timing); err != nil {
			return err
		}
		f.Timings = append(f.Timings, timing)
	}
	return p.compareLosses(ctx, device, host, weights)
}

// timeEpoch fills in the shortest time for an epoch from zeros, and the loss that it reaches. It returns the weights.
func (o *opened) timeEpoch(ctx context.Context, env *harness.Env, t *Timing) ([]float64, error) {
	steps := &backend.Steps{
		Order: backend.Order{Sampling: backend.Shuffle}, Count: (t.Rows + t.Batch - 1) / t.Batch, Batch: t.Batch, Period: 1,
		Schedule: backend.Schedule{First: 0.5, Decay: 0.02, Power: 1},
	}
	t.Seconds = math.Inf(1)
	for range env.Repeats {
		began := time.Now()
		if err := errors.Join(o.descent.Start(nil, nil, nil), o.descent.Step(ctx, o.held, steps)); err != nil {
			return nil, err
		}
		t.Seconds = min(t.Seconds, time.Since(began).Seconds())
	}
	weights := make([]float64, t.Landmarks+1)
	if err := o.descent.Read(weights, make([]float64, len(weights))); err != nil {
		return nil, err
	}
	began := time.Now()
	loss, err := o.meanLoss(ctx, weights)
	t.Loss, t.PassSeconds = loss, time.Since(began).Seconds()
	if err == nil && !(loss < math.Ln2) {
		err = fmt.Errorf("steps of %d rows leave the loss at %v", t.Batch, loss)
	}
	return weights, err
}

// compareLosses checks a device's loss on the sample against that of the CPU in float64.
func (p *problem) compareLosses(ctx context.Context, device, host backend.LandmarkDevice, weights []float64) error {
	loss := func(on backend.LandmarkDevice, precision backend.Precision) (float64, error) {
		o, err := p.open(ctx, on, precision, p.sample)
		if err != nil {
			return 0, err
		}
		mean, err := o.meanLoss(ctx, weights)
		return mean, errors.Join(err, o.close())
	}
	got, err := loss(device, backend.Single)
	if err != nil {
		return err
	}
	want, err := loss(host, backend.Double)
	if err == nil && !(math.Abs(got-want) <= lossTolerance*want) {
		err = fmt.Errorf("the loss of the sample is %v, and on the CPU in float64 %v", got, want)
	}
	return err
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	t := harness.Table{
		Title:  fmt.Sprintf("An epoch on landmarks over ridge(rows,%d)", columns),
		Header: []string{"device", "rows", "landmarks", "batch", "epoch s", "loss", "pass s", "hold s", "precondition s"}, Labels: 1,
	}
	for _, s := range f.Timings {
		t.Add(s.Device, strconv.Itoa(s.Rows), strconv.Itoa(s.Landmarks), strconv.Itoa(s.Batch), harness.Figure(s.Seconds),
			harness.Figure(s.Loss), harness.Figure(s.PassSeconds), harness.Figure(s.HoldSeconds), harness.Figure(s.PreconditionSeconds))
		if s.Simulated {
			t.Notes = []string{"The GPU is a test double: its times mean nothing."}
		}
	}
	return []harness.Table{t}
}
