// Package tables is the suite that compares `gputrain tune` with scikit-learn's HistGradientBoosting, by their
// errors on held-out rows and by their times.
package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/internal/branchless"
	"gputrain/trainer"
)

// Findings are the suite's results.
type Findings struct {
	Results []Result `json:"tables"`
	harness.Failures
}

// Result holds the runs on one table. A contender that was not measured is nil.
type Result struct {
	Table  string         `json:"table"`
	Device string         `json:"device"`
	Metric trainer.Metric `json:"metric"`
	Tune   peer.TableRun  `json:"tune"`
	Winner string         `json:"winner"`
	// Claimed is the winner's cross-validated error.
	Claimed float64 `json:"claimed_error"`
	// Linear is a linear SVM with the default settings.
	Linear       peer.TableRun  `json:"linear_svm"`
	PeerDefaults *peer.TableRun `json:"peer_defaults,omitempty"`
	PeerSearch   *peer.TableRun `json:"peer_search,omitempty"`
}

// Run runs the suite.
func Run(ctx context.Context, env *harness.Env) (harness.Findings, error) {
	tables, err := chosenTables(env)
	if err != nil {
		return nil, err
	}
	findings, hasPeer := &Findings{}, peer.FindBoosting(ctx, env)
	for _, t := range tables {
		err := findings.measure(ctx, env, t, hasPeer)
		if ctx.Err() != nil {
			return findings, ctx.Err()
		}
		if err != nil {
			findings.Failf("table %s: %v", t.name, err)
		}
	}
	return findings, nil
}

func (f *Findings) measure(ctx context.Context, env *harness.Env, t table, hasPeer bool) (err error) {
	if err := t.locate(ctx, env); err != nil {
		return err
	}
	result := Result{Table: t.name, Metric: t.Metric}
	if hasPeer {
		env.Logf("%s: HistGradientBoosting", t.name)
		result.PeerDefaults, result.PeerSearch, err = peer.Boost(ctx, env, t.Table)
		if err != nil {
			env.Notef("HistGradientBoosting failed on %s: %v", t.name, err)
		}
	}
	if result.Linear, _, err = fit(ctx, env, t, "train", "cpu", "--kernel=linear"); err != nil {
		return err
	}
	for _, device := range env.Devices {
		env.Logf("%s: tune on %s", t.name, device)
		tuned, winner, err := fit(ctx, env, t, "tune", device, "--results="+os.DevNull)
		if err != nil {
			return err
		}
		result.Device, result.Tune, result.Claimed = device, tuned, winner.errorBy(t.Metric)
		result.Winner = strings.TrimSpace(cmp.Or(winner.Kernel, winner.Loss) + " " + winner.Scale)
		f.Results = append(f.Results, result)
	}
	return nil
}

// reply is what the suite reads of a command's JSON.
type reply struct {
	Accuracy, RMSE      float64
	LogLoss             float64 `json:"log_loss"`
	Kernel, Loss, Scale string
}

func (r reply) errorBy(metric trainer.Metric) float64 {
	if metric == trainer.Accuracy {
		return 1 - r.Accuracy
	}
	if metric == trainer.LogLoss {
		return r.LogLoss
	}
	return r.RMSE
}

// fit runs train or tune on a table, and scores the model on the held-out rows.
func fit(ctx context.Context, env *harness.Env, t table, command, device string, flags ...string) (run peer.TableRun, trained reply, err error) {
	model := filepath.Join(env.Dir, "tables.model")
	process, err := env.Gputrain(ctx, &trained, command, device, slices.Concat(flags, t.flags(command), []string{t.Train, model})...)
	run.Seconds, run.OverLimit = process.Seconds, errors.Is(err, harness.ErrOverLimit)
	if err != nil {
		return run, trained, harness.UnlessOverLimit(err)
	}
	var predicted reply
	_, err = env.Gputrain(ctx, &predicted, "predict", device, t.Test, model)
	run.Error = predicted.errorBy(t.Metric)
	return run, trained, err
}

// flags returns what a command is told of the table.
func (t table) flags(command string) []string {
	flags := []string{"--task=classify"}
	if t.Metric == trainer.RMSE {
		flags = []string{"--task=regress"}
	}
	if t.Metric == trainer.LogLoss {
		flags = append(flags, "--probability")
	}
	if t.Label != "" {
		flags = append(flags, "--label="+t.Label)
	}
	for _, column := range t.Ignore {
		flags = append(flags, "--ignore="+column)
	}
	if t.Group != "" && command == "tune" {
		flags = append(flags, "--group-column="+t.Group)
	} else if t.Group != "" {
		flags = append(flags, "--ignore="+t.Group)
	}
	return flags
}

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	table := harness.Table{
		Title: "Held-out errors, beside HistGradientBoosting (HGB)", Labels: 4,
		Header: []string{
			"table", "device", "error", "winner", "tune", "claimed", "linear SVM", "HGB defaults", "ratio", "HGB search", "tune s", "HGB search s",
		},
	}
	var compared, noHigher, tenthHigher, sooner int
	for _, r := range f.Results {
		kind, ratio := string(r.Metric), ""
		if r.Metric == trainer.Accuracy {
			kind = "error rate"
		}
		if r.PeerDefaults != nil && r.PeerSearch != nil && !r.PeerDefaults.OverLimit {
			ratio = harness.Quotient(r.Tune.Error, r.PeerDefaults.Error)
			compared++
			noHigher += branchless.Count(!r.Tune.OverLimit && r.Tune.Error <= r.PeerDefaults.Error)
			tenthHigher += branchless.Count(r.Tune.OverLimit || r.Tune.Error >= 1.1*r.PeerDefaults.Error && r.Tune.Error > 0)
			sooner += branchless.Count(!r.Tune.OverLimit && r.Tune.Seconds <= r.PeerSearch.Seconds)
		}
		claimed := peer.TableRun{Error: r.Claimed, OverLimit: r.Tune.OverLimit}
		table.Add(r.Table, r.Device, kind, r.Winner, errorCell(&r.Tune), errorCell(&claimed), errorCell(&r.Linear),
			errorCell(r.PeerDefaults), ratio, errorCell(r.PeerSearch), secondsCell(&r.Tune), secondsCell(r.PeerSearch))
	}
	if compared > 0 {
		table.Notes = []string{
			fmt.Sprintf("The error of tune is no higher than that of HGB's defaults on %d of %d, and a tenth higher on %d.", noHigher, compared, tenthHigher),
			fmt.Sprintf("It took no longer than HGB's search on %d of %d.", sooner, compared),
		}
	}
	return []harness.Table{table}
}

func errorCell(run *peer.TableRun) string {
	if run == nil || run.OverLimit {
		return ""
	}
	if run.Error >= 1000 {
		return harness.Figure(run.Error)
	}
	return strconv.FormatFloat(run.Error, 'g', 4, 64)
}

func secondsCell(run *peer.TableRun) string {
	switch {
	case run == nil:
		return ""
	case run.OverLimit:
		return "over " + harness.Figure(run.Seconds)
	}
	return harness.Figure(run.Seconds)
}
