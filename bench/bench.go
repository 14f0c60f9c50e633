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
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Config says what to measure.
type Config struct {
	// Program is the path of the gputrain command to measure.
	Program string
	// Suites names the suites to run; none is the first of Suites.
	Suites []string

	// Cases are the kernel SVM's problems. DataDir holds their files.
	Cases   []Case
	DataDir string
	// Only limits the suite "sgd" to these data sets and kinds of Shape.
	Only []string
	// ReadMegabytes lists the sizes of the files that time the readers; none is 50 and 500.
	ReadMegabytes []int

	// Devices lists values of --device; none is the CPU, and the GPU if there is one.
	Devices []string
	// Solvers lists values of --solver; none is the default solver.
	Solvers []string
	// Threads is given to every contender; 0 is all cores.
	Threads int
	// PeakFlops returns a device's measured float32 rate, or 0 if that is not known. It may be nil.
	PeakFlops func(device string) float64

	// Peers are programs with the command line of LIBSVM's svm-train, each as PATH or NAME=PATH.
	Peers []string
	// Python is an interpreter in which to look for peers; "" is none.
	Python string
	// PeerCacheMB is the size of the kernel cache that peers may use.
	PeerCacheMB int

	// Limit stops any one run.
	Limit time.Duration
	// Repeats is the number of runs of which the fastest counts.
	Repeats int
	// Progress, if not nil, receives a line about each step.
	Progress func(line string)
}

// Suite is one family of measurements.
type Suite struct {
	Name string
	// Run returns what it has measured so far, if anything, beside an error.
	Run func(ctx context.Context, env *Env) (Findings, error)
}

// Suites lists the suites, the default first.
func Suites() []Suite {
	return []Suite{
		{"svm", runSVM},
		{"read", runRead},
		{"sgd", runSGD},
		{"stream", runStream},
		{"tune", runTune}, // It loads data, so it follows those that measure memory.
		{"steps", runSteps},
		{"gpu", runGPU}, // It must stay last.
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

// Findings are a suite's results. They marshal to JSON.
type Findings interface {
	// Tables returns the results for reading, the shortest summary last.
	Tables() []Table
	// Faults describes each run of gputrain that failed or gave a wrong answer.
	Faults() []string
}

// Report holds the findings of one run.
type Report struct {
	System  string              `json:"system"`
	Threads int                 `json:"threads"`
	Notes   []string            `json:"notes,omitempty"`
	Suites  map[string]Findings `json:"suites"`
}

// Env is what the suites of one run share.
type Env struct {
	Config
	// Dir is a scratch folder, removed after the run.
	Dir    string
	report *Report
}

// Logf reports progress.
func (e *Env) Logf(format string, args ...any) {
	if e.Progress != nil {
		e.Progress(fmt.Sprintf(format, args...))
	}
}

// Notef adds a remark to the report, such as why a contender is absent.
func (e *Env) Notef(format string, args ...any) {
	e.report.Notes = append(e.report.Notes, fmt.Sprintf(format, args...))
}

// Validate reports the first setting that is out of range.
func (c *Config) Validate() error {
	for _, name := range c.Suites {
		if !slices.Contains(SuiteNames(), name) {
			return fmt.Errorf("unknown suite %q: choose from %s", name, strings.Join(SuiteNames(), ", "))
		}
	}
	switch {
	case c.Limit <= 0:
		return errors.New("the time limit must be positive")
	case c.Repeats < 1:
		return errors.New("there must be at least one repeat")
	case c.Threads < 0:
		return errors.New("the number of threads must not be negative")
	case c.PeerCacheMB < 1:
		return errors.New("the peers' cache must be at least 1 MB")
	}
	return nil
}

// Run runs the suites. After an error, a cancelled context included, the report may still hold
// what was measured before it.
func Run(ctx context.Context, config Config) (report *Report, err error) {
	if err := config.Validate(); err != nil {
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
	report = &Report{System: runtime.GOOS + "/" + runtime.GOARCH, Threads: config.Threads, Suites: map[string]Findings{}}
	env := &Env{Config: config, Dir: dir, report: report}
	if len(env.Devices) == 0 {
		if env.Devices, err = env.findDevices(ctx); err != nil {
			return nil, err
		}
	}
	for _, suite := range Suites() {
		if !slices.Contains(config.Suites, suite.Name) {
			continue
		}
		findings, err := suite.Run(ctx, env)
		if findings != nil {
			report.Suites[suite.Name] = findings
		}
		if err != nil {
			return report, err
		}
	}
	return report, nil
}

func (r *Report) findings() (all []Findings) {
	for _, name := range SuiteNames() {
		if findings := r.Suites[name]; findings != nil {
			all = append(all, findings)
		}
	}
	return all
}

// Faults describes each run of gputrain that failed or gave a wrong answer.
func (r *Report) Faults() (faults []string) {
	for _, findings := range r.findings() {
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
	for _, findings := range r.findings() {
		for _, table := range findings.Tables() {
			fmt.Fprintf(&text, "\n%s", table)
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}
