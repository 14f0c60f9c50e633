// Package steps is the suite that times plain mini-batch steps on resident dense rows, with logistic loss
// and an L2 penalty. It runs in this process, on the backends themselves.
package steps

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"gorgonia.org/tensor"

	"gputrain/backend"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/cpu"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/trainer"
)

const (
	gpuStepRows = 4_000_000 // or as many as fill a third of the device
	cpuStepRows = 1 << 18
	timedSteps  = 4096 // at most; otherwise an epoch
	stepRate    = 0.02
	stepLambda  = 5e-5
)

// shape is a width of rows, and the batches that are timed on it.
type shape struct {
	features int
	batches  []int
}

func shapes() []shape { return []shape{{512, []int{32, 1024, 65536}}, {54, []int{65536}}} }

// Findings are the suite's results.
type Findings struct {
	Timings []Timing `json:"timings"`
	harness.Failures
}

// Timing holds the seconds for a step, of one size on one device. A peer's is 0 if it is absent.
type Timing struct {
	Device     string  `json:"device"`
	Simulated  bool    `json:"simulated,omitempty"`
	Rows       int     `json:"rows"`
	Features   int     `json:"features"`
	Batch      int     `json:"batch"`
	Seconds    float64 `json:"step_seconds"`
	Eager      float64 `json:"pytorch_eager_step_seconds,omitempty"`
	Graphed    float64 `json:"pytorch_graph_step_seconds,omitempty"`
	MemoryRate float64 `json:"memory_bytes_per_second,omitempty"`
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	f := &Findings{}
	for _, device := range env.Devices {
		for _, s := range shapes() {
			timings, err := timeSteps(ctx, env, device, s)
			f.Timings = append(f.Timings, timings...)
			if ctx.Err() != nil {
				return f, ctx.Err()
			} else if err != nil {
				f.Failf("%s: %v", device, err)
				break
			}
			timePyTorch(ctx, env, f.Timings[len(f.Timings)-len(timings):])
		}
	}
	return f, nil
}

// stepExamples returns uniform rows of variance 1, whose class is the sign of a noisy sum of two values.
func stepExamples(ctx context.Context, pool *parallel.Pool, rows, features int) (*backend.Examples, error) {
	columns := buffer.RoundUp(features+1, backend.ColumnGroup)
	values, targets := hugepage.Make[float32](rows*columns), make([]float32, rows)
	err := pool.For(ctx, rows, 1<<12, func(from, to int) {
		random := rand.NewPCG(uint64(from), 0)
		for i := from; i < to; i++ {
			row := values[i*columns:][:columns]
			for j := range features {
				row[j] = float32(int32(random.Uint64())) * float32(math.Sqrt(3)/(1<<31))
			}
			row[features], targets[i] = 1, float32(math.Copysign(1, float64(row[0]+row[1]+row[2]*row[3])))
		}
	})
	return &backend.Examples{
		Rows: rows, Columns: columns, Used: features + 1, Targets: targets,
		Dense: tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(values)),
	}, err
}

func stepObjective(columns, features int) (o *backend.Objective, err error) {
	o = &backend.Objective{Lambdas: []float64{stepLambda}, Outputs: 1, Columns: columns, Units: slices.Repeat([]float64{1}, features)}
	if o.Loss, err = graph.LossNamed("logistic"); err != nil {
		return nil, err
	}
	if o.Lowered, err = o.Loss.Lower(); err != nil {
		return nil, err
	}
	penalty, err := graph.PenaltyNamed("l2", 0)
	if err == nil {
		o.Penalty, err = penalty.Lower()
	}
	return o, err
}

func timeSteps(ctx context.Context, env *harness.Env, name string, s shape) (timings []Timing, err error) {
	pool, timing := parallel.NewPool(env.Threads), Timing{Device: name, Rows: cpuStepRows, Features: s.features}
	device := cpu.New(pool).(backend.Descender)
	card, info, err := env.OpenGPU(ctx, name)
	if err != nil {
		return nil, err
	}
	if card != nil {
		defer func() { err = errors.Join(err, card.Close()) }()
		device, timing.Rows = card, min(gpuStepRows, int(info.Memory/3)/(4*s.features))
		if info.Simulated {
			timing.Rows, timing.Simulated = 2048, true
		}
		if timing.MemoryRate, err = card.MemoryRate(ctx, 4*s.features*timing.Rows); err != nil {
			return nil, err
		}
	}

	env.Logf("steps on %s: %d rows of %d", name, timing.Rows, s.features)
	examples, err := stepExamples(ctx, pool, timing.Rows, s.features)
	if err != nil {
		return nil, err
	}
	objective, err := stepObjective(examples.Columns, s.features)
	if err != nil {
		return nil, err
	}
	held, err := device.Hold(ctx, examples)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, held.Close()) }()
	descent, err := device.NewDescent(ctx, objective)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, descent.Close()) }()
	for _, batch := range s.batches {
		timing.Batch = min(batch, timing.Rows)
		if timing.Seconds, err = timeBatch(ctx, env, descent, held, examples, timing.Batch); err != nil {
			return timings, err
		}
		timings = append(timings, timing)
	}
	return timings, nil
}

// timeBatch returns the shortest time for a step, over the repeats and a run that warms the device.
func timeBatch(ctx context.Context, env *harness.Env, descent backend.Descent, held backend.Held, examples *backend.Examples, batch int) (float64, error) {
	steps := &backend.Steps{Count: min(timedSteps, examples.Rows/batch), Batch: batch, Period: 1, Schedule: backend.Schedule{First: stepRate}}
	m, seconds := &backend.Measure{Weights: make([]float64, examples.Columns), Losses: []float64{0}}, math.Inf(1)
	if err := descent.Start(m.Weights, nil, nil); err != nil {
		return 0, err
	}
	for run := range 1 + env.Repeats {
		steps.Order = backend.Order{Sampling: backend.Shuffle, Seed: uint64(run)}
		began := time.Now()
		if err := descent.Step(ctx, held, steps); err != nil {
			return 0, err
		}
		seconds = min(seconds, time.Since(began).Seconds()/float64(steps.Count))
	}
	if err := errors.Join(descent.Read(m.Weights, make([]float64, examples.Columns)), descent.Measure(ctx, held, m)); err != nil {
		return 0, err
	}
	if loss := m.Losses[0] / float64(examples.Rows); !(loss < 0.999*math.Ln2) {
		return 0, fmt.Errorf("steps of %d rows leave the loss at %v", batch, loss)
	}
	return seconds, nil
}

// timePyTorch adds the peer's times to those of one device.
func timePyTorch(ctx context.Context, env *harness.Env, timings []Timing) {
	if env.Python == "" || timings[0].Simulated {
		return
	}
	device, batches := "cpu", []int{}
	if indices, _ := trainer.ParseDevices(timings[0].Device); len(indices) > 0 {
		device = "cuda:" + strconv.Itoa(indices[0])
	}
	for _, t := range timings {
		batches = append(batches, t.Batch)
	}
	reply, err := peer.TimePyTorch(ctx, env, map[string]any{
		"device": device, "rows": timings[0].Rows, "features": timings[0].Features, "batches": batches,
		"steps": timedSteps, "rate": stepRate, "lambda": stepLambda,
	})
	if err != nil || len(reply.Eager) != len(timings) || len(reply.Graphed) != len(timings) {
		env.Notef("PyTorch was not measured on %s: %s: %v", timings[0].Device, env.Python, err)
		return
	}
	if timings[0].Features == shapes()[0].features {
		env.Notef("PyTorch on %s is version %s, with the gradient written out by hand.", timings[0].Device, reply.Version)
	}
	for i := range timings {
		timings[i].Eager, timings[i].Graphed = reply.Eager[i], reply.Graphed[i]
	}
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	t := harness.Table{
		Title:  "Mini-batch steps on rows of float32 values",
		Header: []string{"device", "rows", "columns", "batch", "µs a step", "GB/s", "% of memory's rate", "× PyTorch eager", "× with CUDA graphs"}, Labels: 1,
	}
	for _, s := range f.Timings {
		rate := 4 * float64(s.Features*s.Batch) / s.Seconds
		t.Add(s.Device, strconv.Itoa(s.Rows), strconv.Itoa(s.Features), strconv.Itoa(s.Batch), harness.Figure(1e6*s.Seconds), harness.Figure(rate/1e9),
			harness.Quotient(100*rate, s.MemoryRate), harness.Quotient(s.Eager, s.Seconds), harness.Quotient(s.Graphed, s.Seconds))
		if s.Simulated {
			t.Notes = []string{"The GPU is a test double: its times mean nothing."}
		}
	}
	return []harness.Table{t}
}
