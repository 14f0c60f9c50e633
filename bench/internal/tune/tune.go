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

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/dataset"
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
	harness.Failures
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
	return findings, env.EachTrial(ctx, &findings.Failures, func(t *harness.Trial) error {
		if t.Problem.Formulation != model.CSVC {
			return nil
		}
		return findings.measure(ctx, env, t)
	})
}

func (f *Findings) measure(ctx context.Context, env *harness.Env, t *harness.Trial) error {
	path, err := scaledCopy(ctx, env, t)
	if err != nil {
		return err
	}
	data, err := env.Load(ctx, path)
	if err != nil {
		return err
	}
	var peers map[string]float64
	for _, device := range env.Devices {
		env.Logf("%s: searching on %s", t.Name, device)
		result, points, err := tuneBothWays(ctx, env, data, device)
		if errors.Is(err, trainer.ErrTimeLimit) {
			env.Notef("The search of %s on %s ended at the time limit.", t.Name, device)
			continue
		}
		if err == nil && peers == nil {
			peers, err = gridByPeers(ctx, env, path, points)
		}
		if err != nil {
			return err
		}
		result.Case, result.Peers = t.Name, peers
		f.Cases = append(f.Cases, result)
		if result.Discrepancy > scoreAgreement {
			f.Failf("%s on %s: a searched score is %.4f from that of independent fits", t.Name, device, result.Discrepancy)
		}
	}
	return nil
}

func scaledCopy(ctx context.Context, env *harness.Env, t *harness.Trial) (string, error) {
	scaled, err := env.Exec(ctx, env.Limit, env.Program, "svm-scale", t.Train)
	if err != nil {
		return "", err
	}
	path := filepath.Join(t.Dir, "scaled.train")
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
			fitted, err := trainer.Train(ctx, training, options)
			if err != nil {
				return Result{}, nil, err
			}
			evaluation, err := env.Evaluate(ctx, fitted.Model, heldOut, choice.Device)
			if err != nil {
				return Result{}, nil, err
			}
			correct[i] += evaluation.Correct()
		}
	}
	result := Result{Device: name, Seconds: tuning.Elapsed.Seconds(), Accuracy: tuning.Score, OneByOne: time.Since(started).Seconds()}
	for i, c := range tuning.Candidates {
		result.Discrepancy = max(result.Discrepancy, math.Abs(float64(correct[i])/float64(data.Rows())-c.Mean.Chosen))
		points = append(points, c.Point)
	}
	return result, points, nil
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
