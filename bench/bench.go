// Package bench runs gputrain and its peers side by side on the same data, and reports their times,
// memory and answers.
//
// Every contender, gputrain included, runs as a child process, so that each has its own peak memory
// and can be stopped at a time limit.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"gputrain/bench/internal/answers"
	"gputrain/bench/internal/dask"
	"gputrain/bench/internal/epoch"
	"gputrain/bench/internal/estimate"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/large"
	"gputrain/bench/internal/onnx"
	"gputrain/bench/internal/profile"
	"gputrain/bench/internal/read"
	"gputrain/bench/internal/sgd"
	"gputrain/bench/internal/steps"
	"gputrain/bench/internal/stream"
	"gputrain/bench/internal/svm"
	"gputrain/bench/internal/tables"
	"gputrain/bench/internal/tune"
)

// Config says what to measure.
type Config = harness.Config

// Suite is one family of measurements.
type Suite struct {
	Name string
	// Run returns what it has measured so far, if anything, beside an error.
	Run func(ctx context.Context, env *harness.Env) (harness.Findings, error)
}

// Suites lists the suites, the default first.
func Suites() []Suite {
	return []Suite{
		{"svm", svm.Run},
		{"read", read.Run},
		{"sgd", sgd.Run},
		{"stream", stream.Run},
		{"tables", tables.Run},
		{"large", large.Run}, // It loads data at its end, so it follows the others that measure memory.
		{"tune", tune.Run},
		{"estimate", estimate.Run},
		{"answers", answers.Run},
		{"wheel", answers.RunInPython},
		{"onnx", onnx.Run},
		{"dask", dask.Run},
		{"steps", steps.Run},
		{"epoch", epoch.Run},
		{"gpu", profile.Run}, // The data that it loads would count in the peak memory of later children.
	}
}

// SuiteNames lists the names of Suites.
func SuiteNames() []string {
	var names []string
	for _, suite := range Suites() {
		names = append(names, suite.Name)
	}
	return names
}

// Report holds the findings of one run.
type Report struct {
	System  string                      `json:"system"`
	Threads int                         `json:"threads"`
	Notes   []string                    `json:"notes,omitempty"`
	Suites  map[string]harness.Findings `json:"suites"`
	inOrder []harness.Findings
}

// Validate reports the first setting that is unknown or out of range.
func Validate(c Config) error {
	for _, name := range c.Suites {
		if !slices.Contains(SuiteNames(), name) {
			return fmt.Errorf("unknown suite %q: choose from %s", name, strings.Join(SuiteNames(), ", "))
		}
	}
	return c.Validate()
}

// Run runs the suites. After an error, a cancelled context included, the report may still hold
// what was measured before it.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	if err := Validate(config); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gputrain-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	config.Threads = cmp.Or(config.Threads, runtime.GOMAXPROCS(0))
	if len(config.Suites) == 0 {
		config.Suites = SuiteNames()[:1]
	}
	report = &Report{System: runtime.GOOS + "/" + runtime.GOARCH, Threads: config.Threads, Suites: map[string]harness.Findings{}}
	env := &harness.Env{Config: config, Dir: dir}
	defer func() { report.Notes = env.Notes }()
	if len(env.Devices) == 0 {
		if env.Devices, err = env.FindDevices(ctx); err != nil {
			return report, err
		}
	}
	for _, suite := range Suites() {
		if !slices.Contains(config.Suites, suite.Name) {
			continue
		}
		findings, err := suite.Run(ctx, env)
		if findings != nil {
			report.Suites[suite.Name] = findings
			report.inOrder = append(report.inOrder, findings)
		}
		if err != nil {
			return report, err
		}
	}
	return report, nil
}

// Faults describes each run of gputrain that failed or gave a wrong answer.
func (r *Report) Faults() (faults []string) {
	for _, findings := range r.inOrder {
		faults = append(faults, findings.Faults()...)
	}
	return faults
}

// String returns the report as tables.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, %d threads\n", r.System, r.Threads)
	for _, note := range r.Notes {
		fmt.Fprintln(&text, note)
	}
	for _, findings := range r.inOrder {
		for _, table := range findings.Tables() {
			fmt.Fprintf(&text, "\n%s", table)
		}
	}
	for _, fault := range r.Faults() {
		fmt.Fprintf(&text, "\nFAIL: %s", fault)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// WriteChart draws the training times of the suite "svm" as SVG.
func (r *Report) WriteChart(w io.Writer) error {
	findings, _ := r.Suites["svm"].(*svm.Findings)
	return findings.WriteChart(w)
}
