package search

import "math"

// Kind says how the scores of a metric combine and compare.
type Kind int

// The kinds of score. All but a Share are errors, where lower is better.
const (
	Share          Kind = iota // from 0 to 1, such as an accuracy
	RootMeanSquare             // of the rows' errors
	MeanError                  // the mean size of the rows' errors
	LogLoss                    // a mean too, but of a few large losses among many small ones
)

// Merit returns a score with the sign that makes higher better.
func (k Kind) Merit(score float64) float64 {
	if k == Share {
		return score
	}
	return -score
}

// pool returns the score over the rows of several folds together.
func (k Kind) pool(scores []float64, foldRows []int) float64 {
	power := 1.0
	if k == RootMeanSquare {
		power = 2
	}
	var sum, rows float64
	for fold, score := range scores {
		sum += float64(foldRows[fold]) * math.Pow(score, power)
		rows += float64(foldRows[fold])
	}
	return math.Pow(sum/rows, 1/power)
}

// spread estimates the standard deviation of one row's part in a score over so many rows.
func (k Kind) spread(score, rows float64) float64 {
	perfect := math.Sqrt(4 / rows) // A perfect fold may be luck.
	switch k {
	case Share:
		return max(math.Sqrt(max(0, score*(1-score))), perfect)
	case LogLoss: // A small one comes from a few mistakes, and varies as their count does.
		return max(score, math.Sqrt(score)/2, perfect)
	default: // Errors with heavier tails than normal ones spread as widely as they are large.
		return score
	}
}
