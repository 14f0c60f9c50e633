package model

import (
	"math"

	"gputrain/dataset"
)

// Evaluation compares predictions with true labels, which may come in many batches.
type Evaluation struct {
	Rows int

	// For classes: Confusion[true][predicted] counts rows, and Unknown counts those whose label is none
	// of the classes. They are wrong whatever was predicted.
	Confusion [][]int
	Unknown   int

	classes   dataset.Classes
	predicted []int // by class

	// For probabilities: the rows that came with them, and the sum of their losses.
	probableRows int
	logLosses    float64

	// For values: running means, and sums of products of deviations from them.
	meanTrue, meanPredicted                    float64
	squaresTrue, squaresPredicted, comovements float64
	squaredErrors, absoluteErrors              float64
}

// NewEvaluation returns an empty Evaluation. Regression has no classes.
func NewEvaluation(classes dataset.Classes) *Evaluation {
	e := &Evaluation{classes: classes, predicted: make([]int, classes.Len())}
	for range classes.Len() {
		e.Confusion = append(e.Confusion, make([]int, classes.Len()))
	}
	return e
}

// Add counts the predictions for some rows, which have the given labels.
func (e *Evaluation) Add(predictions *Predictions, labels *dataset.Labels) error {
	if e.classes.Len() == 0 {
		targets, err := labels.Targets()
		for row, target := range targets {
			e.addValue(target, predictions.Values[row])
		}
		return err
	}
	for row, class := range e.classes.Index(labels) {
		e.Rows++
		e.predicted[predictions.Classes[row]]++
		if class < 0 {
			e.Unknown++
		} else {
			e.Confusion[class][predictions.Classes[row]]++
		}
		if predictions.Probabilities != nil {
			e.addProbabilities(class, predictions.Probabilities[row*e.classes.Len():])
		}
	}
	return nil
}

func (e *Evaluation) addProbabilities(class int32, probabilities []float64) {
	probability := 0.0
	if class >= 0 {
		probability = probabilities[class]
	}
	e.probableRows++
	e.logLosses += LogLoss(probability)
}

// LogLoss returns the loss of a row whose own class was given a probability. As in scikit-learn, a
// probability counts as at least 2⁻⁵², so that the loss is at most about 36.
func LogLoss(probability float64) float64 { return -math.Log(max(probability, 0x1p-52)) }

func (e *Evaluation) addValue(target, predicted float64) {
	e.Rows++
	offTrue, offPredicted := target-e.meanTrue, predicted-e.meanPredicted
	e.meanTrue += offTrue / float64(e.Rows)
	e.meanPredicted += offPredicted / float64(e.Rows)
	e.squaresTrue += offTrue * (target - e.meanTrue)
	e.squaresPredicted += offPredicted * (predicted - e.meanPredicted)
	e.comovements += offTrue * (predicted - e.meanPredicted)
	e.squaredErrors += (predicted - target) * (predicted - target)
	e.absoluteErrors += math.Abs(predicted - target)
}

// Correct returns the number of rows that got their own class.
func (e *Evaluation) Correct() int {
	correct := 0
	for class, row := range e.Confusion {
		correct += row[class]
	}
	return correct
}

// Accuracy returns the share of rows that got their own class.
func (e *Evaluation) Accuracy() float64 { return share(e.Correct(), e.Rows) }

// LogLoss returns the mean log loss of the rows that came with probabilities, or NaN if none did.
func (e *Evaluation) LogLoss() float64 { return e.logLosses / float64(e.probableRows) }

// ClassScores says how well one class is predicted. A share of no rows is 0.
type ClassScores struct {
	Class     string  `json:"class"`
	Rows      int     `json:"rows"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

// ByClass returns the scores of each class.
func (e *Evaluation) ByClass() []ClassScores {
	scores := make([]ClassScores, len(e.Confusion))
	for class, counts := range e.Confusion {
		rows, right, predicted := 0, counts[class], e.predicted[class]
		for _, count := range counts {
			rows += count
		}
		scores[class] = ClassScores{e.classes.Names[class], rows, share(right, predicted), share(right, rows), share(2*right, rows+predicted)}
	}
	return scores
}

func share(part, whole int) float64 { return float64(part) / float64(max(1, whole)) }

// MeanSquaredError returns the mean squared error of a regression.
func (e *Evaluation) MeanSquaredError() float64 { return e.squaredErrors / float64(e.Rows) }

// RMSE returns the root of the mean squared error.
func (e *Evaluation) RMSE() float64 { return math.Sqrt(e.MeanSquaredError()) }

// MAE returns the mean absolute error of a regression.
func (e *Evaluation) MAE() float64 { return e.absoluteErrors / float64(e.Rows) }

// R2 returns the share of the targets' variance that is explained. It is not finite if they have none.
func (e *Evaluation) R2() float64 { return 1 - e.squaredErrors/e.squaresTrue }

// SquaredCorrelation returns the squared correlation of targets and predictions, which LIBSVM reports.
func (e *Evaluation) SquaredCorrelation() float64 {
	return e.comovements / e.squaresTrue * e.comovements / e.squaresPredicted
}
