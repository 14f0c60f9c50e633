package peer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
	"gputrain/dataset"
	"gputrain/internal/finite"
)

// Program is a peer with svm-train's command line.
type Program struct {
	Name, trainer string
	predictor     string // "" if there is none
}

// Programs finds the peers of the settings. A predictor lies beside its trainer, with "predict" for
// "train" in the name.
func Programs(env *harness.Env) (programs []Program, err error) {
	for _, peer := range env.Peers {
		name, path := Split(peer)
		trainer, err := exec.LookPath(path)
		if err != nil {
			return nil, fmt.Errorf("peer %s: %w", name, err)
		}
		folder, base := filepath.Split(trainer)
		predictor, err := exec.LookPath(folder + strings.Replace(base, "train", "predict", 1))
		if err != nil || predictor == trainer {
			env.Notef("%s is not scored: there is no matching predict program beside it.", name)
			predictor = ""
		}
		programs = append(programs, Program{name, trainer, predictor})
	}
	return programs, nil
}

// Split reads PATH or NAME=PATH.
func Split(peer string) (name, path string) {
	if name, path, named := strings.Cut(peer, "="); named {
		return name, path
	}
	return filepath.Base(peer), peer
}

// Run trains on a case and scores the model.
func (p Program) Run(ctx context.Context, env *harness.Env, t *harness.Trial) (harness.SVMRun, error) {
	model, predictions := filepath.Join(t.Dir, "peer.model"), filepath.Join(t.Dir, "peer.predictions")
	// Some peers exit with 0 after an error, and must not be scored on another's files.
	if err := errors.Join(os.RemoveAll(model), os.RemoveAll(predictions)); err != nil {
		return harness.SVMRun{}, err
	}
	args := append(strings.Fields(t.Flags), "-e", fmt.Sprint(t.Problem.Tolerance), "-m", strconv.Itoa(env.PeerCacheMB), t.Train, model)
	process, err := env.Exec(ctx, env.Limit, p.trainer, args...)
	result := harness.SVMRun{IncludesReading: true}
	if err != nil {
		return result, err
	}
	if _, err := os.Stat(model); err != nil {
		return result, errors.New("it wrote no model")
	}
	result.TrainSeconds, result.CommandSeconds, result.PeakBytes = process.Seconds, process.Seconds, process.PeakBytes
	result.Objective, result.SupportVectors = parseTrainingLog(string(process.Stdout) + string(process.Stderr))
	if p.predictor == "" {
		return result, nil
	}
	if process, err = env.Exec(ctx, env.Limit, p.predictor, t.Test, model, predictions); err != nil {
		return result, harness.UnlessOverLimit(err)
	}
	result.PredictSeconds, result.PredictCommandSeconds = process.Seconds, process.Seconds
	return result, score(ctx, &result.Answer, t.Problem.Formulation.Task(), t.Test, predictions)
}

// parseTrainingLog sums the objectives that a program printed, and finds its last count of support
// vectors, which is the total.
func parseTrainingLog(log string) (objective *float64, supportVectors int) {
	for _, match := range regexp.MustCompile(`\bobj = ([-+.e0-9]+)`).FindAllStringSubmatch(log, -1) {
		if value, err := finite.Parse(match[1]); err == nil {
			if objective == nil {
				objective = new(float64)
			}
			*objective += value
		}
	}
	for _, match := range regexp.MustCompile(`(?:nSV|unique sv) = (\d{1,9})`).FindAllStringSubmatch(log, -1) {
		supportVectors, _ = strconv.Atoi(match[1])
	}
	return objective, supportVectors
}

// score compares a file of predictions with the labels of LIBSVM text.
func score(ctx context.Context, a *cases.Answer, task dataset.Task, data, predictions string) error {
	labels, err := readLabels(ctx, data)
	if err != nil {
		return err
	}
	predicted, err := readLabels(ctx, predictions)
	if err != nil {
		return err
	}
	if len(predicted) != len(labels) || len(labels) == 0 {
		return fmt.Errorf("%d predictions for %d rows", len(predicted), len(labels))
	}
	var hits, squares float64
	for i, label := range labels {
		if predicted[i] == label {
			hits++
		}
		squares += (predicted[i] - label) * (predicted[i] - label)
	}
	if rows := float64(len(labels)); task == dataset.Regress {
		a.RMSE = new(math.Sqrt(squares / rows))
	} else if task == dataset.Classify {
		a.Accuracy = new(hits / rows)
	}
	return nil
}

// readLabels reads the number that begins each line, and holds nothing else of the file.
func readLabels(ctx context.Context, path string) (labels []float64, err error) {
	err = harness.EachRow(ctx, path, func(label float64, _ []int32, _ []float64) { labels = append(labels, label) })
	return labels, err
}
