package harness

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gputrain/bench/cases"
)

// Gputrain runs a subcommand of the program under test on a device, and decodes its JSON into reply.
func (e *Env) Gputrain(ctx context.Context, reply any, subcommand, device string, args ...string) (Process, error) {
	common := []string{subcommand, "--json", "--quiet", "--device=" + device, "--threads=" + strconv.Itoa(e.Threads)}
	process, err := e.ExecJSON(ctx, e.Limit, reply, e.Program, append(common, args...)...)
	if message, said := strings.CutPrefix(string(process.Stderr), "gputrain: "); said && process.ExitCode > 0 && ctx.Err() == nil {
		message, _, _ = strings.Cut(message, "\n")
		err = errors.New(message)
	}
	return process, err
}

// FindDevices tries the GPU in a child, which keeps the driver's memory out of this process.
func (e *Env) FindDevices(ctx context.Context) ([]string, error) {
	probe := *e
	probe.Progress, probe.Limit = nil, time.Minute
	files, err := probe.Files(ctx, "gauss(64,2,2)", e.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := probe.Gputrain(ctx, &struct{}{}, "train", "gpu", files.Train, filepath.Join(e.Dir, "probe.model")); err != nil {
		e.Notef("No GPU was measured: %v", err)
		return []string{"cpu"}, ctx.Err()
	}
	return []string{"cpu", "gpu"}, nil
}

// Descend runs gputrain once, and leaves its model at the returned path.
func (e *Env) Descend(ctx context.Context, device, data string, flags ...string) (run DescentRun, modelPath string, err error) {
	modelPath = filepath.Join(e.Dir, "gputrain.model")
	process, err := e.Gputrain(ctx, &run, "train", device, append(flags, data, modelPath)...)
	run.CommandSeconds, run.PeakBytes = process.Seconds, process.PeakBytes
	return run, modelPath, err
}

// SVMRun is what any contender reports of an SVM's training and prediction.
type SVMRun struct {
	cases.Answer

	TrainSeconds   float64 `json:"train_seconds,omitempty"`
	PredictSeconds float64 `json:"predict_seconds,omitempty"`
	// IncludesReading says that those two times are of whole commands, from file to file.
	IncludesReading bool `json:"includes_reading,omitempty"`
	// The times of training and of prediction from file to file, where those were measured.
	CommandSeconds        float64 `json:"command_seconds,omitempty"`
	PredictCommandSeconds float64 `json:"predict_command_seconds,omitempty"`

	StartupSeconds float64 `json:"startup_seconds,omitempty"`
	PeakBytes      int64   `json:"peak_bytes,omitempty"` // of the host's memory, in training
	SupportVectors int     `json:"support_vectors,omitempty"`
}

// ScoredRun is what any contender reports of a training, with its model's score on held-out rows. What it does
// not report is 0.
type ScoredRun struct {
	Accuracy       float64 `json:"accuracy,omitempty"`
	RMSE           float64 `json:"rmse,omitempty"`
	Seconds        float64 `json:"train_seconds,omitempty"` // from rows in memory, except on a stream
	CommandSeconds float64 `json:"command_seconds,omitempty"`
	PeakBytes      int64   `json:"peak_bytes,omitempty"`
	OverLimit      bool    `json:"over_limit,omitempty"`
}

// DescentRun is what any contender reports of a linear model's training. What it does not report is 0.
type DescentRun struct {
	Objective      float64 `json:"objective,omitempty"`
	Epochs         int     `json:"epochs,omitempty"`
	ReadSeconds    float64 `json:"read_seconds,omitempty"`
	TrainSeconds   float64 `json:"train_seconds,omitempty"`
	CommandSeconds float64 `json:"command_seconds,omitempty"`
	PeakBytes      int64   `json:"peak_bytes,omitempty"`
	OverLimit      bool    `json:"over_limit,omitempty"`
}

// ObjectiveCell prints the objective for a table.
func (r DescentRun) ObjectiveCell() string {
	switch {
	case r.OverLimit:
		return "over limit"
	case r.Objective == 0:
		return ""
	}
	return strconv.FormatFloat(r.Objective, 'g', 8, 64)
}
