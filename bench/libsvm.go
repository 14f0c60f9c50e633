package bench

import (
	"bufio"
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

	"gputrain/dataset"
)

// programPeers returns a contender for each program that has svm-train's command line. Its predictor
// lies beside it, with "predict" for "train" in the name.
func (e *Env) programPeers() (contenders []contender, err error) {
	for _, peer := range e.Peers {
		name, path := splitPeer(peer)
		trainer, err := exec.LookPath(path)
		if err != nil {
			return nil, fmt.Errorf("peer %s: %w", name, err)
		}
		folder, base := filepath.Split(trainer)
		predictor, err := exec.LookPath(folder + strings.Replace(base, "train", "predict", 1))
		if err != nil || predictor == trainer {
			e.Notef("%s is not scored: there is no matching predict program beside it.", name)
			predictor = ""
		}
		contenders = append(contenders, contender{name, true, func(ctx context.Context, t *trial) (Result, error) {
			return e.runProgram(ctx, t, trainer, predictor)
		}})
	}
	return contenders, nil
}

// splitPeer reads PATH or NAME=PATH.
func splitPeer(peer string) (name, path string) {
	if name, path, named := strings.Cut(peer, "="); named {
		return name, path
	}
	return filepath.Base(peer), peer
}

func (e *Env) runProgram(ctx context.Context, t *trial, trainer, predictor string) (Result, error) {
	model, predictions := filepath.Join(t.dir, "peer.model"), filepath.Join(t.dir, "peer.predictions")
	// Some peers exit with 0 after an error, and must not be scored on another's files.
	if err := errors.Join(os.RemoveAll(model), os.RemoveAll(predictions)); err != nil {
		return Result{}, err
	}
	args := append(strings.Fields(t.Flags), "-e", fmt.Sprint(t.params.Tolerance), "-m", strconv.Itoa(e.PeerCacheMB), t.Train, model)
	process, err := e.Exec(ctx, e.Limit, trainer, args...)
	result := Result{IncludesReading: true}
	if err != nil {
		return result, err
	}
	if _, err := os.Stat(model); err != nil {
		return result, errors.New("it wrote no model")
	}
	result.TrainSeconds, result.CommandSeconds, result.PeakBytes = process.Seconds, process.Seconds, process.PeakBytes
	result.Objective, result.SupportVectors = parseTrainingLog(string(process.Stdout) + string(process.Stderr))
	if predictor == "" {
		return result, nil
	}
	if process, err = e.Exec(ctx, e.Limit, predictor, t.Test, model, predictions); err != nil {
		return result, unlessOverLimit(err)
	}
	result.PredictSeconds, result.PredictCommandSeconds = process.Seconds, process.Seconds
	return result, result.score(t.params.Formulation.Task(), t.Test, predictions)
}

// unlessOverLimit forgives a prediction that ran out of time: the training before it still counts.
func unlessOverLimit(err error) error {
	if errors.Is(err, ErrOverLimit) {
		return nil
	}
	return err
}

// parseTrainingLog sums the objectives that a program printed, and finds its last count of support
// vectors, which is the total.
func parseTrainingLog(log string) (objective *float64, supportVectors int) {
	for _, match := range regexp.MustCompile(`\bobj = ([-+.e0-9]+)`).FindAllStringSubmatch(log, -1) {
		if value, err := finiteNumber(match[1]); err == nil {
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
func (a *Answer) score(task dataset.Task, data, predictions string) error {
	labels, err := firstFields(data)
	if err != nil {
		return err
	}
	predicted, err := firstFields(predictions)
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

// firstFields reads the number that begins each line, and holds nothing else of the file.
func firstFields(path string) (numbers []float64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, math.MaxInt32)
	for lines.Scan() {
		for field := range strings.FieldsSeq(lines.Text()) {
			value, err := finiteNumber(field)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
			}
			numbers = append(numbers, value)
			break
		}
	}
	return numbers, lines.Err()
}
