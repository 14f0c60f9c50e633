package sgd

import (
	"fmt"
	"slices"
	"strconv"

	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
)

// Tables implements harness.Findings.
func (f *Findings) Tables() []harness.Table {
	optimum := harness.Table{
		Title:  fmt.Sprintf("The objective of sgd's defaults at λ = %g", comparedLambda),
		Header: []string{"data", "loss", "device", "epochs", "train s", "objective", "LIBLINEAR", "% above"}, Labels: 3,
		Notes: []string{"LIBLINEAR runs at a tight tolerance and with a nearly free intercept. Its objective is at or just above the optimum."},
	}
	for _, c := range f.Optimum {
		above := ""
		if c.Peer.Objective > 0 && c.Own.Objective > 0 {
			above = fmt.Sprintf("%.4f", 100*(c.Own.Objective/c.Peer.Objective-1))
		}
		optimum.Add(c.Data, c.Loss, c.Device, strconv.Itoa(c.Own.Epochs), harness.Figure(c.Own.TrainSeconds), c.Own.ObjectiveCell(), c.Peer.ObjectiveCell(), above)
	}

	polynomials := harness.Table{
		Title:  "Polynomial regression by gd, beside least squares",
		Header: []string{"data", "device", "degree", "epochs", "train s", "largest error / target's deviation"}, Labels: 2,
	}
	for _, p := range f.Polynomials {
		polynomials.Add(p.Data, p.Device, strconv.Itoa(p.Degree), strconv.Itoa(p.Epochs), harness.Figure(p.TrainSeconds), fmt.Sprintf("%.1e", p.FitError))
	}

	epochs := harness.Table{
		Title:  fmt.Sprintf("%d epochs of logistic loss, beside scikit-learn's SGDClassifier", timedEpochs),
		Header: []string{"data", "device", "million rows/s", "its million rows/s", "speed-up", "objective", "its objective"},
		Labels: 2,
		Notes:  []string{"SGDClassifier has all threads, and the fastest of its input forms."},
	}
	for _, c := range f.Epochs {
		rows := timedEpochs * float64(c.Rows) / 1e6
		epochs.Add(c.Data, c.Device, harness.Quotient(rows, c.Own.TrainSeconds), harness.Quotient(rows, c.Peer.TrainSeconds),
			harness.Quotient(c.Peer.TrainSeconds, c.Own.TrainSeconds), c.Own.ObjectiveCell(), c.Peer.ObjectiveCell())
	}

	files := harness.Table{
		Title:  "From file to model with logistic loss and C = 1, beside LIBLINEAR",
		Header: []string{"data", "device", "MB", "read MB/s", "epochs", "seconds", "its seconds", "speed-up", "objective", "its objective"},
		Labels: 2,
	}
	for _, c := range f.Files {
		size := float64(c.Bytes) / 1e6
		files.Add(c.Data, c.Device, harness.Figure(size), harness.Quotient(size, c.Own.ReadSeconds), strconv.Itoa(c.Own.Epochs), harness.Figure(c.Own.CommandSeconds),
			harness.Figure(c.Peer.CommandSeconds), harness.Quotient(c.Peer.CommandSeconds, c.Own.CommandSeconds), c.Own.ObjectiveCell(), c.Peer.ObjectiveCell())
	}
	return slices.DeleteFunc([]harness.Table{optimum, polynomials, epochs, files, f.svmTable(), f.solverTable(), f.raceTable()}, func(t harness.Table) bool { return len(t.Rows) == 0 })
}

func (f *Findings) svmTable() harness.Table {
	t := harness.Table{
		Title:  "From file to model with the linear kernel and C = 1, beside liblinear-train -s 3 -B 1",
		Header: []string{"data", "seconds", "its seconds", "speed-up", "peak MB", "its peak MB", "objective", "its objective"}, Labels: 1,
		Notes: []string{"The objective is the primal one, as H, with no penalty on the bias. No peak is below that of this process."},
	}
	for _, c := range f.SVMs {
		t.Add(c.Data, harness.Figure(c.Own.CommandSeconds), harness.Figure(c.Peer.CommandSeconds), harness.Quotient(c.Peer.CommandSeconds, c.Own.CommandSeconds),
			harness.Figure(float64(c.Own.PeakBytes)/1e6), harness.Figure(float64(c.Peer.PeakBytes)/1e6), c.Own.ObjectiveCell(), c.Peer.ObjectiveCell())
	}
	return t
}

func (f *Findings) solverTable() harness.Table {
	t := harness.Table{
		Title:  "Each solver of LogisticRegression, at the loosest tolerance that reaches gputrain's objective",
		Header: []string{"data", "solver", "seconds", "objective"}, Labels: 2,
		Notes: []string{"After > comes the time of a fit that fell short. A solver is not followed once it has lost to another."},
	}
	for _, race := range f.Races {
		for _, fit := range race.Peers {
			t.Add(race.Data, fit.Name, secondsCell(fit), fit.ObjectiveCell())
		}
	}
	return t
}

func secondsCell(fit peer.LogisticFit) string {
	if fit.Missed {
		return "> " + harness.Figure(fit.TrainSeconds)
	}
	return harness.Figure(fit.TrainSeconds)
}

func (f *Findings) raceTable() harness.Table {
	t := harness.Table{
		Title:  fmt.Sprintf("From rows in memory to within %v%% of gputrain's objective", 100*sameObjective),
		Header: []string{"data", "device", "fastest peer", "epochs", "seconds", "its seconds", "speed-up", "objective"}, Labels: 3,
	}
	for _, race := range f.Races {
		best, found := race.winner()
		for _, c := range race.Own {
			theirs, speedUp := "", ""
			if found {
				theirs, speedUp = secondsCell(best), harness.Quotient(best.TrainSeconds, c.Own.TrainSeconds)
			}
			t.Add(race.Data, c.Device, best.Name, strconv.Itoa(c.Own.Epochs), harness.Figure(c.Own.TrainSeconds), theirs, speedUp, c.Own.ObjectiveCell())
		}
	}
	return t
}
