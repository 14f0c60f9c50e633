package bench

import (
	"fmt"
	"slices"
	"strconv"
)

// Faults implements Findings.
func (f *SGDFindings) Faults() []string { return f.Failures }

// quotient prints a/b, or nothing if either was not measured.
func quotient(a, b float64) string {
	if b == 0 {
		return ""
	}
	return Figure(a / b)
}

func (r SGDRun) objectiveCell() string {
	switch {
	case r.OverLimit:
		return "over limit"
	case r.Objective == 0:
		return ""
	}
	return strconv.FormatFloat(r.Objective, 'g', 8, 64)
}

// Tables implements Findings.
func (f *SGDFindings) Tables() []Table {
	optimum := Table{
		Title:  fmt.Sprintf("The objective of sgd's defaults at λ = %g", sgdLambda),
		Header: []string{"data", "loss", "device", "epochs", "train s", "objective", "LIBLINEAR", "% above"}, Labels: 3,
		Notes: []string{"LIBLINEAR runs at a tight tolerance and with a nearly free intercept. Its objective is at or just above the optimum."},
	}
	for _, c := range f.Optimum {
		above := ""
		if c.Peer.Objective > 0 && c.Own.Objective > 0 {
			above = fmt.Sprintf("%.4f", 100*(c.Own.Objective/c.Peer.Objective-1))
		}
		optimum.Add(c.Data, c.Loss, c.Device, strconv.Itoa(c.Own.Epochs), Figure(c.Own.TrainSeconds), c.Own.objectiveCell(), c.Peer.objectiveCell(), above)
	}

	polynomials := Table{
		Title:  "Polynomial regression by gd, beside least squares",
		Header: []string{"data", "device", "degree", "epochs", "train s", "largest error / target's deviation"}, Labels: 2,
	}
	for _, p := range f.Polynomials {
		polynomials.Add(p.Data, p.Device, strconv.Itoa(p.Degree), strconv.Itoa(p.Epochs), Figure(p.TrainSeconds), fmt.Sprintf("%.1e", p.FitError))
	}

	epochs := Table{
		Title:  fmt.Sprintf("%d epochs of logistic loss, beside scikit-learn's SGDClassifier", sgdEpochs),
		Header: []string{"data", "device", "million rows/s", "SGDClassifier", "speed-up", "objective", "SGDClassifier"}, Labels: 2,
		Notes: []string{"SGDClassifier has all threads, and the fastest of its input forms."},
	}
	for _, c := range f.Epochs {
		rows := sgdEpochs * float64(c.Rows) / 1e6
		epochs.Add(c.Data, c.Device, quotient(rows, c.Own.TrainSeconds), quotient(rows, c.Peer.TrainSeconds),
			quotient(c.Peer.TrainSeconds, c.Own.TrainSeconds), c.Own.objectiveCell(), c.Peer.objectiveCell())
	}

	files := Table{
		Title:  "From file to model with logistic loss and C = 1, beside LIBLINEAR",
		Header: []string{"data", "device", "MB", "read MB/s", "epochs", "seconds", "LIBLINEAR", "speed-up", "objective", "LIBLINEAR"}, Labels: 2,
	}
	for _, c := range f.Files {
		size := float64(c.Bytes) / 1e6
		files.Add(c.Data, c.Device, Figure(size), quotient(size, c.Own.ReadSeconds), strconv.Itoa(c.Own.Epochs), Figure(c.Own.CommandSeconds),
			Figure(c.Peer.CommandSeconds), quotient(c.Peer.CommandSeconds, c.Own.CommandSeconds), c.Own.objectiveCell(), c.Peer.objectiveCell())
	}
	return slices.DeleteFunc([]Table{optimum, polynomials, epochs, files}, func(t Table) bool { return len(t.Rows) == 0 })
}
