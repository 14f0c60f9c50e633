package main

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"gputrain/model"
)

// maxShownClasses is the largest confusion matrix that is printed as text. JSON always has it.
const maxShownClasses = 30

// addScores adds how well predictions matched their labels.
func addScores(r *report, e *model.Evaluation) {
	if e.Confusion == nil {
		for _, score := range []struct {
			key, name string
			value     float64
		}{{"rmse", "RMSE", e.RMSE()}, {"r2", "R²", e.R2()}} {
			if !math.IsNaN(score.value) && !math.IsInf(score.value, 0) {
				r.set(score.key, score.value)
				r.linef("%s: %.6g", score.name, score.value)
			}
		}
		return
	}
	classes := e.ByClass()
	r.set("accuracy", e.Accuracy())
	r.set("per_class", classes)
	r.set("confusion", e.Confusion)
	r.linef("accuracy: %.5g%% (%d of %d)", 100*e.Accuracy(), e.Correct(), e.Rows)

	scores := [][]any{{"class", "rows", "precision", "recall", "F1"}}
	confusion := [][]any{{"true \\ predicted"}}
	for class, s := range classes {
		scores = append(scores, []any{s.Class, s.Rows, fmt.Sprintf("%.4f", s.Precision), fmt.Sprintf("%.4f", s.Recall), fmt.Sprintf("%.4f", s.F1)})
		row := []any{s.Class}
		for _, count := range e.Confusion[class] {
			row = append(row, count)
		}
		confusion[0] = append(confusion[0], s.Class)
		confusion = append(confusion, row)
	}
	r.addTable(scores)
	if len(classes) <= maxShownClasses {
		r.addTable(confusion)
	}
}

// addTable adds an empty line, and rows of cells in right-aligned columns.
func (r *report) addTable(rows [][]any) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, cell, "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // A strings.Builder takes every write.
	r.lines = append(r.lines, "\n"+strings.TrimSuffix(text.String(), "\n"))
}
