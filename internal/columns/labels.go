package columns

import "math"

// Label is what a Histogram knows of a row's label.
type Label struct {
	Target float64 // 0 for a word
	Class  int     // 0 if the labels are no classes
}

const (
	classBuckets = 16 // Further classes share them.

	// The labels of wild values' rows are no accident if chance gives them less than once in some thousand times:
	leastSurprise = 8 // for a class, as −ln of that chance;
	leastShift    = 4 // for the mean target, in standard errors.
	leastShifted  = 3 // The mean of fewer targets says too little.
)

// labelSummary sums up the labels of some rows.
type labelSummary struct {
	targets Moments
	classes [classBuckets]uint32
}

func (s *labelSummary) add(label Label) {
	s.targets.Add(label.Target)
	s.classes[label.Class%classBuckets]++
}

func (s *labelSummary) merge(other *labelSummary) {
	s.targets.Merge(other.targets)
	for class, count := range other.classes {
		s.classes[class] += count
	}
}

// shiftedFrom reports whether the mean target differs from the usual one by more than chance.
func (s *labelSummary) shiftedFrom(usual *labelSummary) bool {
	mean, _ := s.targets.Summary()
	usualMean, deviation := usual.targets.Summary()
	standardError := deviation / math.Sqrt(float64(s.targets.Count))
	return s.targets.Count >= leastShifted && math.Abs(mean-usualMean) > leastShift*standardError
}

// markedShare returns the largest share of a class that these rows hold, among the classes that they have more
// often than chance allows beside the usual rows. It is 0 if there is no such class.
func (s *labelSummary) markedShare(usual *labelSummary) (share float64) {
	rows, allRows := float64(s.targets.Count), float64(s.targets.Count+usual.targets.Count)
	for class := range s.classes {
		count := float64(s.classes[class])
		classRows := count + float64(usual.classes[class])
		expected := rows * classRows / allRows
		if count <= expected {
			continue
		}
		// This is Chernoff's bound on a binomial tail.
		surprise := count * math.Log(count/expected)
		if count < rows {
			surprise += (rows - count) * math.Log((rows-count)/(rows-expected))
		}
		if surprise > leastSurprise {
			share = max(share, count/classRows)
		}
	}
	return share
}
