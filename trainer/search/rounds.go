package search

import "math"

const (
	// FirstSampleRows is the size of a race's first sample, where the classes are not too many for it.
	FirstSampleRows = 1000
	// Where a fold trains on more than largeRows, the last round is on a sample too, of lastSampleRows. The best
	// parameters change little from there on, and the time of a fit to all rows would dwarf the rest of the race.
	largeRows, lastSampleRows = 100_000, 40_000
	// sampleGrowth is about the ratio of one round's rows to the last's.
	sampleGrowth = 3
	// roundHeldOut is how many held-out rows a round wants. It takes as many folds as have them.
	roundHeldOut = 2500

	// A kernel model's time grows about as this power of its rows, on tables of 1,000 to 50,000.
	timeExponent = 1.6
	// roundEffort is the time that a round may take, in fits to FirstSampleRows. It is a count and no clock,
	// so that a search gives the same result on any machine, and resumes exactly.
	roundEffort = 1000
)

// MostHeldOut bounds the rows of a fold that score a fit to a sample of so many rows.
func MostHeldOut(sampleRows int) int { return max(2*roundHeldOut, 2*sampleRows) }

// round is one stage of a race.
type round struct {
	rows   int // that each fit trains on; 0 for all of its fold's
	folds  int // the first so many
	points int // of kernel models, that its effort pays for
}

// rounds returns at least two rounds, of which the last is on all rows unless those are too many.
func (r *race) rounds() []round {
	first := max(FirstSampleRows, r.LeastRows)
	last, lastRows := r.roundOn(0), r.TrainingRows
	if sample := max(lastSampleRows, sampleGrowth*first); r.TrainingRows > max(largeRows, 2*sample) {
		last, lastRows = r.roundOn(sample), sample
	}
	ratio := float64(lastRows) / float64(first)
	samples := int(math.Round(math.Log(ratio) / math.Log(sampleGrowth)))
	if samples < 1 {
		return []round{last, last}
	}
	var rounds []round
	for i := range samples {
		rounds = append(rounds, r.roundOn(int(float64(first)*math.Pow(ratio, float64(i)/float64(samples)))))
	}
	return append(rounds, last)
}

func (r *race) roundOn(rows int) round {
	folds := 1
	for folds < len(r.FoldRows) && (r.UnevenFolds || r.heldOut(rows, folds) < roundHeldOut) {
		folds++
	}
	return round{rows: rows, folds: folds, points: r.affordable(rows, folds)}
}

// affordable returns how many points a round's effort pays for. A fit to few rows costs a share of the first
// sample's all the same.
func (r *race) affordable(rows, folds int) int {
	if rows == 0 {
		rows = r.TrainingRows
	}
	fit := max(1, r.FitCost) * math.Pow(max(0.5, float64(rows)/FirstSampleRows), timeExponent)
	return int(roundEffort / (fit * float64(max(1, folds))))
}

// heldOut counts the rows that score fits to a sample of so many rows, or to all, on the first folds.
func (p *Plan) heldOut(sampleRows, folds int) (rows int) {
	for _, count := range p.FoldRows[:folds] {
		if sampleRows > 0 {
			count = min(count, MostHeldOut(sampleRows))
		}
		rows += count
	}
	return rows
}
