package model

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/internal/branchless"
	"gputrain/internal/radix"
)

// Ranking measures how well a classifier's scores put rows in order. It keeps a number for each row of
// two classes, and with more classes up to two for each row and class.
type Ranking struct {
	classes     dataset.Classes
	againstRest bool
	byScore     []ranked
	byClass     []ranked // only for more than two classes that are scored in pairs
	size        int
}

// ranked holds one score of the rows that it should favour, and of those that it should not.
type ranked struct{ positive, negative []float64 }

// NewRanking returns an empty Ranking for the predictions of a model.
func NewRanking(m *Model) *Ranking {
	classes := m.Classes.Len()
	r := &Ranking{classes: m.Classes, againstRest: m.AgainstRest}
	if m.AgainstRest {
		r.byScore = make([]ranked, classes)
		return r
	}
	r.byScore = make([]ranked, PairCount(classes))
	if classes > 2 {
		r.byClass = make([]ranked, classes)
	}
	return r
}

// Size returns how many numbers the ranking keeps.
func (r *Ranking) Size() int { return r.size }

// Add takes predictions that have their Scores. It leaves out rows whose label is none of the classes.
func (r *Ranking) Add(predictions *Predictions, labels *dataset.Labels) {
	classes := r.classes.Len()
	votes, margins := make([]float64, classes), make([]float64, classes)
	for row, class := range r.classes.Index(labels) {
		own, scores := int(class), predictions.Scores[row*len(r.byScore):][:len(r.byScore)]
		if own < 0 {
			continue
		}
		for other := range classes {
			if r.againstRest {
				r.keep(&r.byScore[other], scores[other], other == own)
			} else if other != own {
				pair := PairNumber(classes, min(own, other), max(own, other))
				r.keep(&r.byScore[pair], scores[pair], own > other)
			}
		}
		if r.byClass == nil {
			continue
		}
		tallyPairs(scores, votes, margins)
		for other, margin := range margins { // As in scikit-learn, the margins only break ties between votes.
			r.keep(&r.byClass[other], votes[other]+margin/(3*(math.Abs(margin)+1)), other == own)
		}
	}
}

func (r *Ranking) keep(list *ranked, score float64, positive bool) {
	r.size++
	if positive {
		list.positive = append(list.positive, score)
	} else {
		list.negative = append(list.negative, score)
	}
}

// tallyPairs sets, for each class, the number of pairs that it wins and the sum of the scores in its favour.
func tallyPairs(scores, votes, margins []float64) {
	clear(votes)
	clear(margins)
	for earlier := range votes {
		rivals := len(votes) - 1 - earlier
		var losses, deficit float64
		for i, score := range scores[:rivals] {
			lost := float64(branchless.Count(score >= 0))
			votes[earlier+1+i] += lost
			margins[earlier+1+i] += score
			losses, deficit = losses+lost, deficit+score
		}
		votes[earlier] += float64(rivals) - losses
		margins[earlier] -= deficit
		scores = scores[rivals:]
	}
}

// AUC returns the area under the ROC curve: the mean over the model's scores, each on its own classes. It
// is NaN if the rows are all of one class.
func (r *Ranking) AUC() float64 { return meanOver(r.byScore, ranked.auc) }

// AveragePrecision returns that of the later of two classes, or with more classes the mean of theirs. It is
// NaN if the rows are all of one class.
func (r *Ranking) AveragePrecision() float64 {
	if r.byClass != nil {
		return meanOver(r.byClass, ranked.averagePrecision)
	}
	return meanOver(r.byScore, ranked.averagePrecision)
}

// meanOver sorts the lists, and returns the mean of a measure over those that have rows on both sides.
func meanOver(lists []ranked, measure func(ranked) float64) float64 {
	var values []float64
	for _, list := range lists {
		if len(list.positive) > 0 && len(list.negative) > 0 {
			radix.Sort(list.positive)
			radix.Sort(list.negative)
			values = append(values, measure(list))
		}
	}
	return stat.Mean(values, nil)
}

// auc is the share of the pairs of a positive and a negative row that are in order. A tie counts as half.
func (r ranked) auc() float64 {
	var below, upTo int // negative rows
	inOrder := 0.0
	for _, score := range r.positive {
		below = advance(r.negative, below, score)
		upTo = advance(r.negative, upTo, math.Nextafter(score, math.Inf(1)))
		inOrder += float64(below+upTo) / 2
	}
	return inOrder / float64(len(r.positive)) / float64(len(r.negative))
}

// averagePrecision is the mean, over the positive rows, of the precision among the rows that score no lower.
func (r ranked) averagePrecision() float64 {
	var positivesBelow, negativesBelow int
	sum := 0.0
	for _, score := range r.positive {
		positivesBelow = advance(r.positive, positivesBelow, score)
		negativesBelow = advance(r.negative, negativesBelow, score)
		hits, falseAlarms := len(r.positive)-positivesBelow, len(r.negative)-negativesBelow
		sum += float64(hits) / float64(hits+falseAlarms)
	}
	return sum / float64(len(r.positive))
}

// advance returns the first place, from the given one on, whose value is not below the limit.
func advance(sorted []float64, place int, limit float64) int {
	for place < len(sorted) && sorted[place] < limit {
		place++
	}
	return place
}
