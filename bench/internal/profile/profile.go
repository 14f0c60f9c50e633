// Package profile is the suite "gpu": where a training's time goes on the first GPU, and what each
// tunable size does to it. It trains in this process, since it needs the device's own clocks.
package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/internal/svmflags"
	"gputrain/trainer"
)

// Findings are the suite's results.
type Findings struct {
	Device     gpu.Info   `json:"device"`
	CuBLASRate float64    `json:"cublas_flops"`
	Cases      []*Profile `json:"cases"`
	harness.Failures
}

// Profile holds the measurements of one case.
type Profile struct {
	Case         string  `json:"case"`
	Status       string  `json:"status"` // right, or unchecked if no objective is stored
	Objective    float64 `json:"objective"`
	TrainSeconds float64 `json:"train_seconds"`
	// Split comes from a run of its own, on one lane. With more, each would count the time that it
	// waited for the others.
	Split map[string]float64 `json:"split_seconds"`
	// ProductRate is the arithmetic of the kernel values' products, over
	// the time of the phase "products". That phase includes the kernel function and the sums.
	ProductRate float64   `json:"product_flops"`
	Sweep       []Variant `json:"sweep"`
}

var phases = []string{"products", "selection", "transfers", "waits", "host updates"}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (_ harness.Findings, err error) {
	infos, err := gpu.Devices()
	if err != nil {
		env.Notef("The GPU was not profiled: %v", err)
		return nil, nil
	}
	// While this stays open, so does the context, and the other devices start quickly.
	device, err := gpu.OpenWith(ctx, 0, gpu.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	findings := &Findings{Device: infos[0]}
	if findings.CuBLASRate, err = device.ProductRate(ctx); err != nil {
		return nil, err
	}
	return findings, env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
		return findings.measure(ctx, env, t)
	})
}

// measure adds a case's profile as soon as it has the split, and then sweeps.
func (f *Findings) measure(ctx context.Context, env *harness.Env, t *harness.Trial) error {
	data, err := env.Load(ctx, t.Train)
	if err != nil {
		return err
	}
	plain, _, err := trainOnGPU(ctx, env, data, t.Problem, gpu.Options{})
	if err != nil {
		return err
	}
	p := &Profile{Case: t.Name, Status: "unchecked", Objective: plain.Model.Training.Objective, TrainSeconds: plain.Elapsed.Seconds()}
	if stored := t.Reference.Objective; stored != nil {
		if err := checkObjective(plain, *stored); err != nil {
			return err
		}
		p.Status = "right"
	}
	env.Logf("%s: %s, objective %.8g, %s s", t.Name, p.Status, p.Objective, harness.Figure(p.TrainSeconds))

	timed, spent, err := trainOnGPU(ctx, env, data, t.Problem, gpu.Options{Timed: true, Tuning: gpu.Tuning{Lanes: 1}})
	if err == nil {
		err = checkObjective(timed, p.Objective)
	}
	if err != nil {
		return fmt.Errorf("on one lane: %w", err)
	}
	p.Split = map[string]float64{}
	for i, phase := range []time.Duration{spent.Products, spent.Selection, spent.Transfers, spent.Waits, spent.HostUpdates} {
		p.Split[phases[i]] = phase.Seconds()
	}
	if spent.Products > 0 {
		p.ProductRate = timed.Flops / spent.Products.Seconds()
	}
	env.Logf("%s: seconds on one lane: %v", t.Name, p.Split)
	f.Cases = append(f.Cases, p)

	work, err := describeWork(ctx, env, data, plain, f.Device)
	if err != nil {
		return err
	}
	return p.sweep(ctx, env, data, t.Problem, work.settings())
}

func checkObjective(result *trainer.Result, want float64) error {
	got := result.Model.Training.Objective
	if _, agrees := (cases.Answer{Objective: &got}).Compare(cases.Answer{Objective: &want}); !agrees {
		return fmt.Errorf("the objective is %v, not %v", got, want)
	}
	return nil
}

// trainOnGPU returns the fastest of the repeats, which follow one more run that warms the device.
func trainOnGPU(
	ctx context.Context, env *harness.Env, data *dataset.Dataset, p svmflags.Problem, setUp gpu.Options,
) (best *trainer.Result, spent gpu.Timeline, err error) {
	setUp.Threads = env.Threads
	device, err := gpu.OpenWith(ctx, 0, setUp)
	if err != nil {
		return nil, spent, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	for range 1 + env.Repeats {
		result, err := env.Train(ctx, data, p, device)
		if err != nil {
			return nil, spent, err
		}
		timeline := device.TakeTimeline()
		if best == nil || result.Elapsed < best.Elapsed {
			best, spent = result, timeline
		}
	}
	return best, spent, nil
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	sweep := harness.Table{
		Title:  "Training time with one size changed",
		Header: []string{"case", "setting", "÷ default"}, Labels: 2,
	}
	split := harness.Table{
		Title:  fmt.Sprintf("Seconds on %s, where cuBLAS does %s Gflop/s", f.Device.Name, harness.Figure(f.CuBLASRate/1e9)),
		Header: slices.Concat([]string{"case", "answer", "train"}, phases, []string{"products, % of cuBLAS"}), Labels: 2,
		Notes: []string{"The phases come from a run on one lane. The host's waits overlap the first three."},
	}
	if f.Device.Simulated {
		split.Notes = append(split.Notes, "This device is a test double: its times mean nothing.")
	}
	for _, p := range f.Cases {
		cells := []string{p.Case, p.Status, harness.Figure(p.TrainSeconds)}
		for _, phase := range phases {
			cells = append(cells, harness.Figure(p.Split[phase]))
		}
		split.Add(append(cells, harness.Figure(100*p.ProductRate/f.CuBLASRate))...)
		for _, v := range p.Sweep {
			sweep.Add(p.Case, v.Setting, harness.Figure(v.TrainSeconds/p.TrainSeconds))
		}
	}
	return []harness.Table{sweep, split}
}
