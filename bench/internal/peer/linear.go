package peer

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"gputrain/bench/internal/harness"
)

//go:embed sgdclassifier.py
var sgdClassifierScript []byte

// LinearModel is any contender's model: for each output, the label that it stands for, a weight for
// each index of the file, and an intercept.
type LinearModel struct {
	Labels  []float64   `json:"labels"`
	Weights [][]float64 `json:"weights"`
	Bias    []float64   `json:"bias"`
}

// FindSGDClassifier reports whether the interpreter has scikit-learn.
func FindSGDClassifier(ctx context.Context, env *harness.Env) bool {
	return findInPython(ctx, env, "SGDClassifier", "scikit-learn", sgdClassifierScript)
}

// FitSGDClassifier trains with logistic loss, and returns the fastest of the repeats.
func FitSGDClassifier(ctx context.Context, env *harness.Env, path string, lambda float64, epochs int) (_ LinearModel, seconds float64, _ error) {
	var reply struct {
		LinearModel
		Seconds float64 `json:"seconds"`
	}
	err := execPython(ctx, env, sgdClassifierScript, request{"action": "fit", "train": path, "alpha": 2 * lambda, "epochs": epochs}, &reply)
	return reply.LinearModel, reply.Seconds, err
}

// LoadLIBLINEAR reads a model with a bias term: a header, and then a line of weights for each index
// from 1 and one for the constant column. Two classes have one output, for the first label.
func LoadLIBLINEAR(path string) (w LinearModel, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return w, err
	}
	numbers := func(fields string) (values []float64) {
		for field := range strings.FieldsSeq(fields) {
			value, bad := strconv.ParseFloat(field, 64)
			values, err = append(values, value), errors.Join(err, bad)
		}
		return values
	}
	header, body, _ := strings.Cut(string(text), "\nw\n")
	var constant []float64
	for line := range strings.Lines(header) {
		if key, rest, _ := strings.Cut(line, " "); key == "label" {
			w.Labels = numbers(rest)
		} else if key == "bias" {
			constant = numbers(rest)
		}
	}
	if len(w.Labels) == 2 {
		w.Labels = w.Labels[:1]
	}
	values := numbers(body)
	if err != nil || len(constant) != 1 || len(w.Labels) == 0 || len(values) == 0 || len(values)%len(w.Labels) != 0 {
		return w, fmt.Errorf("%s is not a model of LIBLINEAR", path)
	}
	lines := slices.Collect(slices.Chunk(values, len(w.Labels)))
	for output := range w.Labels {
		weights := []float64{0}
		for _, line := range lines[:len(lines)-1] {
			weights = append(weights, line[output])
		}
		w.Weights, w.Bias = append(w.Weights, weights), append(w.Bias, constant[0]*lines[len(lines)-1][output])
	}
	return w, nil
}
