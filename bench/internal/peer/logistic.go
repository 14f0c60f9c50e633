package peer

import (
	"context"
	_ "embed"
	"errors"
	"path/filepath"

	"gputrain/bench/internal/harness"
)

//go:embed logistic.py
var logisticScript []byte

// The Python packages that have a LogisticRegression.
const (
	scikitLearn = "sklearn"
	oneDAL      = "sklearnex"
)

// FindLogisticRegression lists the interpreter's packages that have one.
func FindLogisticRegression(ctx context.Context, env *harness.Env) (packages []string) {
	if env.Python == "" {
		return nil
	}
	for _, name := range []string{oneDAL, scikitLearn} {
		var version string
		if err := execPython(ctx, env, logisticScript, request{"action": "version", "package": name}, &version); err != nil {
			env.Notef("The LogisticRegression of %s was not measured: %s: %v", name, env.Python, err)
			continue
		}
		env.Notef("The LogisticRegression of %s is that of version %s.", name, version)
		packages = append(packages, name)
	}
	return packages
}

// LogisticProblem is a logistic or softmax regression, and the objective to reach on it.
type LogisticProblem struct {
	Path                     string
	Columns, Classes, Degree int
	Cost                     float64 // 0 for no penalty
	Target                   float64
}

// LogisticFit is the fastest fit of one solver that reached the target, or else one that Missed it.
type LogisticFit struct {
	Name   string `json:"name"`
	Missed bool   `json:"missed,omitempty"`
	harness.DescentRun
}

// solversOf lists those solvers of a package that minimise a problem's own objective.
func solversOf(name string, p LogisticProblem) []string {
	const mostHessianRows = 4096
	if name == oneDAL {
		return []string{"lbfgs", "newton-cg"}
	}
	solvers := []string{"newton-cg", "lbfgs", "sag", "saga"}
	if p.Classes*p.Columns <= mostHessianRows {
		solvers = append([]string{"newton-cholesky"}, solvers...)
	}
	if p.Classes == 2 && p.Cost > 0 { // LIBLINEAR has no softmax, and always has a penalty.
		solvers = append(solvers, "liblinear", "liblinear-dual")
	}
	return solvers
}

// FitLogistic times every solver of some packages.
func FitLogistic(ctx context.Context, env *harness.Env, packages []string, p LogisticProblem) (fits []LogisticFit, _ error) {
	asked := request{"action": "convert", "train": p.Path, "folder": env.Dir, "degree": p.Degree, "cost": p.Cost, "target": p.Target}
	if err := execPython(ctx, env, logisticScript, asked, new(any)); err != nil {
		return nil, err
	}
	fastest := env.Limit.Seconds()
	for _, name := range packages {
		for _, solver := range solversOf(name, p) {
			fit := LogisticFit{Name: name + " " + solver}
			env.Logf("%s", fit.Name)
			asked["action"], asked["package"], asked["solver"], asked["fastest"] = "fit", name, solver, fastest
			switch err := execPython(ctx, env, logisticScript, asked, &fit); {
			case errors.Is(err, harness.ErrOverLimit):
				fit.Missed, fit.OverLimit, fit.TrainSeconds = true, true, env.Limit.Seconds()
			case ctx.Err() != nil:
				return fits, ctx.Err()
			case err != nil:
				env.Notef("%s failed on %s: %v", fit.Name, filepath.Base(p.Path), err)
				continue
			case !fit.Missed:
				fastest = min(fastest, fit.TrainSeconds)
			}
			fits = append(fits, fit)
		}
	}
	return fits, nil
}
