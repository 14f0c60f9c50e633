package bench

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

//go:embed read.py
var readScript []byte

// ReadFindings are the results of the suite that times the readers.
type ReadFindings struct {
	Results []ReadResult `json:"results"`
}

// ReadResult is the reading of one generated file.
type ReadResult struct {
	Format    string  `json:"format"`
	Bytes     int     `json:"bytes"` // before compression
	Rows      int     `json:"rows"`
	Seconds   float64 `json:"seconds"`
	PeakBytes int64   `json:"peak_bytes"`
	Fault     string  `json:"fault,omitempty"`
	Peer      struct {
		Name    string  `json:"name"`
		Seconds float64 `json:"seconds"`
	} `json:"peer,omitzero"`
}

// Faults implements Findings.
func (f *ReadFindings) Faults() (faults []string) {
	for _, r := range f.Results {
		if r.Fault != "" {
			faults = append(faults, fmt.Sprintf("reading %d MB of %s: %s", r.Bytes/1e6, r.Format, r.Fault))
		}
	}
	return faults
}

// Tables implements Findings.
func (f *ReadFindings) Tables() []Table {
	table := Table{
		Title: "Reading a whole file", Labels: 1,
		Header: []string{"format", "MB", "rows", "seconds", "MB/s", "peak MB", "peer", "its seconds"},
		Notes:  []string{fmt.Sprintf("Rows have %d numbers with six decimals. Sizes are before compression.", runFeatures)},
	}
	for _, r := range f.Results {
		megabytes := float64(r.Bytes) / 1e6
		if r.Fault != "" {
			table.Add(r.Format, Figure(megabytes), strconv.Itoa(r.Rows), "failed")
			continue
		}
		table.Add(r.Format, Figure(megabytes), strconv.Itoa(r.Rows), Figure(r.Seconds), Figure(megabytes/r.Seconds),
			Figure(float64(r.PeakBytes)/1e6), r.Peer.Name, Figure(r.Peer.Seconds))
	}
	return []Table{table}
}

func runRead(ctx context.Context, env *Env) (Findings, error) {
	findings, rows, sizes := &ReadFindings{}, newRun(), env.ReadMegabytes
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
			result := ReadResult{Format: kind.name, Bytes: runs * runBytes, Rows: runs * runRows}
			if err := env.timeReading(ctx, path, &result); err != nil {
				result.Fault = err.Error()
			}
			if k == 0 && env.Python != "" && slices.Contains([]string{"svm", "csv", "arff", "parquet", "npy"}, kind.extension) {
				if _, err := env.ExecPython(ctx, readScript, map[string]any{"path": path, "limit": env.Limit.Seconds()}, &result.Peer); err != nil {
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

func (e *Env) timeReading(ctx context.Context, path string, result *ReadResult) error {
	arguments := []string{"read", "--json", "--quiet", "--threads=" + strconv.Itoa(e.Threads), path}
	if filepath.Ext(path) == ".npy" {
		arguments = append(arguments, "--unlabelled")
	}
	for range e.Repeats {
		var reply struct {
			Rows, Features int
			Seconds        float64 `json:"read_seconds"`
		}
		process, err := e.ExecJSON(ctx, e.Limit, &reply, e.Program, arguments...)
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
