package answers

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"

	"gputrain/bench/internal/harness"
	"gputrain/model"
)

//go:embed solve.py
var solveScript string

// RunInPython is Run through the package gputrain that the interpreter finds, with a process for each case.
func RunInPython(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	if env.Python == "" {
		return nil, errors.New("the suite wheel needs a Python interpreter")
	}
	findings := &Findings{}
	for _, device := range env.Devices {
		err := env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
			return findings.check(env, t, device, func() (Result, error) { return solveInPython(ctx, env, t, device) })
		})
		if err != nil {
			return findings, err
		}
	}
	return findings, nil
}

func solveInPython(ctx context.Context, env *harness.Env, t *harness.Trial, device string) (Result, error) {
	result := Result{Case: t.Name}
	request, err := json.Marshal(map[string]any{
		"train": t.Train, "test": t.Test, "scored": t.Problem.Formulation != model.OneClass,
		"flags": harness.FlagsOf(t.Problem), "device": device, "threads": env.Threads,
	})
	if err != nil {
		return result, err
	}
	_, err = env.ExecJSON(ctx, env.Limit, &result, env.Python, "-c", solveScript, string(request))
	return result, err
}
