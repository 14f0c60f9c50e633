package validate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/search"
)

// Metric is a way to score predictions.
type Metric string

// The metrics. All but RMSE are for classes, and higher is better.
const (
	Accuracy         Metric = "accuracy"
	BalancedAccuracy Metric = "balanced-accuracy" // the mean of the classes' recalls
	F1               Metric = "f1"                // of the later of two classes; with more, the mean over them
	AUC              Metric = "auc"               // the mean over the model's scores, each on its own classes
	RMSE             Metric = "rmse"
)

// Metrics lists the metrics.
func Metrics() []Metric { return []Metric{Accuracy, BalancedAccuracy, F1, AUC, RMSE} }

// UsualMetric returns a task's default metric.
func UsualMetric(task dataset.Task) Metric {
	if task == dataset.Regress {
		return RMSE
	}
	return Accuracy
}

// metricAccumulator scores one model's predictions for held-out rows, which may come in batches.
type metricAccumulator struct {
	metric     Metric
	model      *model.Model // for its task and classes
	evaluation *model.Evaluation
	rankings   []ranking // by score, for the AUC
}

type ranking struct {
	scores   []float64
	positive []bool
}

func newMetricAccumulator(metric Metric, m *model.Model) *metricAccumulator {
	return &metricAccumulator{metric: metric, model: m, evaluation: model.NewEvaluation(m.Classes)}
}

// add takes predictions, which must have their scores if the metric is the AUC.
func (a *metricAccumulator) add(predictions *model.Predictions, labels *dataset.Labels) error {
	if a.metric == AUC {
		outputs, classes := len(predictions.Scores)/labels.Len(), a.model.Classes.Len()
		a.rankings = append(a.rankings, make([]ranking, outputs-len(a.rankings))...)
		for row, own := range a.model.Classes.Index(labels) {
			for class := 0; class < classes && own >= 0; class++ {
				output, positive := class, class == int(own)
				if !a.model.AgainstRest {
					if positive {
						continue
					}
					output, positive = model.PairNumber(classes, min(class, int(own)), max(class, int(own))), int(own) > class
				}
				r := &a.rankings[output]
				r.scores, r.positive = append(r.scores, predictions.Scores[row*outputs+output]), append(r.positive, positive)
			}
		}
	}
	return a.evaluation.Add(predictions, labels)
}

func (a *metricAccumulator) score() search.Score {
	if a.metric == RMSE {
		return search.Score{Chosen: a.evaluation.RMSE(), Usual: a.evaluation.RMSE()}
	}
	var parts []float64
	classes := a.evaluation.ByClass()
	switch {
	case a.metric == Accuracy:
		parts = []float64{a.evaluation.Accuracy()}
	case a.metric == F1 && len(classes) == 2:
		parts = []float64{classes[1].F1}
	case a.metric == AUC:
		for _, r := range a.rankings {
			if slices.Contains(r.positive, true) && slices.Contains(r.positive, false) {
				stat.SortWeightedLabeled(r.scores, r.positive, nil)
				hits, falseAlarms, _ := stat.ROC(nil, r.scores, r.positive, nil)
				parts = append(parts, integrate.Trapezoidal(falseAlarms, hits))
			}
		}
	default:
		for _, class := range classes {
			if class.Rows > 0 && a.metric == F1 {
				parts = append(parts, class.F1)
			} else if class.Rows > 0 {
				parts = append(parts, class.Recall)
			}
		}
	}
	return search.Score{Chosen: stat.Mean(parts, nil), Usual: a.evaluation.Accuracy()}
}

// failed is the score of parameters that admit no model.
func failed() search.Score { return search.Score{Chosen: math.NaN(), Usual: math.NaN()} }
