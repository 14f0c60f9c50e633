package validate

import (
	"slices"

	"gputrain/model"
	"gputrain/trainer/internal/calibrate/sigmoid"
	"gputrain/trainer/internal/prepare"
)

const (
	// An estimate rests on as many of a fold's rows as have keptScores scores, and on at least leastKeptRows.
	keptScores, leastKeptRows = 1 << 22, 32
	// The rows are cut into as many parts as keep the sigmoids' work near partObservations, within these bounds.
	partObservations      = 50_000
	leastParts, mostParts = 2, 5
	// A pair gets a sigmoid of its own if both classes have so many rows for each of their rivals. The other
	// pairs share one. Sigmoids of fewer rows are cautious, and that caution adds up over a class's pairs.
	ownSigmoidRows = 100
	// noPart is the number of no part of the rows.
	noPart = -1
)

// logLossEstimate estimates the log loss that a fold's SVM would have once calibrated, without the further
// fits that calibration takes. It cuts the held-out rows into parts. Each part gets its probabilities from
// sigmoids that are fitted to the other parts, so no row is scored by a curve that has seen it.
type logLossEstimate struct {
	data           *prepare.Data
	classes, pairs int
	stride, seen   int // It keeps one row in so many.
	byClass        [][]scoredRow
}

type scoredRow struct {
	weight float64
	scores []float64
	part   int
}

func newLogLossEstimate(data *prepare.Data, rows int) *logLossEstimate {
	classes := data.Classes.Len()
	pairs := model.PairCount(classes)
	stride := 1 + rows/max(leastKeptRows, keptScores/pairs)
	return &logLossEstimate{data: data, classes: classes, pairs: pairs, stride: stride, byClass: make([][]scoredRow, classes)}
}

// add takes the scores of some held-out rows.
func (e *logLossEstimate) add(rows []int32, scores []float64) {
	for i, row := range rows {
		if e.seen%e.stride == 0 {
			class, own := e.data.Class(row), slices.Clone(scores[i*e.pairs:][:e.pairs])
			e.byClass[class] = append(e.byClass[class], scoredRow{weight: e.data.Weight(row), scores: own})
		}
		e.seen++
	}
}

func (e *logLossEstimate) logLoss() float64 {
	observations := e.seen / e.stride * (e.classes - 1)
	parts := min(max(partObservations/max(1, observations), leastParts), mostParts)
	count := 0
	for _, rows := range e.byClass {
		for i := range rows {
			rows[i].part = count % parts
			count++
		}
	}
	sum := 0.0
	for part := range parts {
		sum += e.sumOfPart(part, e.calibrationWithout(part))
	}
	return sum / float64(count)
}

// sumOfPart adds up the log losses of one part's rows under a calibration.
func (e *logLossEstimate) sumOfPart(part int, calibration *model.Calibration) (sum float64) {
	m := e.data.NewModel()
	m.Calibration = calibration
	for class, rows := range e.byClass {
		for _, row := range rows {
			if row.part == part {
				sum += model.LogLoss(m.ProbabilitiesOf(row.scores)[class])
			}
		}
	}
	return sum
}

// calibrationWithout fits sigmoids to the rows of all parts but one.
func (e *logLossEstimate) calibrationWithout(part int) *model.Calibration {
	c := &model.Calibration{Method: model.Sigmoid, KeepsVote: true, Slopes: make([]float64, e.pairs), Intercepts: make([]float64, e.pairs)}
	observe := func(observations []sigmoid.Observation, pair, class int, target float64) []sigmoid.Observation {
		for _, row := range e.byClass[class] {
			if row.part != part {
				observations = append(observations, sigmoid.Observation{Score: row.scores[pair], Target: target, Weight: row.weight})
			}
		}
		return observations
	}
	var shared []sigmoid.Observation
	var sharing []int
	for pair, classes := range model.Pairs(e.classes) {
		earlier, later := classes[0], classes[1]
		if min(len(e.byClass[earlier]), len(e.byClass[later])) >= ownSigmoidRows*(e.classes-1) {
			c.Slopes[pair], c.Intercepts[pair] = sigmoid.Fit(observe(observe(nil, pair, earlier, 0), pair, later, 1))
		} else {
			shared = observe(observe(shared, pair, earlier, 0), pair, later, 1)
			sharing = append(sharing, pair)
		}
	}
	slope, intercept := sigmoid.Fit(shared)
	for _, pair := range sharing {
		c.Slopes[pair], c.Intercepts[pair] = slope, intercept
	}
	return c
}
