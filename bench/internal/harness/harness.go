// Package harness holds what the suites share: their settings, data files, child processes and tables.
package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gputrain/bench/cases"
	"gputrain/dataset"
	"gputrain/internal/simd"
)

// Config says what to measure.
type Config struct {
	// Program is the path of the gputrain command to measure.
	Program string
	// Suites names the suites to run; none is "svm".
	Suites []string

	// Cases are the kernel SVM's problems. DataDir holds their files.
	Cases   []cases.Case
	DataDir string
	// Reading says how to read a case's file that is not NAME.train. TrainFlags say the same, and may give
	// the task, as flags of `gputrain train`.
	Reading    dataset.Options
	TrainFlags []string
	// Only limits the suites "sgd" and "tables" to these data sets and kinds of shape, and "large" to these parts.
	Only []string
	// Shrink divides the sizes of the suite "large"; 0 is 1.
	Shrink int
	// ReadMegabytes lists the sizes of the files that time the readers; none is 50 and 500.
	ReadMegabytes []int

	// Devices lists values of --device; none is the CPU, and the GPU if there is one.
	Devices []string
	// Levels lists instruction sets, each of which the suite "svm" runs on the CPU; none is that of this process.
	Levels []string
	// Solvers lists values of --solver; none is the default solver.
	Solvers []string
	// Threads is given to every contender; 0 is all cores.
	Threads int
	// PeakFlops returns a device's measured float32 rate, or 0 if that is not known. It may be nil.
	PeakFlops func(device string) float64

	// Peers are programs with the command line of LIBSVM's svm-train, each as PATH or NAME=PATH.
	Peers []string
	// LPDSVM is the path of LPD-SVM's program cpu-svm; "" is none.
	LPDSVM string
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

// Validate reports the first setting that is out of range.
func (c *Config) Validate() error {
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
	for _, level := range c.Levels {
		if !slices.Contains(simd.Levels(), simd.Level(level)) {
			return fmt.Errorf("the instruction sets of this processor are %v, and not %q", simd.Levels(), level)
		}
	}
	return nil
}

// Findings are a suite's results. They marshal to JSON.
type Findings interface {
	// Tables returns the results for reading, the shortest summary last.
	Tables() []Table
	// Faults describes each run of gputrain that failed or gave a wrong answer.
	Faults() []string
}

// Failures gives a suite's findings their method Faults.
type Failures struct {
	List []string `json:"failures,omitempty"`
}

// Failf records a failure.
func (f *Failures) Failf(format string, args ...any) {
	f.List = append(f.List, fmt.Sprintf(format, args...))
}

// Faults implements Findings.
func (f *Failures) Faults() []string { return f.List }

// Env is what the suites of one run share.
type Env struct {
	Config
	// Dir is a scratch folder, removed after the run.
	Dir string
	// Notes are remarks for the report, such as why a contender is absent.
	Notes []string
	// Level is the instruction set that child processes are held to; "" is that of this process.
	Level simd.Level
}

// Logf reports progress.
func (e *Env) Logf(format string, args ...any) {
	if e.Progress != nil {
		e.Progress(fmt.Sprintf(format, args...))
	}
}

// Notef adds a remark to the report, unless that has it already.
func (e *Env) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}
