package validate

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/search"
)

// Metric is a way to score predictions.
type Metric string

// The metrics. Package trainer describes each.
const (
	Accuracy         Metric = "accuracy"
	BalancedAccuracy Metric = "balanced-accuracy"
	F1               Metric = "f1"
	AUC              Metric = "auc"
	AveragePrecision Metric = "average-precision"
	LogLoss          Metric = "log-loss"
	RMSE             Metric = "rmse"
	MAE              Metric = "mae"
)

// Metrics lists the metrics.
func Metrics() []Metric {
	return []Metric{Accuracy, BalancedAccuracy, F1, AUC, AveragePrecision, LogLoss, RMSE, MAE}
}

// UsualMetric returns a task's default metric.
func UsualMetric(task dataset.Task) Metric {
	if task == dataset.Regress {
		return RMSE
	}
	return Accuracy
}

// Kind says how the metric's scores combine and compare.
func (m Metric) Kind() search.Kind {
	switch m {
	case RMSE:
		return search.RootMeanSquare
	case MAE:
		return search.MeanError
	case LogLoss:
		return search.LogLoss
	default:
		return search.Share
	}
}

// AppliesTo reports whether the metric can score a task. A one-class model's probabilities are only ranks,
// so it has no log loss.
func (m Metric) AppliesTo(task dataset.Task) bool {
	switch m {
	case RMSE, MAE:
		return task == dataset.Regress
	case LogLoss:
		return task == dataset.Classify
	case Accuracy, BalancedAccuracy, F1, AUC, AveragePrecision:
		return task != dataset.Regress
	}
	return false
}

// ranks reports whether the metric judges the order of the decision values.
func (m Metric) ranks() bool { return m == AUC || m == AveragePrecision }

// Needs returns what predictions must have to be scored by the metric.
func (m Metric) Needs() model.PredictOptions {
	return model.PredictOptions{Scores: m.ranks(), Probabilities: m == LogLoss}
}

// Accumulator scores one model's predictions, which may come in batches.
type Accumulator struct {
	metric     Metric
	evaluation *model.Evaluation
	ranking    *model.Ranking // nil unless the metric ranks
}

// NewAccumulator returns an empty Accumulator.
func NewAccumulator(metric Metric, m *model.Model) *Accumulator {
	a := &Accumulator{metric: metric, evaluation: model.NewEvaluation(m.Classes)}
	if metric.ranks() {
		a.ranking = model.NewRanking(m)
	}
	return a
}

// Add takes predictions that have what the metric Needs.
func (a *Accumulator) Add(predictions *model.Predictions, labels *dataset.Labels) error {
	if a.ranking != nil {
		a.ranking.Add(predictions, labels)
	}
	return a.evaluation.Add(predictions, labels)
}

// Score returns the score of the rows so far.
func (a *Accumulator) Score() search.Score {
	if a.metric.AppliesTo(dataset.Regress) {
		return search.Score{Chosen: a.chosen(), Usual: a.evaluation.RMSE()}
	}
	return search.Score{Chosen: a.chosen(), Usual: a.evaluation.Accuracy()}
}

func (a *Accumulator) chosen() float64 {
	switch a.metric {
	case BalancedAccuracy:
		return a.meanOverClasses(func(class model.ClassScores) float64 { return class.Recall })
	case F1:
		if classes := a.evaluation.ByClass(); len(classes) == 2 {
			return classes[1].F1
		}
		return a.meanOverClasses(func(class model.ClassScores) float64 { return class.F1 })
	case AUC:
		return a.ranking.AUC()
	case AveragePrecision:
		return a.ranking.AveragePrecision()
	case LogLoss:
		return a.evaluation.LogLoss()
	case RMSE:
		return a.evaluation.RMSE()
	case MAE:
		return a.evaluation.MAE()
	default:
		return a.evaluation.Accuracy()
	}
}

// meanOverClasses leaves out the classes that have no rows.
func (a *Accumulator) meanOverClasses(of func(model.ClassScores) float64) float64 {
	var parts []float64
	for _, class := range a.evaluation.ByClass() {
		if class.Rows > 0 {
			parts = append(parts, of(class))
		}
	}
	return stat.Mean(parts, nil)
}

// failed is the score of parameters that admit no model.
func failed() search.Score { return search.Score{Chosen: math.NaN(), Usual: math.NaN()} }
