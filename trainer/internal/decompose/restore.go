package decompose

import (
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/kernels"
)

// history is what it takes to bring the outputs of inactive rows up to date, and to tell which of them
// need it. A spell is the time between two changes of the active set.
type history struct {
	departures []departure // oldest first
	stale      []bool      // by row: whether it is in a departure
	moved      movement    // over all closed spells
	spell      []rowState  // by position, when the present spell began
}

// departure records rows that left together, and what changed from then until the next departure.
type departure struct {
	rows    []int32
	moved   movement // when they left
	changes []change
}

type change struct {
	row    int32
	before float64 // the coefficient
}

type rowState struct{ coefficient, output float64 }

// movement sums, over spells, how far the solution has gone.
type movement struct {
	length float64 // of the change of w = Σ βᵢφ(xᵢ), which is √(ΔβᵀKΔβ)
	drift  float64 // the largest change of an active row's output
}

func (s *State) coefficient(row int32) float64 {
	return s.Problem.Coefficient(s.Solution.Beta, int(row))
}

func (s *State) currentRows() []int32 {
	return slices.DeleteFunc(buffer.Sequence(len(s.stale)), func(row int32) bool { return s.stale[row] })
}

func (s *State) depart(rows []int32) {
	if len(rows) > 0 {
		s.departures = append(s.departures, departure{rows: rows, moved: s.moved})
	}
	for _, row := range rows {
		s.stale[row] = true
	}
}

func (s *State) openSpell() {
	if len(s.departures) == 0 {
		return
	}
	s.spell = buffer.Resize(s.spell, len(s.Active))
	for position, row := range s.Active {
		s.spell[position] = rowState{s.coefficient(row), s.Outputs[row]}
	}
}

// closeSpell records what the active rows did. It needs a Pull first.
func (s *State) closeSpell() {
	if len(s.departures) == 0 {
		return
	}
	last := &s.departures[len(s.departures)-1]
	var squaredLength, drift float64
	for position, row := range s.Active {
		shift := s.Outputs[row] - s.spell[position].output
		if math.Abs(shift) > drift {
			drift = math.Abs(shift)
		}
		if step := s.coefficient(row) - s.spell[position].coefficient; step != 0 {
			last.changes = append(last.changes, change{row, s.spell[position].coefficient})
			squaredLength += step * shift
		}
	}
	s.moved.length += math.Sqrt(math.Abs(squaredLength))
	s.moved.drift += drift
}

// Restore brings every row's output up to date, each from the net change since it left, and assesses
// the solution. Afterwards no row is active.
func (s *State) Restore() error {
	return s.restore(func(movement, int32) bool { return true })
}

// RestoreNear is Restore for just the rows that may have come within margin of violating, if they moved
// half as far as the active ones did. The gap that it finds may be too small.
func (s *State) RestoreNear(margin float64) error {
	estimate := s.Solution.Objective // Stale outputs would spoil it.
	err := s.restore(func(since movement, row int32) bool { return !(s.Violation(row)+margin+since.drift/2 < 0) })
	if len(s.departures) > 0 {
		s.Solution.Objective = estimate
	}
	return err
}

// Confirm, after a restore, makes the solution's figures exact. It passes over a row only if it is no
// support vector and provably cannot violate: an output moves by at most ‖Δw‖·√K(x, x).
func (s *State) Confirm() error {
	if len(s.departures) == 0 {
		return nil
	}
	if s.Slot.Followed() { // The next problem starts from every output.
		return s.Restore()
	}
	radius, slack := s.radius(), s.Tolerance()
	return s.restore(func(since movement, row int32) bool {
		return !(s.Violation(row)+slack+since.length*radius < 0) || s.coefficient(row) != 0
	})
}

// radius bounds √K(x, x). It is +Inf where Confirm's proof does not hold: if the kernel may be no inner
// product, or if a group has no free variable to pin its bias.
func (s *State) radius() float64 {
	var pinned [2]bool
	for v, beta := range s.Solution.Beta {
		if s.Problem.Free(v, beta) {
			pinned[s.Problem.GroupOf(v)] = true
		}
	}
	switch kernel := s.Problem.Kernel; {
	case !pinned[0] || !pinned[s.Problem.Groups()-1]:
	case kernel.Kind.Radial():
		return 1
	case kernel.Kind == kernels.Linear, kernel.Kind == kernels.Polynomial && kernel.Coef0 >= 0:
		return math.Sqrt(s.kernelAt(s.Slot.Space.MaxSquaredNorm))
	}
	return math.Inf(1)
}

func (s *State) restore(due func(since movement, row int32) bool) error {
	if err := s.Pull(); err != nil {
		return err
	}
	s.closeSpell()
	s.net = buffer.Resize(s.net, len(s.stale))
	s.Active, s.Solution.Outputs = nil, nil

	var sums []*backend.Sum
	var restored [][]int32
	var changed []int32 // may have repeats
	for k := len(s.departures) - 1; k >= 0; k-- {
		d := &s.departures[k]
		for _, c := range slices.Backward(d.changes) {
			if s.net[c.row] == 0 {
				changed = append(changed, c.row)
			}
			s.net[c.row] = s.coefficient(c.row) - c.before
		}
		since := movement{s.moved.length - d.moved.length, s.moved.drift - d.moved.drift}
		var rows []int32
		d.rows = slices.DeleteFunc(d.rows, func(row int32) bool {
			if s.stale[row] = !due(since, row); !s.stale[row] {
				rows = append(rows, row)
			}
			return !s.stale[row]
		})
		if len(rows) > 0 && len(changed) > 0 {
			slices.Sort(changed)
			changed = slices.Compact(changed)
			sums, restored = append(sums, s.sumFor(rows, changed, func(row int32) float64 { return s.net[row] })), append(restored, rows)
		}
	}
	for _, row := range changed {
		s.net[row] = 0
	}
	s.forgetEmptyDepartures()

	if len(sums) > 0 {
		if err := s.Slot.Sum(sums...); err != nil {
			return err
		}
	}
	for k, rows := range restored {
		for j, row := range rows {
			s.Outputs[row] += sums[k].Out[j]
		}
	}
	s.Assess()
	return nil
}

func (s *State) forgetEmptyDepartures() {
	kept := s.departures[:0]
	for _, d := range s.departures {
		if len(d.rows) > 0 {
			kept = append(kept, d)
		} else if len(kept) > 0 {
			kept[len(kept)-1].changes = append(kept[len(kept)-1].changes, d.changes...)
		}
	}
	clear(s.departures[len(kept):])
	s.departures = kept
}

// sumFor returns a request for K(targets, sources)·weight, without the sources whose weight is 0.
func (s *State) sumFor(targets, sources []int32, weight func(row int32) float64) *backend.Sum {
	sum := &backend.Sum{Arithmetic: s.Arithmetic(), Targets: make([]int32, len(targets)), Out: make([]float64, len(targets))}
	for k, row := range targets {
		sum.Targets[k] = s.Problem.Rows[row]
	}
	rows, weights, count := make([]int32, len(sources)), make([]float64, len(sources)), 0
	for _, row := range sources {
		rows[count], weights[count] = s.Problem.Rows[row], weight(row)
		count += branchless.Count(weights[count] != 0)
	}
	sum.Sources, sum.Weights = rows[:count], weights[:count]
	return sum
}

// recompute sets every output afresh from the coefficients. No row may be active.
func (s *State) recompute() error {
	rows := buffer.Sequence(len(s.Problem.Rows))
	sum := s.sumFor(rows, rows, s.coefficient)
	if err := s.Slot.Sum(sum); err != nil {
		return err
	}
	s.Outputs, s.departures, s.Solution.SquaredStepSum = sum.Out, nil, 0
	clear(s.stale)
	return nil
}
