package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/branchless"
	"gputrain/option"
)

// decider turns a row's scores into a class. It belongs to one goroutine.
type decider struct {
	model      *Model
	calibrated bool    // the most probable class wins
	threshold  float64 // as in PredictOptions
	votes      []int32
	coupling   []float64
}

// decide returns the class, and fills probabilities unless that is nil. It also reports whether the
// class stands when each score may be off by its noise, which is nil for exact scores.
func (d *decider) decide(scores, noise, probabilities []float64) (class int, sure bool) {
	class, sure = d.usualClass(scores, noise, probabilities)
	if d.threshold == 0 {
		return class, sure
	}
	lead := probabilities[1] - d.threshold
	if noise != nil {
		sure = sure && math.Abs(lead) > 2*floats.Max(noise)*d.model.Calibration.steepness(0)
	}
	return branchless.Count(lead >= 0), sure
}

// CheckThreshold returns an option.Error if the model cannot take a value of PredictOptions.Threshold.
func (m *Model) CheckThreshold(threshold float64) error {
	switch {
	case threshold == 0:
	case !(threshold > 0 && threshold <= 1):
		return option.Invalid(option.Threshold, "%s must be above 0 and at most 1, not %v", option.Threshold, threshold)
	case !m.classifies() || m.Classes.Len() != 2:
		return option.Invalid(option.Threshold, "%s needs a classifier of two classes", option.Threshold)
	case !m.HasProbabilities():
		return option.Invalid(option.Threshold, "%s needs probabilities: train the model with %s", option.Threshold, option.Probability)
	}
	return nil
}

// usualClass is decide without a threshold.
func (d *decider) usualClass(scores, noise, probabilities []float64) (class int, sure bool) {
	m := d.model
	if probabilities != nil {
		m.probabilities(scores, probabilities, &d.coupling)
	}
	switch {
	case m.detects():
		if scores[0] > 0 {
			class = 1
		}
		near := func(mark float64) bool { return noise != nil && math.Abs(scores[0]-mark) <= noise[0] }
		return class, !near(0) && (probabilities == nil || !slices.ContainsFunc(m.Calibration.Marks, near))
	case d.calibrated:
		doubt := 0.0
		for output, bound := range noise {
			doubt = max(doubt, 2*bound*m.Calibration.steepness(output))
		}
		if noise != nil && len(probabilities) > 2 { // The coupling may end a round sooner or later.
			doubt += CouplingTolerance
		}
		class, lead := highest(probabilities)
		return class, lead > doubt
	case m.AgainstRest:
		class, lead := highest(scores)
		return class, noise == nil || lead > 2*floats.Max(noise)
	}
	class, sure = d.vote(scores, noise)
	if probabilities != nil && m.Calibration.KeepsVote {
		favour(class, probabilities)
	}
	return class, sure
}

// ProbabilitiesOf returns the probabilities that a model which has them gives to rows with these scores.
// Both are by row.
func (m *Model) ProbabilitiesOf(scores []float64) []float64 {
	classes, width := m.Classes.Len(), PairCount(m.Classes.Len())
	if m.AgainstRest {
		width = classes
	}
	d := decider{model: m}
	probabilities := make([]float64, len(scores)/width*classes)
	for row := range len(scores) / width {
		d.decide(scores[row*width:][:width], nil, probabilities[row*classes:][:classes])
	}
	return probabilities
}

// picksMostProbable reports whether a classifier takes its class from its probabilities.
func (m *Model) picksMostProbable() bool {
	return m.classifies() && m.Calibration != nil && !m.Calibration.KeepsVote
}

// highest returns the first of the highest values, and its lead over the others.
func highest(values []float64) (place int, lead float64) {
	place, lead = floats.MaxIdx(values), math.Inf(1)
	for other, value := range values {
		if other != place {
			lead = min(lead, values[place]-value)
		}
	}
	return place, lead
}

// vote returns the first of the classes that win the most pairs.
func (d *decider) vote(scores, noise []float64) (winner int, sure bool) {
	k := d.model.Classes.Len()
	d.votes = append(d.votes[:0], make([]int32, 3*k)...)
	won, mayLose, mayWin := d.votes[:k], d.votes[k:2*k], d.votes[2*k:]
	for earlier, rest := 0, scores; earlier < k-1; earlier++ {
		later, wins := won[earlier+1:], int32(k-1-earlier)
		for i, score := range rest[:len(later)] {
			lost := int32(branchless.Count(score >= 0))
			later[i], wins = later[i]+lost, wins-lost
		}
		won[earlier], rest = won[earlier]+wins, rest[len(later):]
	}
	winner = slices.Index(won, slices.Max(won))
	if noise != nil && !winsEveryPair(winner, k, scores, noise) {
		for output, pair := range Pairs(k) {
			if math.Abs(scores[output]) <= noise[output] {
				side := branchless.Count(scores[output] < 0)
				mayLose[pair[1-side]]++
				mayWin[pair[side]]++
			}
		}
	}
	for rival := range won {
		lead := won[winner] - mayLose[winner] - won[rival] - mayWin[rival]
		if rival != winner && (lead < 0 || lead == 0 && rival < winner) {
			return winner, false
		}
	}
	return winner, true
}

// winsEveryPair reports whether a class beats each other by more than the noise. No other score then matters.
func winsEveryPair(class, classes int, scores, noise []float64) bool {
	for earlier := range class {
		if pair := PairNumber(classes, earlier, class); scores[pair] <= noise[pair] {
			return false
		}
	}
	for later := class + 1; later < classes; later++ {
		if pair := PairNumber(classes, class, later); scores[pair] >= -noise[pair] {
			return false
		}
	}
	return true
}

// rowDecider turns a scorer's sums into one model's results. It belongs to one goroutine.
type rowDecider struct {
	decider
	sumOf                        []int32   // by score
	noise, scores, probabilities []float64 // The noise is nil for exact sums.
}

func newRowDecider(m *Model, options PredictOptions, sumOf []int32, sumNoise []float64) *rowDecider {
	d := &rowDecider{sumOf: sumOf, scores: make([]float64, len(sumOf))}
	d.model, d.calibrated = m, m.picksMostProbable() && !options.Vote
	d.threshold = options.Threshold
	if d.calibrated || options.Probabilities || d.threshold != 0 {
		d.probabilities = make([]float64, m.Classes.Len())
	}
	if sumNoise != nil {
		d.noise = make([]float64, len(sumOf))
		for score, sum := range sumOf {
			d.noise[score] = sumNoise[sum]
		}
	}
	return d
}

// fill sets the results of one row of a batch, and reports whether they stand.
func (d *rowDecider) fill(batch *Predictions, row int, sums []float64) bool {
	scores, bias := d.scores[:len(d.sumOf)], d.model.Bias[:len(d.sumOf)]
	for score, sum := range d.sumOf {
		scores[score] = sums[sum] + bias[score]
	}
	if !finite(scores) {
		return false
	}
	if batch.Scores != nil {
		copy(batch.Scores[row*len(scores):], scores)
	}
	if batch.Classes == nil {
		batch.Values[row] = scores[0]
		return true
	}
	class, sure := d.decide(scores, d.noise, d.probabilities)
	batch.Classes[row] = int32(class)
	if batch.Probabilities != nil {
		copy(batch.Probabilities[row*len(d.probabilities):], d.probabilities)
	}
	return sure || d.noise == nil
}
