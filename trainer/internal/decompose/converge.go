package decompose

import (
	"fmt"
	"math"

	"gputrain/internal/qp"
)

const (
	minStepLimit = 5e7  // a problem is given up after this many steps,
	rowStepLimit = 2000 // or this many for each row if that is more
)

// Converge repeats a pass until the problem is solved, in a precision that Verify accepts, or is given
// up as Unfinished. A pass starts with no row active, ends with a restore, and should not go far past
// its limit on Solution.Steps.
func (s *State) Converge(pass func(stepLimit int64) error) error {
	n := int64(len(s.Problem.Rows))
	limit, patience := max(minStepLimit, rowStepLimit*n), 100_000+200*n
	for s.Solution.Unfinished == nil {
		if !finite(s.Solution.Objective) { // Some output is not finite, and the gap may have left that row out.
			if err := s.Sharpen(); err != nil {
				return err
			}
			continue
		}
		if s.Problem.StepsLeft(s.Solution.Steps) == 0 {
			s.Solution.Unfinished = qp.ErrMaxSteps
			return s.Confirm()
		}
		// A problem that takes very many steps may be chasing rounding errors, so it is checked early.
		if s.Solution.Gap < s.Tolerance() || s.Solution.Steps > min(limit, patience) {
			if err := s.Confirm(); err != nil {
				return err
			}
		}
		if solved := s.Solution.Gap < s.Tolerance(); solved || s.Solution.Steps > patience {
			patience = max(patience, 2*s.Solution.Steps)
			if sound, err := s.Verify(); err != nil || sound && solved {
				return err
			}
			continue
		}
		if s.Solution.Steps > limit {
			s.Solution.Unfinished = fmt.Errorf("still ill-conditioned after %d steps: scale the features, or lower C", s.Solution.Steps)
			break
		}
		steps, current := s.Solution.Steps, len(s.departures) == 0
		if err := pass(min(limit, patience)); err != nil {
			return err
		}
		if s.Solution.Steps > steps || s.Solution.Gap < s.Tolerance() {
			continue
		}
		// A pass without a step was misled by stale outputs, or else its steps are too small for the precision.
		remedy := s.Restore
		if current {
			remedy = s.Sharpen
		}
		if err := remedy(); err != nil {
			return err
		}
	}
	return nil
}

// Meter estimates progress by how many digits of the gap are gone. The zero value reports nothing.
type Meter struct {
	first, done float64
	steps       int64 // that it has reported
}

// NewMeter starts from a state's present gap.
func NewMeter(s *State) Meter { return Meter{first: s.Solution.Gap} }

// Report tells the slot of a gap, and of the steps since the last one.
func (m *Meter) Report(s *State, gap float64) {
	s.Slot.CountSteps(s.Solution.Steps - m.steps)
	m.steps = s.Solution.Steps
	if done := math.Log(m.first/gap) / math.Log(m.first/s.Tolerance()); m.first > 0 && done > m.done {
		m.done = min(done, 1)
		s.Slot.Progress(m.done)
	}
}
