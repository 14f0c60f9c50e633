// Package svm is the suite that trains and scores kernel SVMs with gputrain and with each peer.
package svm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
)

// Status says how a run ended.
type Status string

// The ways for a run to end.
const (
	Right       Status = "right"       // it has the reference answer
	Wrong       Status = "wrong"       // it has another
	Unchecked   Status = "unchecked"   // there is nothing to compare it with
	OverLimit   Status = "over limit"  // TrainSeconds is the limit
	Unsupported Status = "unsupported" // the contender does not offer this problem
	Failed      Status = "failed"
)

func (s Status) finished() bool { return s == Right || s == Wrong || s == Unchecked }

// Result is one contender's run on one case.
type Result struct {
	Contender string `json:"contender"`
	Peer      bool   `json:"peer"`
	Status    Status `json:"status"`
	// Detail is the cause of a failure, or the input form that suited a peer best.
	Detail string `json:"detail,omitempty"`
	harness.SVMRun

	// OverFloor is the number of kernel values computed, over rows × support vectors summed over
	// class pairs. PeakShare is the arithmetic of their products over the device's peak rate.
	OverFloor float64 `json:"entries_over_floor,omitempty"`
	PeakShare float64 `json:"share_of_peak,omitempty"`

	ownProblem bool // the solver's optimum is not the reference's
}

// CaseResults holds every contender's result on a case.
type CaseResults struct {
	cases.Case
	Results []Result `json:"results"`
}

// Findings are the suite's results.
type Findings struct {
	Cases    []CaseResults `json:"cases"`
	Speedups []Speedup     `json:"speedups"`
	harness.Failures
}

// trial is a case that is ready to run and to be judged.
type trial struct {
	*harness.Trial
	// yardstick is the reference, or without one the first answer that any contender gave.
	yardstick cases.Answer
}

var errUnsupported = errors.New("unsupported")

// contender trains on a case and scores the model. It is called once for each repeat.
type contender struct {
	name string
	peer bool
	run  func(ctx context.Context, t *trial) (Result, error)
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	if len(env.Cases) == 0 {
		return nil, errors.New("there is no case to run")
	}
	contenders, err := findContenders(ctx, env)
	if err != nil {
		return nil, err
	}
	findings := &Findings{}
	err = env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
		results, err := runCase(ctx, env, &trial{Trial: t, yardstick: t.Reference}, contenders)
		if err == nil {
			findings.Cases = append(findings.Cases, CaseResults{*t.Case, results})
		}
		return err
	})
	findings.Speedups = speedups(findings.Cases)
	return findings, err
}

func runCase(ctx context.Context, env *harness.Env, t *trial, contenders []contender) (results []Result, _ error) {
	for _, contender := range contenders {
		result := repeat(ctx, env, t, contender)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if t.yardstick == (cases.Answer{}) && result.Status.finished() && !result.ownProblem {
			t.yardstick = result.Answer
		}
		env.Logf("%s: %s: %s", t.Name, contender.name, result.brief())
		results = append(results, result)
	}
	return results, nil
}

// repeat returns the fastest of a contender's runs. It stops at one that does not give the answer.
func repeat(ctx context.Context, env *harness.Env, t *trial, c contender) (best Result) {
	for i := range env.Repeats {
		result, err := c.run(ctx, t)
		result.Contender, result.Peer = c.name, c.peer
		result.judge(t, err, env.Limit.Seconds())
		switch {
		case i > 0 && result.Status == OverLimit:
			return best
		case result.Status != Right && result.Status != Unchecked:
			return result
		case i == 0:
			best = result
		}
		predictSeconds := min(best.PredictSeconds, result.PredictSeconds)
		if result.TrainSeconds < best.TrainSeconds {
			best = result
		}
		best.PredictSeconds = predictSeconds
	}
	return best
}

func (r *Result) judge(t *trial, err error, limit float64) {
	compared, agrees := r.Compare(t.yardstick)
	switch {
	case errors.Is(err, harness.ErrOverLimit):
		r.Status, r.TrainSeconds = OverLimit, limit
	case errors.Is(err, errUnsupported):
		r.Status = Unsupported
	case err != nil:
		r.Status, r.Detail = Failed, err.Error()
	case !compared || r.ownProblem:
		r.Status = Unchecked
	case agrees:
		r.Status = Right
	default:
		r.Status = Wrong
	}
}

// Faults describes each case that was not measured, and each run of gputrain that failed or gave a wrong answer.
func (f *Findings) Faults() []string {
	faults := slices.Clone(f.List)
	for _, c := range f.Cases {
		for _, r := range c.Results {
			if !r.Peer && (r.Status == Wrong || r.Status == Failed) {
				faults = append(faults, fmt.Sprintf("%s: %s: %s", c.Name, r.Contender, r.brief()))
			}
		}
	}
	return faults
}

// betterThan ranks a peer's runs: one with the answer, then one that at least finished, then by time.
func (r *Result) betterThan(other Result) bool {
	rank := map[Status]int{Right: 3, Unchecked: 3, Wrong: 2, OverLimit: 1}
	if rank[r.Status] != rank[other.Status] {
		return rank[r.Status] > rank[other.Status]
	}
	return r.TrainSeconds < other.TrainSeconds
}
