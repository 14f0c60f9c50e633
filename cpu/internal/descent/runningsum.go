package descent

import "gputrain/internal/hugepage"

// runningSum adds up arrays in a descent's layout. Terms gather in float32, and move to float64 before
// they are so many that rounding shows. A short sum never needs that second array.
type runningSum struct {
	*descent
	recent  []float32
	earlier []float64 // empty until the first flush
}

func (s *runningSum) reset() {
	clear(s.recent)
	s.earlier = s.earlier[:0]
}

// flush leaves the whole sum in earlier.
func (s *runningSum) flush() {
	if s.earlier == nil {
		s.earlier = hugepage.Make[float64](len(s.recent))
	} else if len(s.earlier) == 0 {
		s.earlier = s.earlier[:len(s.recent)]
		clear(s.earlier)
	}
	s.routines.Widen(&s.earlier[0], &s.recent[0], len(s.recent))
	clear(s.recent)
}

// absorb adds another sum, after a flush.
func (s *runningSum) absorb(other *runningSum) {
	s.routines.Widen(&s.earlier[0], &other.recent[0], len(other.recent))
	for i, v := range other.earlier {
		s.earlier[i] += v
	}
}

// addTo adds the sum to flat values.
func (s *runningSum) addTo(flat []float64) {
	if len(s.earlier) == 0 {
		addFlat(s.descent, flat, s.recent)
		return
	}
	s.flush()
	addFlat(s.descent, flat, s.earlier)
}
