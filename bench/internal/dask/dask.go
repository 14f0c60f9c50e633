// Package dask is the suite that fits the Python package's SGDClassifier on a local Dask cluster, beside one process.
package dask

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gputrain/bench/internal/harness"
)

//go:embed measure.py
var script []byte

// mostExcess is the share by which H may lie above that of one process on the same landmarks.
const mostExcess = 1e-3

type object = map[string]any

// problem is a data set, and the parameters of the estimator.
type problem struct {
	name       string
	data       string // NAME of NAME.train; empty for the shape ridge
	rows       int    // of ridge
	parameters object
}

func problems(shrink int) []problem {
	rbf := func(loss string, gamma, alpha float64) object {
		return object{"kernel": "rbf", "landmarks": 1024, "loss": loss, "gamma": gamma, "alpha": alpha}
	}
	ridgeRows := 10_000_000 / max(1, shrink)
	return []problem{
		{name: "a9a-linear", data: "a9a", parameters: object{}},
		{name: "a9a", data: "a9a", parameters: rbf("hinge", 0.05, 3e-5)},
		{name: "ijcnn1", data: "ijcnn1", parameters: rbf("hinge", 2, 6e-7)},
		{name: "ridge", rows: ridgeRows, parameters: rbf("log_loss", 0.05, 1e-7)},
		{name: "ridge-hinge", rows: ridgeRows, parameters: rbf("hinge", 0.05, 1e-7)},
	}
}

// setting is one way to fit a problem. Each worker has one thread, and the client or the one process has two.
type setting struct {
	name           string
	workers        int
	sorted, killed bool
	tenth          bool // of the rows, for the client's memory
}

const oneProcess, oneWorker, twoWorkers = "one process", "one worker", "two workers"

func (p *problem) settings() []setting {
	settings := []setting{
		{name: oneProcess}, {name: twoWorkers, workers: 2},
		{name: "one killed", workers: 2, killed: true}, {name: "sorted by class", workers: 2, sorted: true},
	}
	if p.data == "" {
		settings = append(settings, setting{name: oneWorker, workers: 1}, setting{name: "a tenth of the rows", workers: 2, tenth: true})
	}
	return settings
}

// Findings are the suite's results.
type Findings struct {
	Fits []Fit `json:"fits"`
	harness.Failures
}

// Fit is one problem in one setting.
type Fit struct {
	Problem   string  `json:"problem"`
	Setting   string  `json:"setting"`
	Seconds   float64 `json:"seconds"`
	PeakBytes float64 `json:"peak_bytes"` // of the client, which also runs the scheduler

	// These are the estimator's traffic_.
	Rounds      int     `json:"rounds"`
	SentBytes   float64 `json:"sent_bytes"`
	AnswerBytes float64 `json:"answer_bytes"`

	Verdict
}

// Verdict is a model's H, and that to which one process then takes it, at a tenth of the tolerance.
type Verdict struct {
	Objective float64 `json:"objective"`
	Reference float64 `json:"reference"`
}

func (v Verdict) excess() float64 { return v.Objective/v.Reference - 1 }

// Run runs the suite, on the package gputrain that the interpreter finds.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	if env.Python == "" {
		return nil, errors.New("the suite dask needs a Python interpreter")
	}
	if err := os.WriteFile(scriptPath(env), script, 0o600); err != nil {
		return nil, err
	}
	findings := &Findings{}
	for _, p := range problems(env.Shrink) {
		if env.Only != nil && !slices.Contains(env.Only, p.name) {
			continue
		}
		request := object{"path": "", "rows": p.rows, "parameters": p.parameters}
		if p.data != "" {
			files, err := env.FindFiles(p.data)
			if err != nil {
				env.Notef("%s was not measured: %v", p.name, err)
				continue
			}
			request["path"] = files.Train
		}
		if err := findings.measure(ctx, env, &p, request); ctx.Err() != nil {
			return findings, ctx.Err()
		} else if err != nil {
			findings.Failf("%s: %v", p.name, err)
		}
	}
	return findings, nil
}

// scriptPath names a file, since the processes of a cluster import the main module again.
func scriptPath(env *harness.Env) string { return filepath.Join(env.Dir, "measure.py") }

func runScript(ctx context.Context, env *harness.Env, common, own object, reply any) error {
	request := maps.Clone(common)
	maps.Copy(request, own)
	text, err := json.Marshal(request)
	if err == nil {
		_, err = env.ExecJSON(ctx, env.Limit, reply, env.Python, scriptPath(env), string(text))
	}
	return err
}

func (f *Findings) measure(ctx context.Context, env *harness.Env, p *problem, request object) error {
	var models []string
	var judged []int // the places of their fits
	for i, s := range p.settings() {
		env.Logf("%s: %s", p.name, s.name)
		model := filepath.Join(env.Dir, fmt.Sprintf("model-%d.pickle", i))
		own := object{"workers": s.workers, "sorted": s.sorted, "killed": s.killed, "model": model}
		if s.tenth {
			own["rows"] = p.rows / 10
		} else {
			models, judged = append(models, model), append(judged, len(f.Fits))
		}
		fit := Fit{Problem: p.name, Setting: s.name}
		if err := runScript(ctx, env, request, own, &fit); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		env.Logf("%s: %s: %.3g s, %d rounds", p.name, s.name, fit.Seconds, fit.Rounds)
		f.Fits = append(f.Fits, fit)
	}
	var verdicts []Verdict
	if err := runScript(ctx, env, request, object{"models": models}, &verdicts); err != nil {
		return err
	}
	for i, verdict := range verdicts {
		fit := &f.Fits[judged[i]]
		if fit.Verdict = verdict; fit.Setting != oneProcess && !(verdict.excess() <= mostExcess) {
			f.Failf("%s, %s: H is %.3f%% above that of one process", p.name, fit.Setting, 100*verdict.excess())
		}
	}
	return nil
}

func (f *Findings) seconds(problem, setting string) float64 {
	for _, fit := range f.Fits {
		if fit.Problem == problem && fit.Setting == setting {
			return fit.Seconds
		}
	}
	return 0
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	fits := harness.Table{
		Title: "SGDClassifier on a Dask cluster", Labels: 2,
		Header: []string{"problem", "setting", "seconds", "rounds", "kB to a worker", "kB from a partition", "client MB", "H", "excess"},
		Notes:  []string{"The excess is over the H that one process reaches on the same landmarks, at a tenth of the tolerance."},
	}
	speed := harness.Table{
		Title: "Two workers of one thread", Labels: 1, Header: []string{"problem", "speed-up over one", "time over one process of two threads"},
	}
	for _, fit := range f.Fits {
		cells := []string{
			fit.Problem, fit.Setting, harness.Figure(fit.Seconds), strconv.Itoa(fit.Rounds),
			harness.Figure(fit.SentBytes / 1e3), harness.Figure(fit.AnswerBytes / 1e3), harness.Figure(fit.PeakBytes / 1e6),
		}
		if fit.Reference != 0 {
			cells = append(cells, fmt.Sprintf("%.6f", fit.Objective), fmt.Sprintf("%.3f%%", 100*fit.excess()))
		}
		fits.Add(cells...)
		if fit.Setting == oneWorker {
			two := f.seconds(fit.Problem, twoWorkers)
			speed.Add(fit.Problem, harness.Quotient(fit.Seconds, two), harness.Quotient(two, f.seconds(fit.Problem, oneProcess)))
		}
	}
	return []harness.Table{fits, speed}
}
