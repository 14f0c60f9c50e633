// Package tune is the suite that searches LIBSVM's grid of 110 points on 5 folds of each C-SVC case,
// scaled to [−1, 1] beforehand. It trains in this process.
package tune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/internal/buffer"
	"gputrain/model"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// scoreAgreement is how far a search's score may lie from that of independent fits on the same folds.
const scoreAgreement = 0.002

// Findings are the suite's results.
type Findings struct {
	Cases []Result `json:"cases"`
}

// Result holds the times of one case on one device.
type Result struct {
	Case        string  `json:"case"`
	Device      string  `json:"device"`
	Seconds     float64 `json:"tune_seconds"`
	Accuracy    float64 `json:"accuracy"`
	OneByOne    float64 `json:"one_by_one_seconds"` // Train and Predict for each point and fold
	Discrepancy float64 `json:"largest_score_difference"`
	// Peers has the time of each peer's own cross-validation of the points, a process to each thread.
	// One that reached the time limit counts with that.
	Peers map[string]float64 `json:"peer_seconds,omitempty"`
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	findings := &Findings{}
	for _, c := range env.Cases {
		if c.Problem.Formulation != model.CSVC {
			continue
		}
		path, err := scaledCopy(ctx, env, c)
		if err != nil {
			return findings, err
		}
		data, err := libsvm.ReadFile(ctx, path, dataset.Options{Threads: env.Threads})
		if err != nil {
			return findings, err
		}
		var peers map[string]float64
		for _, device := range env.Devices {
			env.Logf("%s: searching on %s", c.Name, device)
			result, points, err := tuneBothWays(ctx, env, data, device)
			if errors.Is(err, trainer.ErrTimeLimit) {
				env.Notef("The search of %s on %s ended at the time limit.", c.Name, device)
				continue
			}
			if err == nil && peers == nil {
				peers, err = gridByPeers(ctx, env, path, points)
			}
			if err != nil {
				return findings, err
			}
			result.Case, result.Peers = c.Name, peers
			findings.Cases = append(findings.Cases, result)
		}
	}
	return findings, nil
}

func scaledCopy(ctx context.Context, env *harness.Env, c cases.Case) (string, error) {
	files, err := env.Files(ctx, c.Data, env.Dir)
	if err != nil {
		return "", err
	}
	scaled, err := env.Exec(ctx, env.Limit, env.Program, "svm-scale", files.Train)
	if err != nil {
		return "", err
	}
	path := filepath.Join(env.Dir, "scaled.train")
	return path, os.WriteFile(path, scaled.Stdout, 0o600)
}

func tuneBothWays(ctx context.Context, env *harness.Env, data *dataset.Dataset, name string) (_ Result, points []search.Point, err error) {
	choice, err := trainer.OpenDevice(ctx, name, env.Threads, 0)
	if err != nil {
		return Result{}, nil, err
	}
	defer func() { err = errors.Join(err, choice.Device.Close()) }()
	options := trainer.Options{Task: dataset.Classify, Scale: dataset.ScaleNone, Backend: choice.Device, Threads: env.Threads, TimeLimit: env.Limit}
	tuning, err := trainer.Tune(ctx, data, options, trainer.Search{LIBSVMGrid: true})
	if err != nil {
		return Result{}, nil, err
	}

	correct, started := make([]int, len(tuning.Candidates)), time.Now()
	for _, fold := range tuning.Folds {
		heldOut, training := data.Take(fold), data.Take(slices.DeleteFunc(buffer.Sequence(data.Rows()), func(row int32) bool {
			_, held := slices.BinarySearch(fold, row)
			return held
		}))
		for i, c := range tuning.Candidates {
			options.Cost, options.Gamma, options.TimeLimit = c.Point[search.Cost], c.Point[search.Gamma], max(1, env.Limit-time.Since(started))
			right, err := trainAndCount(ctx, training, heldOut, options)
			if err != nil {
				return Result{}, nil, err
			}
			correct[i] += right
		}
	}
	result := Result{Device: name, Seconds: tuning.Elapsed.Seconds(), Accuracy: tuning.Score, OneByOne: time.Since(started).Seconds()}
	for i, c := range tuning.Candidates {
		result.Discrepancy = max(result.Discrepancy, math.Abs(float64(correct[i])/float64(data.Rows())-c.Mean.Chosen))
		points = append(points, c.Point)
	}
	return result, points, nil
}

// trainAndCount returns how many held-out rows a fresh model gets right.
func trainAndCount(ctx context.Context, training, heldOut *dataset.Dataset, options trainer.Options) (int, error) {
	result, err := trainer.Train(ctx, training, options)
	if err != nil {
		return 0, err
	}
	predictor, err := result.Model.NewPredictor(ctx, model.PredictOptions{Device: options.Backend, Threads: options.Threads})
	if err != nil {
		return 0, err
	}
	evaluation := model.NewEvaluation(result.Model.Classes)
	predictions, err := predictor.Predict(ctx, heldOut)
	if err == nil {
		err = evaluation.Add(predictions, heldOut.Labels)
	}
	return evaluation.Correct(), errors.Join(err, predictor.Close())
}

func gridByPeers(ctx context.Context, env *harness.Env, path string, points []search.Point) (map[string]float64, error) {
	seconds := map[string]float64{}
	for _, named := range env.Peers {
		name, program := peer.Split(named)
		env.Logf("the same grid by %s", name)
		limited, cancel := context.WithTimeoutCause(ctx, env.Limit, harness.ErrOverLimit)
		var group errgroup.Group
		group.SetLimit(env.Threads)
		started := time.Now()
		for _, point := range slices.Backward(points) { // The dearest first, so that no thread idles at the end.
			group.Go(func() error {
				_, err := env.Exec(limited, env.Limit, program, "-q", "-v", "5", "-m", strconv.Itoa(env.PeerCacheMB/env.Threads+1),
					"-c", fmt.Sprint(point[search.Cost]), "-g", fmt.Sprint(point[search.Gamma]), path)
				return harness.UnlessOverLimit(err)
			})
		}
		err := group.Wait()
		cancel()
		if err != nil {
			return nil, fmt.Errorf("peer %s: %w", name, err)
		}
		seconds[name] = time.Since(started).Seconds()
	}
	return seconds, nil
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{
		Title: "LIBSVM's grid: 110 points on 5 folds", Labels: 3,
		Header: []string{"case", "device", "beside", "tune s", "other s", "speed-up", "accuracy", "largest difference"},
	}
	for _, c := range f.Cases {
		add := func(other string, seconds float64, rest ...string) {
			table.Add(append([]string{c.Case, c.Device, other, harness.Figure(c.Seconds), harness.Figure(seconds), harness.Figure(seconds/c.Seconds) + "×"}, rest...)...)
		}
		add("gputrain, one by one", c.OneByOne, fmt.Sprintf("%.4f", c.Accuracy), fmt.Sprintf("%.4f", c.Discrepancy))
		for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
			add(name, c.Peers[name])
		}
	}
	return []harness.Table{table}
}

// Faults implements harness.Findings.
func (f *Findings) Faults() (faults []string) {
	for _, c := range f.Cases {
		if c.Discrepancy > scoreAgreement {
			faults = append(faults, fmt.Sprintf("%s on %s: a searched score is %.4f from that of independent fits", c.Case, c.Device, c.Discrepancy))
		}
	}
	return faults
}
