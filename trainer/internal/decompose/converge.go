package decompose

import (
	"fmt"
	"math"
)

const (
	minStepLimit = 5e7  // a problem is given up after this many steps,
	rowStepLimit = 2000 // or this many for each row if that is more
)

// Converge repeats a pass until the problem is solved, in a precision that Verify accepts, or is given
// up as Unfinished. A pass starts with no row active, ends with a Restore, and should not go far past
// its limit on Solution.Steps. assess sets the solution's figures from Outputs, as Assess does.
func (s *State) Converge(assess func(), pass func(stepLimit int64) error) error {
	n := int64(len(s.Problem.Rows))
	limit, patience := max(minStepLimit, rowStepLimit*n), 100_000+200*n
	for assess(); s.Solution.Unfinished == nil; assess() {
		// A problem that takes very many steps may be chasing rounding errors, so it is checked early.
		if solved := s.Solution.Gap < s.Tolerance(); solved || s.Solution.Steps > patience {
			patience = max(patience, 2*s.Solution.Steps)
			if sound, err := s.Verify(); err != nil || sound && solved {
				return err
			}
			continue
		}
		if s.Solution.Steps >= limit {
			s.Solution.Unfinished = fmt.Errorf("still ill-conditioned after %d steps: scale the features, or lower C", s.Solution.Steps)
			break
		}
		steps := s.Solution.Steps
		if err := pass(min(limit, patience)); err != nil {
			return err
		}
		if s.Solution.Steps > steps {
			continue
		}
		if assess(); s.Solution.Gap >= s.Tolerance() { // The steps are too small for the precision.
			if err := s.Sharpen(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Meter estimates progress by how many digits of the gap are gone.
type Meter struct{ first, done float64 }

// Report tells the slot of a gap. The first one reported is the start.
func (m *Meter) Report(s *State, gap float64) {
	if m.first == 0 {
		m.first = gap
	}
	if done := math.Log(m.first/gap) / math.Log(m.first/s.Tolerance()); done > m.done {
		m.done = min(done, 1)
		s.Slot.Progress(m.done)
	}
}

// Thin drops the active rows that fail the test, if they are enough to repay loading the rest again and
// some row is left. It needs a Pull first.
func (s *State) Thin(keep func(row int32) bool) error {
	const leastShare = 0.1
	staying := 0
	for _, row := range s.Active {
		if keep(row) {
			staying++
		}
	}
	if staying == 0 || float64(staying) > (1-leastShare)*float64(len(s.Active)) {
		return nil
	}
	return s.Shrink(keep)
}
