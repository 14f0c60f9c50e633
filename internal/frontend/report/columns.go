package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gputrain/model"
	"gputrain/trainer/explain"
)

// The most that is printed as text. JSON has it all.
const shownColumns, shownScores = 30, 10

// AddLinearScores adds a linear model's weights, the most telling first.
func (r *Report) AddLinearScores(scores []model.LinearScore) {
	if scores == nil {
		r.Linef("there are too many weights to list")
		return
	}
	r.Set("linear_scores", scores)
	number := func(value float64) string { return fmt.Sprintf("%.6g", value) }
	for _, score := range scores[:min(len(scores), shownScores)] {
		columns := slices.Clone(score.Columns)
		slices.SortStableFunc(columns, func(a, b model.ColumnWeight) int { return cmp.Compare(math.Abs(b.Scaled), math.Abs(a.Scaled)) })
		rows := [][]any{{"score: " + score.Score, "weight", "scaled"}}
		for _, column := range columns[:min(len(columns), shownColumns)] {
			rows = append(rows, []any{column.Column, number(column.Weight), number(column.Scaled)})
		}
		r.addTable(append(rows, []any{"(intercept)", number(score.Intercept)}))
		r.addLeftOut(len(columns)-shownColumns, "columns")
	}
	r.addLeftOut(len(scores)-shownScores, "scores")
}

func (r *Report) addLeftOut(count int, what string) {
	if count > 0 {
		r.Linef("and %d more %s, which --json lists", count, what)
	}
}

// Explanation describes how much a model's score depends on each column.
func Explanation(e *explain.Result) *Report {
	r := &Report{}
	r.Set("metric", e.Metric)
	r.Set(metricKey(e.Metric), e.Score)
	r.Set("rows", e.Rows)
	r.Set("repeats", e.Repeats)
	r.Set("importances", e.Columns)
	r.Linef("%s: %s, on %d rows", e.Metric, FormatScore(e.Metric, e.Score), e.Rows)
	r.Linef("importance: how much worse that gets when a column is shuffled, the mean of %d shuffles", e.Repeats)
	rows := [][]any{{"column", "importance", "spread"}}
	for _, column := range e.Columns[:min(len(e.Columns), shownColumns)] {
		rows = append(rows, []any{column.Column, FormatScore(e.Metric, column.Importance), FormatScore(e.Metric, column.Spread)})
	}
	r.addTable(rows)
	r.addLeftOut(len(e.Columns)-shownColumns, "columns")
	return r
}
