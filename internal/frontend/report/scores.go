package report

import (
	"fmt"
	"math"
	"strings"

	"gputrain/model"
	"gputrain/trainer"
)

// maxShownClasses is the largest confusion matrix that is printed as text. JSON always has it.
const maxShownClasses = 30

// addScore adds a score, unless the rows leave it undefined.
func (r *Report) addScore(key, name string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		r.Set(key, value)
		r.Linef("%s: %.6g", name, value)
	}
}

// AddScores adds how well predictions matched their labels. The ranking may be nil.
func (r *Report) AddScores(e *model.Evaluation, ranking *model.Ranking) {
	if e.Confusion == nil {
		r.addScore("rmse", "RMSE", e.RMSE())
		r.addScore("mae", "MAE", e.MAE())
		r.addScore("r2", "R²", e.R2())
		return
	}
	classes := e.ByClass()
	r.Set("accuracy", e.Accuracy())
	r.Set("per_class", classes)
	r.Set("confusion", e.Confusion)
	r.Linef("accuracy: %.5g%% (%d of %d)", 100*e.Accuracy(), e.Correct(), e.Rows)
	r.addScore("log_loss", "log loss", e.LogLoss())
	if ranking != nil {
		r.addScore("auc", "AUC", ranking.AUC())
		r.addScore("average_precision", "average precision", ranking.AveragePrecision())
	}

	share := func(value float64) string { return fmt.Sprintf("%.4f", value) }
	scores := [][]any{{"class", "rows", "precision", "recall", "F1"}}
	confusion := [][]any{{"true \\ predicted"}}
	for class, s := range classes {
		scores = append(scores, []any{s.Class, s.Rows, share(s.Precision), share(s.Recall), share(s.F1)})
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

func metricKey(metric trainer.Metric) string { return strings.ReplaceAll(string(metric), "-", "_") }

// FormatScore writes an accuracy as a percentage, and any other score as a number.
func FormatScore(metric trainer.Metric, score float64) string {
	if metric == trainer.Accuracy || metric == trainer.BalancedAccuracy {
		return fmt.Sprintf("%.2f%%", 100*score)
	}
	return fmt.Sprintf("%.4g", score)
}

// AddValidation adds a cross-validated score, with its spread and its baseline.
func (r *Report) AddValidation(v *trainer.Validation) {
	usual := trainer.UsualMetric(v.Task)
	r.Set("task", v.Task)
	r.Set("metric", v.Metric)
	r.Set(metricKey(usual), v.Usual)
	r.Set("spread", v.Spread)
	r.Set("fold_scores", v.FoldScores)
	r.Set("baseline", v.Baseline)
	r.Set("fits", v.Fits)
	r.Set("device", v.Device)
	r.Set("train_seconds", v.Elapsed.Seconds())
	r.Set("startup_seconds", v.Startup.Seconds())
	r.Set(metricKey(v.Metric), v.Score)

	const shownFolds = 20
	var folds []string
	for _, score := range v.FoldScores[:min(shownFolds, len(v.FoldScores))] {
		folds = append(folds, FormatScore(v.Metric, score))
	}
	if len(v.FoldScores) > shownFolds {
		folds = append(folds, "…")
	}
	how := "cross-validated"
	if len(v.Folds) == 1 {
		how = "validation"
		r.Linef("%s %s: %s, on %d rows", how, v.Metric, FormatScore(v.Metric, v.Score), len(v.Folds[0]))
	} else {
		r.Linef("%s %s: %s ± %s", how, v.Metric, FormatScore(v.Metric, v.Score), FormatScore(v.Metric, v.Spread))
		r.Linef("%d folds: %s", len(v.FoldScores), strings.Join(folds, " "))
	}
	if v.Metric != usual {
		r.Linef("%s %s: %s", how, usual, FormatScore(usual, v.Usual))
	}
	r.Linef("baseline, always the %s: %s", baselineGuess(v.Metric), FormatScore(v.Metric, v.Baseline))
	r.Linef("%d fits in %.3g s on %s", v.Fits, v.Elapsed.Seconds(), v.Device)
}

// baselineGuess names what a model that ignores the features would predict.
func baselineGuess(metric trainer.Metric) string {
	switch metric {
	case trainer.RMSE:
		return "mean"
	case trainer.MAE:
		return "median"
	case trainer.LogLoss:
		return "classes' shares"
	default:
		return "commonest class"
	}
}
