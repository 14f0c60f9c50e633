package bench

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

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/internal/buffer"
	"gputrain/model"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// scoreAgreement is how far a search's score may lie from that of independent fits on the same folds.
const scoreAgreement = 0.002

// TuneFindings are the results of the suite "tune": LIBSVM's grid of 110 points on 5 folds of each C-SVC
// case, scaled to [−1, 1] beforehand. Like the suite "gpu", it trains in this process.
type TuneFindings struct {
	Cases []TuneResult `json:"cases"`
}

// TuneResult holds the times of one case on one device.
type TuneResult struct {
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

func runTune(ctx context.Context, env *Env) (Findings, error) {
	findings := &TuneFindings{}
	for _, c := range env.Cases {
		if err := c.parseFlags(); err != nil {
			return findings, err
		} else if c.params.Formulation != model.CSVC {
			continue
		}
		path, err := env.scaledCopy(ctx, c)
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
			result, points, err := env.tuneBothWays(ctx, data, device)
			if errors.Is(err, trainer.ErrTimeLimit) {
				env.Notef("The search of %s on %s ended at the time limit.", c.Name, device)
				continue
			}
			if err == nil && peers == nil {
				peers, err = env.gridByPeers(ctx, path, points)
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

func (e *Env) scaledCopy(ctx context.Context, c Case) (string, error) {
	files, err := e.Files(ctx, c.Data, e.Dir)
	if err != nil {
		return "", err
	}
	scaled, err := e.Exec(ctx, e.Limit, e.Program, "svm-scale", files.Train)
	if err != nil {
		return "", err
	}
	path := filepath.Join(e.Dir, "scaled.train")
	return path, os.WriteFile(path, scaled.Stdout, 0o600)
}

func (e *Env) tuneBothWays(ctx context.Context, data *dataset.Dataset, name string) (_ TuneResult, points []search.Point, err error) {
	choice, err := trainer.OpenDevice(ctx, name, e.Threads, 0)
	if err != nil {
		return TuneResult{}, nil, err
	}
	defer func() { err = errors.Join(err, choice.Device.Close()) }()
	options := trainer.Options{Task: dataset.Classify, Scale: dataset.ScaleNone, Backend: choice.Device, Threads: e.Threads, TimeLimit: e.Limit}
	tuning, err := trainer.Tune(ctx, data, options, trainer.Search{LIBSVMGrid: true})
	if err != nil {
		return TuneResult{}, nil, err
	}

	correct, started := make([]int, len(tuning.Candidates)), time.Now()
	for _, fold := range tuning.Folds {
		heldOut, training := data.Take(fold), data.Take(slices.DeleteFunc(buffer.Sequence(data.Rows()), func(row int32) bool {
			_, held := slices.BinarySearch(fold, row)
			return held
		}))
		for i, c := range tuning.Candidates {
			options.Cost, options.Gamma, options.TimeLimit = c.Point[search.Cost], c.Point[search.Gamma], max(1, e.Limit-time.Since(started))
			right, err := trainAndCount(ctx, training, heldOut, options)
			if err != nil {
				return TuneResult{}, nil, err
			}
			correct[i] += right
		}
	}
	result := TuneResult{Device: name, Seconds: tuning.Elapsed.Seconds(), Accuracy: tuning.Score, OneByOne: time.Since(started).Seconds()}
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

func (e *Env) gridByPeers(ctx context.Context, path string, points []search.Point) (map[string]float64, error) {
	seconds := map[string]float64{}
	for _, peer := range e.Peers {
		name, program := splitPeer(peer)
		e.Logf("the same grid by %s", name)
		limited, cancel := context.WithTimeoutCause(ctx, e.Limit, ErrOverLimit)
		var group errgroup.Group
		group.SetLimit(e.Threads)
		started := time.Now()
		for _, point := range slices.Backward(points) { // The dearest first, so that no thread idles at the end.
			group.Go(func() error {
				_, err := e.Exec(limited, e.Limit, program, "-q", "-v", "5", "-m", strconv.Itoa(e.PeerCacheMB/e.Threads+1),
					"-c", fmt.Sprint(point[search.Cost]), "-g", fmt.Sprint(point[search.Gamma]), path)
				return unlessOverLimit(err)
			})
		}
		err := group.Wait()
		if cancel(); err != nil {
			return nil, fmt.Errorf("peer %s: %w", name, err)
		}
		seconds[name] = time.Since(started).Seconds()
	}
	return seconds, nil
}

// Tables implements Findings.
func (f *TuneFindings) Tables() []Table {
	table := Table{
		Title: "LIBSVM's grid: 110 points on 5 folds", Labels: 3,
		Header: []string{"case", "device", "beside", "tune s", "other s", "speed-up", "accuracy", "largest difference"},
	}
	for _, c := range f.Cases {
		add := func(other string, seconds float64, rest ...string) {
			table.Add(append([]string{c.Case, c.Device, other, Figure(c.Seconds), Figure(seconds), Figure(seconds/c.Seconds) + "×"}, rest...)...)
		}
		add("gputrain, one by one", c.OneByOne, fmt.Sprintf("%.4f", c.Accuracy), fmt.Sprintf("%.4f", c.Discrepancy))
		for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
			add(name, c.Peers[name])
		}
	}
	return []Table{table}
}

// Faults implements Findings.
func (f *TuneFindings) Faults() (faults []string) {
	for _, c := range f.Cases {
		if c.Discrepancy > scoreAgreement {
			faults = append(faults, fmt.Sprintf("%s on %s: a searched score is %.4f from that of independent fits", c.Case, c.Device, c.Discrepancy))
		}
	}
	return faults
}
