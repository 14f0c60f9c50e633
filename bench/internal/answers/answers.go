// Package answers is the suite that checks each case's reference answer on each device. It works in this
// process, so that a GPU starts once for all cases. The suite "wheel" does the same through the Python package.
package answers

import (
	"context"
	"errors"
	"fmt"

	"gputrain/backend"
	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/trainer"
)

// Findings are the suite's results.
type Findings struct {
	Results []Result `json:"results"`
	harness.Failures
}

// Result is the answer to one case on one device.
type Result struct {
	Case   string `json:"case"`
	Device string `json:"device"`
	Status string `json:"status"` // right or wrong
	cases.Answer
	TrainSeconds float64 `json:"train_seconds"`
}

// Run runs the suite. A case that has no reference, or reaches the time limit, is a failure.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	findings := &Findings{}
	for _, name := range env.Devices {
		choice, err := trainer.OpenDevice(ctx, name, env.Threads, 0)
		if err != nil {
			return findings, err
		}
		err = env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
			return findings.check(env, t, choice.Device.Name(), func() (Result, error) { return solve(ctx, env, t, choice.Device) })
		})
		if err := errors.Join(err, choice.Device.Close()); err != nil {
			return findings, err
		}
	}
	return findings, nil
}

// check compares what run finds on a device with the reference.
func (f *Findings) check(env *harness.Env, t *harness.Trial, device string, run func() (Result, error)) error {
	if t.Reference == (cases.Answer{}) {
		return errors.New("it has no reference answer")
	}
	result, err := run()
	if err != nil {
		return fmt.Errorf("on %s: %w", device, err)
	}
	if compared, agrees := result.Compare(t.Reference); compared && agrees {
		result.Status = "right"
		env.Logf("%s: %s: right, %s s", t.Name, result.Device, harness.Figure(result.TrainSeconds))
	} else {
		result.Status = "wrong"
		err = fmt.Errorf("%s gives %s, and the reference is %s", result.Device, result.Describe(), t.Reference.Describe())
	}
	f.Results = append(f.Results, result)
	return err
}

// solve trains on a case, and scores the model on its test rows.
func solve(ctx context.Context, env *harness.Env, t *harness.Trial, device backend.Device) (Result, error) {
	result := Result{Case: t.Name, Device: device.Name()}
	data, err := env.Load(ctx, t.Train)
	if err != nil {
		return result, err
	}
	trained, err := env.Train(ctx, data, t.Problem, device)
	if err != nil {
		return result, err
	}
	m := trained.Model
	result.Objective, result.TrainSeconds = new(m.Training.Objective), trained.Elapsed.Seconds()
	if m.Task == dataset.OneClass {
		return result, nil
	}
	if data, err = env.Load(ctx, t.Test); err != nil {
		return result, err
	}
	evaluation, err := env.Evaluate(ctx, m, data, device)
	if err != nil {
		return result, err
	}
	if m.Task == dataset.Regress {
		result.RMSE = new(evaluation.RMSE())
	} else {
		result.Accuracy = new(evaluation.Accuracy())
	}
	return result, nil
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{Title: "Reference answers", Header: []string{"case", "device", "answer", "found", "train s"}, Labels: 4}
	for _, r := range f.Results {
		table.Add(r.Case, r.Device, r.Status, r.Describe(), harness.Figure(r.TrainSeconds))
	}
	return []harness.Table{table}
}
