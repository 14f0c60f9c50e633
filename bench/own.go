package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gputrain/internal/svmflags"
	"gputrain/model"
)

const exitUsage = 2 // gputrain's status for flags that do not go together

// TrainReply is what `gputrain train --json` prints.
type TrainReply struct {
	Device         string  `json:"device"`
	Objective      float64 `json:"objective"`
	ReadSeconds    float64 `json:"read_seconds"`
	TrainSeconds   float64 `json:"train_seconds"`
	StartupSeconds float64 `json:"startup_seconds"`
	SupportVectors int     `json:"support_vectors"`
	KernelEntries  float64 `json:"kernel_entries"`
	KernelFlops    float64 `json:"kernel_flops"`
	FloorEntries   float64 `json:"floor_entries"`
}

// PredictReply is what `gputrain predict --json` prints.
type PredictReply struct {
	Answer
	PredictSeconds float64 `json:"predict_seconds"`
}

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

// findDevices tries the GPU in a child, which keeps the driver's memory out of this process.
func (e *Env) findDevices(ctx context.Context) ([]string, error) {
	probe := *e
	probe.Progress, probe.Limit = nil, time.Minute
	files, err := probe.Files(ctx, "gauss(64,2,2)", e.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := probe.Gputrain(ctx, &TrainReply{}, "train", "gpu", files.Train, filepath.Join(e.Dir, "probe.model")); err != nil {
		e.Notef("No GPU was measured: %v", err)
		return []string{"cpu"}, ctx.Err()
	}
	return []string{"cpu", "gpu"}, nil
}

func (e *Env) ownContenders() (contenders []contender) {
	solvers := e.Solvers
	if len(solvers) == 0 {
		solvers = []string{""}
	}
	for _, device := range e.Devices {
		peak := 0.0
		if e.PeakFlops != nil {
			peak = e.PeakFlops(device)
		}
		for _, solver := range solvers {
			contenders = append(contenders, contender{
				name: strings.TrimSpace("gputrain " + device + " " + solver),
				run: func(ctx context.Context, t *trial) (Result, error) {
					return e.runOwn(ctx, t, device, cmp.Or(solver, "smo"), peak)
				},
			})
		}
	}
	return contenders
}

func (e *Env) runOwn(ctx context.Context, t *trial, device, solver string, peakFlops float64) (Result, error) {
	modelPath := filepath.Join(t.dir, "gputrain.model")
	var trained TrainReply
	process, err := e.Gputrain(ctx, &trained, "train", device, append(trainFlags(t.params), "--solver="+solver, t.Train, modelPath)...)
	if err != nil && process.ExitCode == exitUsage && solver != "smo" {
		return Result{Detail: err.Error()}, errUnsupported
	} else if err != nil {
		return Result{}, err
	}
	result := Result{
		Answer:       Answer{Objective: &trained.Objective},
		TrainSeconds: trained.TrainSeconds, StartupSeconds: trained.StartupSeconds, CommandSeconds: process.Seconds,
		PeakBytes: process.PeakBytes, SupportVectors: trained.SupportVectors,
		ownProblem: solver == "bsvm" || solver == "lsvm",
	}
	if trained.FloorEntries > 0 {
		result.OverFloor = trained.KernelEntries / trained.FloorEntries
	}
	if peakFlops > 0 && trained.TrainSeconds > 0 {
		result.PeakShare = trained.KernelFlops / trained.TrainSeconds / peakFlops
	}

	var predicted PredictReply
	if process, err = e.Gputrain(ctx, &predicted, "predict", device, t.Test, modelPath, filepath.Join(t.dir, "predictions")); err != nil {
		return result, unlessOverLimit(err)
	}
	result.PredictSeconds, result.PredictCommandSeconds = predicted.PredictSeconds, process.Seconds
	if t.params.Formulation != model.OneClass {
		result.Accuracy, result.RMSE = predicted.Accuracy, predicted.RMSE
	}
	return result, nil
}

// trainFlags spells a problem as flags of `gputrain train`.
func trainFlags(p svmflags.Problem) []string {
	o := p.Options()
	var flags []string
	add := func(applies bool, name string, value any) {
		if applies {
			flags = append(flags, fmt.Sprintf("--%s=%v", name, value))
		}
	}
	add(true, "scale", o.Scale)
	add(true, "task", o.Task)
	add(true, "kernel", o.Kernel)
	add(true, "tol", o.Tolerance)
	add(o.Gamma != 0, "gamma", o.Gamma)
	add(o.Coef0 != nil, "coef0", p.Kernel.Coef0)
	add(o.Degree != nil, "degree", p.Kernel.Degree)
	add(o.Cost != 0, "cost", o.Cost)
	add(o.Nu != 0, "nu", o.Nu)
	add(o.Epsilon != nil, "epsilon", p.Epsilon)
	for _, label := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		add(true, "class-weight="+label, o.ClassWeights[label])
	}
	return flags
}
