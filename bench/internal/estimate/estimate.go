// Package estimate is the suite that sets the cost model's estimates beside measured times.
package estimate

import (
	"context"
	"fmt"
	"math"

	"gputrain/bench/internal/harness"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/trainer"
)

// goodFactor is how far from the measured time an estimate may lie, and still count as good.
const goodFactor = 2

// Findings are the suite's results.
type Findings struct {
	Cases []Result `json:"cases"`
	harness.Failures
}

// Result holds the times of one case on the CPU. Each is the least of the repeats.
type Result struct {
	Case      string  `json:"case"`
	Estimated float64 `json:"estimated_seconds"`
	Measured  float64 `json:"train_seconds"`
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	findings := &Findings{}
	return findings, env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
		env.Logf("%s: estimating and training", t.Name)
		data, err := env.Load(ctx, t.Train)
		if err != nil {
			return err
		}
		options := t.Problem.Options()
		options.Threads = env.Threads
		result := Result{Case: t.Name, Estimated: math.Inf(1), Measured: math.Inf(1)}
		for range max(1, env.Repeats) {
			estimated, err := trainer.EstimateTime(ctx, data, options)
			if err != nil {
				return err
			}
			trained, err := env.Train(ctx, data, t.Problem, cpu.New(parallel.NewPool(env.Threads)))
			if err != nil {
				return err
			}
			result.Estimated = min(result.Estimated, estimated.Seconds())
			result.Measured = min(result.Measured, trained.Elapsed.Seconds())
		}
		findings.Cases = append(findings.Cases, result)
		return nil
	})
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{Title: "Estimated training times on the CPU", Labels: 1, Header: []string{"case", "estimated s", "train s", "ratio"}}
	good := 0
	for _, c := range f.Cases {
		table.Add(c.Case, harness.Figure(c.Estimated), harness.Figure(c.Measured), harness.Figure(c.Estimated/c.Measured))
		if max(c.Estimated, c.Measured) <= goodFactor*min(c.Estimated, c.Measured) {
			good++
		}
	}
	table.Notes = []string{fmt.Sprintf("%d of %d estimates are within a factor of %d.", good, len(f.Cases), goodFactor)}
	return []harness.Table{table}
}
