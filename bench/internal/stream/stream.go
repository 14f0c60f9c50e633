// Package stream is the suite that trains from a generated file of 5 GB. The file repeats a smaller one,
// so training on that in memory gives the objective to expect.
package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gputrain/bench/internal/harness"
)

const (
	streamBytes   = 5e9
	streamMemory  = "512MB"
	allowedPeak   = 700e6
	streamedShape = "unscaled(2e5,54,1.1)"
)

// Findings are the suite's results.
type Findings struct {
	Bytes    int64                         `json:"bytes"`
	Expected float64                       `json:"expected_objective"`
	Runs     map[string]harness.DescentRun `json:"runs"` // by device
	harness.Failures
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	files, err := env.Files(ctx, streamedShape, env.Dir)
	if err != nil {
		return nil, err
	}
	flags := []string{"--solver=sgd", "--lambda=1e-6"}
	whole, _, err := env.Descend(ctx, "cpu", files.Train, flags...)
	if err != nil {
		return nil, err
	}
	f, path := &Findings{Expected: whole.Objective, Runs: map[string]harness.DescentRun{}}, filepath.Join(env.Dir, "stream.train")
	defer os.Remove(path) //nolint:errcheck // The scratch folder goes at the end in any case.
	env.Logf("writing %s GB", harness.Figure(streamBytes/1e9))
	if f.Bytes, err = repeatFile(ctx, files.Train, path, streamBytes); err != nil {
		return nil, err
	}
	for _, device := range env.Devices {
		env.Logf("streaming on %s", device)
		run, _, err := env.Descend(ctx, device, path, append(flags, "--stream", "--memory="+streamMemory)...)
		run.OverLimit = errors.Is(err, harness.ErrOverLimit)
		switch {
		case ctx.Err() != nil:
			return f, ctx.Err()
		case err != nil && !run.OverLimit:
			f.Failf("%s: %v", device, err)
		case run.Objective > 1.001*f.Expected:
			f.Failf("%s: the objective is %v, not %v", device, run.Objective, f.Expected)
		case device == "cpu" && run.PeakBytes > allowedPeak: // A GPU's driver takes memory of its own.
			f.Failf("%s: the peak memory is %d bytes", device, run.PeakBytes)
		}
		f.Runs[device] = run
	}
	return f, nil
}

// repeatFile writes whole copies of a file until there are at least so many bytes.
func repeatFile(ctx context.Context, from, to string, bytes int64) (written int64, err error) {
	source, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	file, err := os.Create(to)
	if err != nil {
		return 0, err
	}
	for written < bytes && err == nil {
		var copied int64
		copied, err = io.Copy(file, io.NewSectionReader(source, 0, bytes))
		written, err = written+copied, errors.Join(err, ctx.Err())
	}
	return written, errors.Join(err, file.Close())
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	kind, _, _ := strings.Cut(streamedShape, "(")
	t := harness.Table{
		Title:  fmt.Sprintf("%s GB of %s rows under --stream --memory %s", harness.Figure(float64(f.Bytes)/1e9), kind, streamMemory),
		Header: []string{"device", "epochs", "seconds", "peak MB", "objective", "in memory"}, Labels: 1,
	}
	for _, device := range slices.Sorted(maps.Keys(f.Runs)) {
		run := f.Runs[device]
		t.Add(device, strconv.Itoa(run.Epochs), harness.Figure(run.CommandSeconds), harness.Figure(float64(run.PeakBytes)/1e6),
			run.ObjectiveCell(), harness.DescentRun{Objective: f.Expected}.ObjectiveCell())
	}
	return []harness.Table{t}
}
