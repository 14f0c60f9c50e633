// Package profile is the suite "gpu": where a training's time goes on the first GPU, and what each
// tunable size does to it. It trains in this process, since it needs the device's own clocks.
package profile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/gpu"
	"gputrain/internal/svmflags"
	"gputrain/trainer"
)

// Findings are the suite's results.
type Findings struct {
	Device     gpu.Info  `json:"device"`
	CuBLASRate float64   `json:"cublas_flops"`
	Cases      []Profile `json:"cases"`
	harness.Failures
}

// Profile holds the measurements of one case.
type Profile struct {
	Case         string  `json:"case"`
	TrainSeconds float64 `json:"train_seconds"`
	// Split comes from a run of its own, on one lane. With more, each would count the time that it
	// waited for the others.
	Split map[string]float64 `json:"split_seconds"`
	// ProductRate is the arithmetic of the kernel values' products, over
	// the time of the phase "products". That phase includes the kernel function and the sums.
	ProductRate float64 `json:"product_flops"`
	Sweep       []Trial `json:"sweep"`
}

// Trial is a training with one size changed.
type Trial struct {
	Setting      string  `json:"setting"` // such as WorkingSet=256
	TrainSeconds float64 `json:"train_seconds"`
}

var phases = []string{"products", "selection", "transfers", "waits", "host updates"}

// sweptTunings returns each size at a quarter and at four times its default.
func sweptTunings() (settings []string, tunings []gpu.Tuning) {
	for field, value := range reflect.ValueOf(gpu.DefaultTuning()).Fields() {
		for _, size := range []int64{value.Int() / 4, value.Int() * 4} {
			var tuning gpu.Tuning
			reflect.ValueOf(&tuning).Elem().FieldByIndex(field.Index).SetInt(size)
			settings, tunings = append(settings, fmt.Sprint(field.Name, "=", size)), append(tunings, tuning)
		}
	}
	return settings, tunings
}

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
	for _, c := range env.Cases {
		profile, err := profileGPU(ctx, env, c)
		if profile.Split != nil {
			findings.Cases = append(findings.Cases, profile)
		}
		if ctx.Err() != nil {
			return findings, ctx.Err()
		} else if errors.Is(err, trainer.ErrTimeLimit) {
			env.Notef("The GPU's profile of %s ended at the time limit.", c.Name)
		} else if err != nil {
			findings.Failf("%s: %v", c.Name, err)
		}
	}
	return findings, nil
}

// profileGPU measures a case. Its sweep as a whole gets the time limit of one run.
func profileGPU(ctx context.Context, env *harness.Env, c cases.Case) (p Profile, err error) {
	files, err := env.Files(ctx, c.Data, env.Dir)
	if err != nil {
		return p, err
	}
	data, err := libsvm.ReadFile(ctx, files.Train, dataset.Options{Threads: env.Threads})
	if err != nil {
		return p, err
	}
	plain, _, err := trainOnGPU(ctx, env, data, c.Problem, gpu.Options{})
	if err != nil {
		return p, err
	}
	timed, spent, err := trainOnGPU(ctx, env, data, c.Problem, gpu.Options{Timed: true, Tuning: gpu.Tuning{Lanes: 1}})
	if err != nil {
		return p, err
	}
	p = Profile{Case: c.Name, TrainSeconds: plain.Elapsed.Seconds(), Split: map[string]float64{}}
	for i, phase := range []time.Duration{spent.Products, spent.Selection, spent.Transfers, spent.Waits, spent.HostUpdates} {
		p.Split[phases[i]] = phase.Seconds()
	}
	if spent.Products > 0 {
		p.ProductRate = 2 * float64(timed.Entries) * float64(data.X.Stored()) / float64(data.Rows()) / spent.Products.Seconds()
	}
	env.Logf("%s: GPU profile: %s s", c.Name, harness.Figure(p.TrainSeconds))

	settings, tunings := sweptTunings()
	for i, began := 0, time.Now(); i < len(tunings) && time.Since(began) < env.Limit; i++ {
		trial, _, err := trainOnGPU(ctx, env, data, c.Problem, gpu.Options{Tuning: tunings[i]})
		if err != nil {
			return p, fmt.Errorf("%s: %w", settings[i], err)
		}
		got, want := trial.Model.Training.Objective, plain.Model.Training.Objective
		if _, agrees := (cases.Answer{Objective: &got}).Compare(cases.Answer{Objective: &want}); !agrees {
			return p, fmt.Errorf("%s changes the objective from %v to %v", settings[i], want, got)
		}
		p.Sweep = append(p.Sweep, Trial{settings[i], trial.Elapsed.Seconds()})
	}
	return p, nil
}

// trainOnGPU returns the fastest of the repeats, which follow one more run that warms the device.
func trainOnGPU(ctx context.Context, env *harness.Env, data *dataset.Dataset, p svmflags.Problem, setUp gpu.Options) (best *trainer.Result, spent gpu.Timeline, err error) {
	setUp.Threads = env.Threads
	device, err := gpu.OpenWith(ctx, 0, setUp)
	if err != nil {
		return nil, spent, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	options := p.Options()
	options.Backend, options.Threads, options.TimeLimit = device, env.Threads, env.Limit
	for range 1 + env.Repeats {
		result, err := trainer.Train(ctx, data, options)
		if err != nil {
			return nil, spent, err
		}
		if timeline := device.TakeTimeline(); best == nil || result.Elapsed < best.Elapsed {
			best, spent = result, timeline
		}
	}
	return best, spent, nil
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	sweep := harness.Table{Title: "Training time with one size changed, over that with the defaults", Header: []string{"setting"}, Labels: 1}
	split := harness.Table{
		Title:  fmt.Sprintf("Seconds on %s, where cuBLAS does %s Gflop/s", f.Device.Name, harness.Figure(f.CuBLASRate/1e9)),
		Header: slices.Concat([]string{"case", "train"}, phases, []string{"products, % of cuBLAS"}), Labels: 1,
		Notes: []string{"The phases come from a run on one lane. The host's waits overlap the first three."},
	}
	if f.Device.Simulated {
		split.Notes = append(split.Notes, "This device is a test double: its times mean nothing.")
	}
	for _, p := range f.Cases {
		cells := []string{p.Case, harness.Figure(p.TrainSeconds)}
		for _, phase := range phases {
			cells = append(cells, harness.Figure(p.Split[phase]))
		}
		split.Add(append(cells, harness.Figure(100*p.ProductRate/f.CuBLASRate))...)
		sweep.Header = append(sweep.Header, p.Case)
	}
	settings, _ := sweptTunings()
	for i, setting := range settings {
		cells := make([]string, len(f.Cases))
		for column, p := range f.Cases {
			if i < len(p.Sweep) {
				cells[column] = harness.Figure(p.Sweep[i].TrainSeconds / p.TrainSeconds)
			}
		}
		sweep.Add(append([]string{setting}, cells...)...)
	}
	return []harness.Table{sweep, split}
}
