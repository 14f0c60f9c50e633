package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	streamBytes   = 5e9
	streamMemory  = "512MB"
	allowedPeak   = 700e6
	streamedShape = "unscaled(2e5,54,1.1)"
)

// StreamFindings are the results of the suite "stream", which trains from a generated file of 5 GB. The
// file repeats a smaller one, so training on that in memory gives the objective to expect.
type StreamFindings struct {
	Bytes    int64             `json:"bytes"`
	Expected float64           `json:"expected_objective"`
	Runs     map[string]SGDRun `json:"runs"` // by device
	Failures []string          `json:"failures,omitempty"`

	devices []string
}

func runStream(ctx context.Context, env *Env) (Findings, error) {
	files, err := env.Files(ctx, streamedShape, env.Dir)
	if err != nil {
		return nil, err
	}
	flags := []string{"--solver=sgd", "--lambda=1e-6"}
	whole, _, err := env.descend(ctx, "cpu", files.Train, flags...)
	if err != nil {
		return nil, err
	}
	f, path := &StreamFindings{Expected: whole.Objective, Runs: map[string]SGDRun{}}, filepath.Join(env.Dir, "stream.train")
	defer os.Remove(path) //nolint:errcheck // The scratch folder goes at the end in any case.
	env.Logf("writing %s GB", Figure(streamBytes/1e9))
	if f.Bytes, err = repeatFile(ctx, files.Train, path, streamBytes); err != nil {
		return nil, err
	}
	for _, device := range env.Devices {
		env.Logf("streaming on %s", device)
		run, _, err := env.descend(ctx, device, path, append(flags, "--stream", "--memory="+streamMemory)...)
		switch run.OverLimit = errors.Is(err, ErrOverLimit); {
		case ctx.Err() != nil:
			return f, ctx.Err()
		case err != nil && !run.OverLimit:
			f.Failures = append(f.Failures, fmt.Sprintf("%s: %v", device, err))
		case run.Objective > 1.001*f.Expected:
			f.Failures = append(f.Failures, fmt.Sprintf("%s: the objective is %v, not %v", device, run.Objective, f.Expected))
		case device == "cpu" && run.PeakBytes > allowedPeak: // A GPU's driver takes memory of its own.
			f.Failures = append(f.Failures, fmt.Sprintf("%s: the peak memory is %d bytes", device, run.PeakBytes))
		}
		f.Runs[device], f.devices = run, append(f.devices, device)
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

// Faults implements Findings.
func (f *StreamFindings) Faults() []string { return f.Failures }

// Tables implements Findings.
func (f *StreamFindings) Tables() []Table {
	kind, _, _ := strings.Cut(streamedShape, "(")
	t := Table{
		Title:  fmt.Sprintf("%s GB of %s rows under --stream --memory %s", Figure(float64(f.Bytes)/1e9), kind, streamMemory),
		Header: []string{"device", "epochs", "seconds", "peak MB", "objective", "in memory"}, Labels: 1,
	}
	for _, device := range f.devices {
		run := f.Runs[device]
		t.Add(device, strconv.Itoa(run.Epochs), Figure(run.CommandSeconds), Figure(float64(run.PeakBytes)/1e6),
			run.objectiveCell(), SGDRun{Objective: f.Expected}.objectiveCell())
	}
	return []Table{t}
}
