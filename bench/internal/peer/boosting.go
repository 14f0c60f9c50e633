package peer

import (
	"context"
	_ "embed"
	"errors"

	"gputrain/bench/internal/harness"
	"gputrain/trainer"
)

//go:embed boosting.py
var boostingScript []byte

// Table is a training file and a test file, with what a contender is told of them.
type Table struct {
	Train, Test string
	Metric      trainer.Metric
	Label       string // empty for LIBSVM text
	Group       string // the column whose groups the folds keep whole, if any
	Ignore      []string
}

// TableRun is one contender's error on a table's test file, and the time that its training took.
type TableRun struct {
	Error     float64 `json:"error"`
	Seconds   float64 `json:"seconds"`
	OverLimit bool    `json:"over_limit,omitempty"` // It was stopped, and so has no error.
}

// FindBoosting reports whether the interpreter has scikit-learn and pandas.
func FindBoosting(ctx context.Context, env *harness.Env) bool {
	return findInPython(ctx, env, "HistGradientBoosting", "scikit-learn", boostingScript)
}

// Boost runs HistGradientBoosting with its defaults, and with a random search of 20 settings on 5 folds.
func Boost(ctx context.Context, env *harness.Env, t Table) (defaults, searched *TableRun, err error) {
	if defaults, err = BoostWithDefaults(ctx, env, t); err != nil {
		return nil, nil, err
	}
	searched, err = boost(ctx, env, t, "search")
	return defaults, searched, err
}

// BoostWithDefaults runs HistGradientBoosting with its defaults alone.
func BoostWithDefaults(ctx context.Context, env *harness.Env, t Table) (*TableRun, error) {
	return boost(ctx, env, t, "defaults")
}

func boost(ctx context.Context, env *harness.Env, t Table, action string) (*TableRun, error) {
	var run TableRun
	err := execPython(ctx, env, boostingScript, request{
		"action": action, "train": t.Train, "test": t.Test, "metric": t.Metric, "label": t.Label, "group": t.Group, "ignore": t.Ignore,
	}, &run)
	if errors.Is(err, harness.ErrOverLimit) {
		return &TableRun{Seconds: env.Limit.Seconds(), OverLimit: true}, nil
	} else if err != nil {
		return nil, err
	}
	return &run, nil
}
