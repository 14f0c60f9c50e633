package svm

import (
	"fmt"
	"strconv"
	"strings"

	"gputrain/bench/internal/harness"
)

// Tables returns every run, and then the speed-ups.
func (f *Findings) Tables() []harness.Table {
	if len(f.Speedups) == 0 {
		return []harness.Table{f.runTable()}
	}
	summary := harness.Table{
		Title: "Speed-ups, in the geometric mean and on the worst case",
		Header: []string{
			"contender", "over", "cases", "train", "worst train", "command", "worst command", "predict", "worst predict",
		},
		Labels: 2,
	}
	for _, s := range f.Speedups {
		summary.Add(s.Contender, s.Over, strconv.Itoa(len(s.Train.ByCase)),
			s.Train.Mean.String(), s.Train.Least.String(),
			s.Command.Mean.String(), s.Command.Least.String(),
			s.Predict.Mean.String(), s.Predict.Least.String())
	}
	return []harness.Table{f.runTable(), summary}
}

func (f *Findings) runTable() harness.Table {
	table := harness.Table{
		Title: "Kernel SVM",
		Header: []string{
			"case", "contender", "answer", "train s", "speed-up", "command s", "command speed-up", "predict s", "predict command s",
			"peak MB", "objective", "score", "vectors", "÷ floor", "% peak",
		},
		Labels: 3,
		Notes:  []string{"* Includes reading and writing the files. A speed-up is over the fastest peer that has the answer, if any has."},
	}
	overPeers := map[string]Speedup{}
	for _, s := range f.Speedups {
		if s.Over == fastestPeer {
			overPeers[s.Contender] = s
		}
	}
	for _, c := range f.Cases {
		for _, r := range c.Results {
			name := r.Contender
			if r.Status.finished() && r.Detail != "" {
				name += " (" + r.Detail + ")"
			} else if r.Status != OverLimit && r.Detail != "" {
				table.Notes = append(table.Notes, fmt.Sprintf("%s, %s: %s", c.Name, r.Contender, r.Detail))
			}
			vectors := ""
			if r.SupportVectors > 0 {
				vectors = strconv.Itoa(r.SupportVectors)
			}
			over := overPeers[r.Contender]
			table.Add(c.Name, name, string(r.Status),
				r.seconds(r.TrainSeconds), over.Train.ByCase[c.Name].String(),
				harness.Figure(r.CommandSeconds), over.Command.ByCase[c.Name].String(),
				r.seconds(r.PredictSeconds), harness.Figure(r.PredictCommandSeconds), harness.Figure(float64(r.PeakBytes)/1e6),
				digits(r.Objective, 8), digits(r.Accuracy, 5)+digits(r.RMSE, 6), vectors,
				harness.Figure(r.OverFloor), harness.Figure(100*r.PeakShare))
		}
	}
	return table
}

func digits(value *float64, count int) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'g', count, 64)
}

func (r *Result) seconds(value float64) string {
	text := harness.Figure(value)
	if text != "" && r.Status == OverLimit {
		text = "over " + text
	}
	if text != "" && r.IncludesReading {
		text += "*"
	}
	return text
}

// brief describes a result in a few words.
func (r *Result) brief() string {
	parts := []string{string(r.Status)}
	if r.Status.finished() {
		parts = append(parts, harness.Figure(r.TrainSeconds)+" s")
	}
	if r.Status == Wrong {
		parts = append(parts, r.Describe())
	}
	if r.Detail != "" {
		parts = append(parts, r.Detail)
	}
	return strings.Join(parts, ", ")
}
