package svm

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/internal/simd"
	"gputrain/model"
)

const exitUsage = 2 // gputrain's status for flags that do not go together

// trainReply is what `gputrain train --json` prints.
type trainReply struct {
	harness.SVMRun
	KernelEntries float64 `json:"kernel_entries"`
	KernelFlops   float64 `json:"kernel_flops"`
	FloorEntries  float64 `json:"floor_entries"`
}

// findContenders returns gputrain on each device with each solver, and then the peers.
func findContenders(ctx context.Context, env *harness.Env) ([]contender, error) {
	programs, err := peer.Programs(env)
	if err != nil {
		return nil, err
	}
	contenders := ownContenders(env)
	if peer.FindOneDAL(ctx, env) {
		contenders = append(contenders, contender{"oneDAL", true, (&oneDAL{env: env}).run})
	}
	for _, program := range programs {
		contenders = append(contenders, contender{program.Name, true, func(ctx context.Context, t *trial) (Result, error) {
			run, err := program.Run(ctx, env, t.Trial)
			return Result{SVMRun: run}, err
		}})
	}
	return contenders, nil
}

func ownContenders(env *harness.Env) (contenders []contender) {
	for _, device := range env.Devices {
		peak := 0.0
		if env.PeakFlops != nil {
			peak = env.PeakFlops(device)
		}
		if device != "cpu" || len(env.Levels) == 0 {
			contenders = append(contenders, eachSolver(env, device, device, peak)...)
			continue
		}
		for _, level := range env.Levels {
			narrowed := *env
			narrowed.Level = simd.Level(level)
			contenders = append(contenders, eachSolver(&narrowed, device+" "+level, device, peak)...)
		}
	}
	return contenders
}

func eachSolver(env *harness.Env, name, device string, peakFlops float64) (contenders []contender) {
	solvers := env.Solvers
	if len(solvers) == 0 {
		solvers = []string{""}
	}
	for _, solver := range solvers {
		contenders = append(contenders, contender{
			name: strings.TrimSpace("gputrain " + name + " " + solver),
			run: func(ctx context.Context, t *trial) (Result, error) {
				return runOwn(ctx, env, t, device, cmp.Or(solver, "smo"), peakFlops)
			},
		})
	}
	return contenders
}

func runOwn(ctx context.Context, env *harness.Env, t *trial, device, solver string, peakFlops float64) (Result, error) {
	modelPath := filepath.Join(t.Dir, "gputrain.model")
	var trained trainReply
	arguments := append(harness.FlagsOf(t.Problem), "--solver="+solver, t.Train, modelPath)
	process, err := env.Gputrain(ctx, &trained, "train", device, arguments...)
	if err != nil && process.ExitCode == exitUsage && solver != "smo" {
		return Result{Detail: err.Error()}, errUnsupported
	} else if err != nil {
		return Result{}, err
	}
	result := Result{SVMRun: trained.SVMRun, ownProblem: solver == "bsvm" || solver == "lsvm"}
	result.CommandSeconds, result.PeakBytes = process.Seconds, process.PeakBytes
	if trained.FloorEntries > 0 {
		result.OverFloor = trained.KernelEntries / trained.FloorEntries
	}
	if peakFlops > 0 && trained.TrainSeconds > 0 {
		result.PeakShare = trained.KernelFlops / trained.TrainSeconds / peakFlops
	}

	var predicted harness.SVMRun
	process, err = env.Gputrain(ctx, &predicted, "predict", device, t.Test, modelPath, filepath.Join(t.Dir, "predictions"))
	if err != nil {
		return result, harness.UnlessOverLimit(err)
	}
	result.PredictSeconds, result.PredictCommandSeconds = predicted.PredictSeconds, process.Seconds
	if t.Problem.Formulation != model.OneClass {
		result.Accuracy, result.RMSE = predicted.Accuracy, predicted.RMSE
	}
	return result, nil
}

// oneDAL is the contender scikit-learn-intelex.
type oneDAL struct {
	env   *harness.Env
	trial *trial
	forms []string // the input forms still worth trying on that trial, the likeliest first
}

// run tries each input form, and returns the fastest that has the answer. Later repeats use that alone.
func (o *oneDAL) run(ctx context.Context, t *trial) (best Result, bestErr error) {
	if t.Problem.Formulation == model.OneClass {
		return best, errUnsupported
	}
	if o.trial != t {
		forms, err := peer.ConvertForOneDAL(ctx, o.env, t.Trial)
		if err != nil {
			return best, err
		}
		o.trial, o.forms = t, forms
	}
	limit := o.env.Limit.Seconds()
	for i, form := range o.forms {
		run, err := peer.FitOneDAL(ctx, o.env, t.Trial, form, limit)
		result := Result{Detail: form, SVMRun: run}
		result.judge(t, err, limit)
		if i == 0 || result.betterThan(best) {
			best, bestErr = result, err
		}
		if best.Status == Right || best.Status == Unchecked {
			limit = best.TrainSeconds // A slower form need not finish.
			o.forms = []string{best.Detail}
		}
	}
	return best, bestErr
}
