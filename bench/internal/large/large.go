// Package large is the suite for data that is too large for an exact SVM to be quick. It measures kernel models on
// landmarks beside their peers, and the time left that a long exact fit reports.
package large

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gputrain/bench/internal/harness"
)

// part is one group of measurements, which Config.Only can name.
type part struct {
	name    string
	measure func(*suite, context.Context) error
}

// parts lists the parts. Those that load data come last, since that would count in the peak memory of later children.
func parts() []part {
	return []part{
		{"learned", (*suite).learned}, {"plain", (*suite).plain}, {"stream", (*suite).stream},
		{"flights", (*suite).flights}, {"newton", (*suite).newton}, {"time-left", (*suite).timeLeft},
	}
}

// Findings are the suite's results.
type Findings struct {
	Runs    []Result `json:"runs"`
	Targets []Target `json:"targets"`
	harness.Failures
}

// Result is one contender's training on one data set.
type Result struct {
	Part      string `json:"part"`
	Data      string `json:"data"`
	Contender string `json:"contender"`
	Landmarks int    `json:"landmarks,omitempty"`
	harness.ScoredRun
}

// Target is a figure that the project aims at, beside the one that was measured. A miss is no failure.
type Target struct {
	Part     string `json:"part"`
	Wanted   string `json:"wanted"`
	Measured string `json:"measured"`
	Met      bool   `json:"met"`
}

// suite is one run of it.
type suite struct {
	*Findings
	env   *harness.Env
	part  string         // in progress
	ridge *harness.Files // of a million rows, once they are written
}

// Run runs the suite, on the first device.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	var names []string
	for _, p := range parts() {
		names = append(names, p.name)
	}
	for _, name := range env.Only {
		if !slices.Contains(names, name) && len(env.Suites) == 1 {
			return nil, fmt.Errorf("the suite has no part %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	if env.Shrink > 1 {
		env.Notef("The large data has 1/%d of its rows, so the targets are not those of the full sizes.", env.Shrink)
	}
	s := &suite{Findings: &Findings{}, env: env}
	for _, p := range parts() {
		if env.Only != nil && !slices.Contains(env.Only, p.name) {
			continue
		}
		s.part = p.name
		err := p.measure(s, ctx)
		if ctx.Err() != nil {
			return s.Findings, ctx.Err()
		}
		if err != nil {
			s.Failf("%s: %v", p.name, err)
		}
	}
	return s.Findings, nil
}

// shrunk returns a number of rows as the configuration scales it.
func (s *suite) shrunk(rows int) int { return max(100, rows/max(1, s.env.Shrink)) }

func (s *suite) modelPath() string { return filepath.Join(s.env.Dir, "large.model") }

// trained is what the suite reads of a training's JSON.
type trained struct {
	harness.ScoredRun
	Landmarks     int
	Gamma, Lambda float64
}

// descend trains an RBF model on landmarks, scores it on the test file, and records the result.
func (s *suite) descend(ctx context.Context, data string, files harness.Files, flags ...string) (t trained, err error) {
	contender := strings.Join(append([]string{"gputrain"}, flags...), " ")
	s.env.Logf("%s: %s", data, contender)
	device := s.env.Devices[0]
	arguments := slices.Concat([]string{"--solver=sgd", "--kernel=rbf"}, flags, []string{files.Train, s.modelPath()})
	for range s.env.Repeats {
		var again trained
		process, err := s.env.Gputrain(ctx, &again, "train", device, arguments...)
		if err != nil {
			return t, fmt.Errorf("%s on %s: %w", contender, data, err)
		}
		again.CommandSeconds, again.PeakBytes = process.Seconds, process.PeakBytes
		if t.Seconds == 0 || again.Seconds < t.Seconds {
			t = again
		}
	}
	if _, err := s.env.Gputrain(ctx, &t.ScoredRun, "predict", device, files.Test, s.modelPath()); err != nil {
		return t, err
	}
	s.Runs = append(s.Runs, Result{s.part, data, contender, t.Landmarks, t.ScoredRun})
	return t, nil
}

// addPeer records a peer's run, and reports whether it gave a time. One that failed leaves a note.
func (s *suite) addPeer(data, name string, landmarks int, run *harness.ScoredRun, err error) bool {
	if errors.Is(err, harness.ErrOverLimit) {
		*run = harness.ScoredRun{Seconds: s.env.Limit.Seconds(), OverLimit: true}
	} else if err != nil {
		s.env.Notef("%s failed on %s: %v", name, data, err)
		return false
	}
	s.Runs = append(s.Runs, Result{s.part, data, name, landmarks, *run})
	return true
}

func (s *suite) target(wanted, measured string, met bool) {
	s.Targets = append(s.Targets, Target{s.part, wanted, measured, met})
}

func (s *suite) wantAccuracy(of string, accuracy, least float64) {
	s.target(fmt.Sprintf("%s: %s or more", of, percent(least)), percent(accuracy), accuracy >= least)
}

func (s *suite) wantPeakBelow(run harness.ScoredRun, megabytes float64) {
	if peak := float64(run.PeakBytes) / 1e6; peak > 0 {
		s.target(fmt.Sprintf("under %g MB", megabytes), harness.Figure(peak)+" MB", peak < megabytes)
	}
}

func (s *suite) wantSpeedup(own, peer harness.ScoredRun, name string, least float64) {
	speedup := peer.Seconds / own.Seconds
	s.target(fmt.Sprintf("%g× as fast as %s", least, name), over(peer)+harness.Figure(speedup)+"×", speedup >= least)
}

func over(run harness.ScoredRun) string {
	if run.OverLimit {
		return "over "
	}
	return ""
}

func percent(share float64) string {
	if share == 0 {
		return ""
	}
	return strconv.FormatFloat(100*share, 'f', 2, 64) + "%"
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	runs := harness.Table{
		Title: "Kernel models of large data, on held-out rows", Labels: 3,
		Header: []string{"part", "data", "contender", "landmarks", "accuracy or RMSE", "train s", "command s", "peak MB"},
	}
	for _, r := range f.Runs {
		landmarks, rmse := "", ""
		if r.Landmarks > 0 {
			landmarks = strconv.Itoa(r.Landmarks)
		}
		if r.RMSE > 0 {
			rmse = strconv.FormatFloat(r.RMSE, 'g', 5, 64)
		}
		runs.Add(r.Part, r.Data, r.Contender, landmarks, cmp.Or(percent(r.Accuracy), rmse),
			over(r.ScoredRun)+harness.Figure(r.Seconds), harness.Figure(r.CommandSeconds), harness.Figure(float64(r.PeakBytes)/1e6))
	}
	targets := harness.Table{Title: "Targets", Header: []string{"part", "wanted", "measured", "verdict"}, Labels: 4}
	for _, t := range f.Targets {
		verdict := "missed"
		if t.Met {
			verdict = "met"
		}
		targets.Add(t.Part, t.Wanted, t.Measured, verdict)
	}
	return slices.DeleteFunc([]harness.Table{runs, targets}, func(t harness.Table) bool { return t.Rows == nil })
}
