// Package read is the suite that times the readers on generated files.
package read

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
)

// Findings are the suite's results.
type Findings struct {
	Results []Result `json:"results"`
}

// Result is the reading of one generated file.
type Result struct {
	Format    string       `json:"format"`
	Bytes     int          `json:"bytes"` // before compression
	Rows      int          `json:"rows"`
	Seconds   float64      `json:"seconds"`
	PeakBytes int64        `json:"peak_bytes"`
	Fault     string       `json:"fault,omitempty"`
	Peer      peer.Reading `json:"peer,omitzero"`
}

// Faults implements harness.Findings.
func (f *Findings) Faults() (faults []string) {
	for _, r := range f.Results {
		if r.Fault != "" {
			faults = append(faults, fmt.Sprintf("reading %d MB of %s: %s", r.Bytes/1e6, r.Format, r.Fault))
		}
	}
	return faults
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{
		Title: "Reading a whole file", Labels: 1,
		Header: []string{"format", "MB", "rows", "seconds", "MB/s", "peak MB", "peer", "its seconds"},
		Notes:  []string{fmt.Sprintf("Rows have %d numbers with six decimals. Sizes are before compression.", runFeatures)},
	}
	for _, r := range f.Results {
		megabytes := float64(r.Bytes) / 1e6
		if r.Fault != "" {
			table.Add(r.Format, harness.Figure(megabytes), strconv.Itoa(r.Rows), "failed")
			continue
		}
		table.Add(r.Format, harness.Figure(megabytes), strconv.Itoa(r.Rows), harness.Figure(r.Seconds), harness.Figure(megabytes/r.Seconds),
			harness.Figure(float64(r.PeakBytes)/1e6), r.Peer.Name, harness.Figure(r.Peer.Seconds))
	}
	return []harness.Table{table}
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	findings, rows, sizes := &Findings{}, newRun(), env.ReadMegabytes
	if len(sizes) == 0 {
		sizes = []int{50, 500}
	}
	for _, kind := range fileKinds() {
		write, runBytes, err := kind.prepare(ctx, rows)
		if errors.Is(err, exec.ErrNotFound) {
			env.Notef("%s was not measured: %v", kind.name, err)
			continue
		} else if err != nil {
			return findings, err
		}
		for k, megabytes := range sizes {
			env.Logf("reading %d MB of %s", megabytes, kind.name)
			runs, path := max(1, (megabytes*1e6+runBytes/2)/runBytes), filepath.Join(env.Dir, "rows."+kind.extension)
			file, err := os.Create(path)
			if err != nil {
				return findings, err
			}
			if err := errors.Join(write(file, runs), file.Close()); err != nil {
				return findings, err
			}
			result := Result{Format: kind.name, Bytes: runs * runBytes, Rows: runs * runRows}
			if err := timeReading(ctx, env, path, &result); err != nil {
				result.Fault = err.Error()
			}
			if k == 0 && env.Python != "" && slices.Contains([]string{"svm", "csv", "arff", "parquet", "npy"}, kind.extension) {
				if result.Peer, err = peer.ReadFile(ctx, env, path); err != nil {
					env.Notef("No peer read %s: %v", kind.name, err)
				}
			}
			if err := errors.Join(ctx.Err(), os.Remove(path)); err != nil {
				return findings, err
			}
			findings.Results = append(findings.Results, result)
		}
	}
	return findings, nil
}

func timeReading(ctx context.Context, env *harness.Env, path string, result *Result) error {
	arguments := []string{"read", "--json", "--quiet", "--threads=" + strconv.Itoa(env.Threads), path}
	if filepath.Ext(path) == ".npy" {
		arguments = append(arguments, "--unlabelled")
	}
	for range env.Repeats {
		var reply struct {
			Rows, Features int
			Seconds        float64 `json:"read_seconds"`
		}
		process, err := env.ExecJSON(ctx, env.Limit, &reply, env.Program, arguments...)
		if err != nil {
			return err
		}
		if reply.Rows != result.Rows || reply.Features != runFeatures {
			return fmt.Errorf("it gave %d rows of %d features", reply.Rows, reply.Features)
		}
		if result.Seconds == 0 || reply.Seconds < result.Seconds {
			result.Seconds, result.PeakBytes = reply.Seconds, process.PeakBytes
		}
	}
	return nil
}
