package peer

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"gputrain/bench/internal/harness"
)

// LowRank is a classifier with the RBF kernel, on so many landmarks.
type LowRank struct {
	harness.Files
	Landmarks   int
	Gamma, Cost float64
}

// FitLPDSVM runs the program cpu-svm of Glasmachers' LPD-SVM. Its time for reading is left out of Seconds.
func FitLPDSVM(ctx context.Context, env *harness.Env, p LowRank) (run harness.ScoredRun, err error) {
	model := filepath.Join(env.Dir, "lpd.model")
	trained, err := env.Exec(ctx, env.Limit, env.LPDSVM, "train", p.Train, model, fmt.Sprint(p.Cost), "gaussian",
		"-gamma", fmt.Sprint(p.Gamma), "-budget", strconv.Itoa(p.Landmarks))
	if err != nil {
		return run, err
	}
	tested, err := env.Exec(ctx, env.Limit, env.LPDSVM, "test", p.Test, model)
	if err != nil {
		return run, fmt.Errorf("scoring: %s", err.Error()) // It was not the training that ran over any limit.
	}
	reading, readingErr := numberIn(trained.Stdout, `classes; (\S+) sec`)
	errorPercent, scoreErr := numberIn(tested.Stdout, `error rate: (\S+)%`)
	return harness.ScoredRun{
		Accuracy: 1 - errorPercent/100, Seconds: trained.Seconds - reading, CommandSeconds: trained.Seconds, PeakBytes: trained.PeakBytes,
	}, errors.Join(readingErr, scoreErr)
}

// numberIn returns the number that a pattern's group finds in a program's output.
func numberIn(output []byte, pattern string) (float64, error) {
	match := regexp.MustCompile(pattern).FindSubmatch(output)
	if match == nil {
		return 0, fmt.Errorf("its output has nothing like %q", pattern)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

//go:embed nystroem.py
var nystroemScript []byte

// FindNystroem reports whether the interpreter has scikit-learn.
func FindNystroem(ctx context.Context, env *harness.Env) bool {
	return findInPython(ctx, env, "Nystroem", "scikit-learn", nystroemScript)
}

// NystroemModels lists scikit-learn's linear models that are quick on many dense rows.
func NystroemModels() []string { return []string{"RidgeClassifier", "SGDClassifier"} }

// FitNystroem maps the rows with scikit-learn's Nystroem, and fits one of those models. Seconds covers both.
func FitNystroem(ctx context.Context, env *harness.Env, p LowRank, linear string) (run harness.ScoredRun, err error) {
	err = execPython(ctx, env, nystroemScript, request{
		"action": "fit", "train": p.Train, "test": p.Test, "landmarks": p.Landmarks, "gamma": p.Gamma, "cost": p.Cost, "linear": linear,
	}, &run)
	return run, err
}
