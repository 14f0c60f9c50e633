package decompose

import (
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/qp"
)

// Pull brings the active rows' Outputs up to date from the device.
func (s *State) Pull() error {
	if len(s.Active) == 0 {
		return nil
	}
	read := backend.Read{Gradient: s.load.Gradient}
	if err := s.Slot.Read(&read); err != nil {
		return err
	}
	for position, row := range s.Active {
		s.Outputs[row] = s.Problem.Linear[row] - read.Gradient[position]
	}
	return nil
}

// Shrink keeps the active rows that pass the test, in their order. It needs a Pull first. After New or
// a restore, it chooses among all rows whose outputs are current. If none passes, only a restore may
// follow.
func (s *State) Shrink(keep func(row int32) bool) error {
	candidates, stayed := s.Active, make([]int32, 0, len(s.Active))
	if len(candidates) == 0 {
		candidates = s.currentRows()
		stayed = candidates[:0]
	}
	s.closeSpell()
	s.Solution.Outputs = nil
	left := s.leaving[:0]
	for _, row := range candidates {
		if keep(row) {
			stayed = append(stayed, row)
		} else {
			left = append(left, row)
		}
	}
	s.leaving = left
	s.depart(slices.Clone(left))
	if s.Active = stayed; len(s.Active) == 0 {
		return nil
	}
	s.openSpell()
	return s.loadActive()
}

// ActivateAll is Shrink to all rows, which must all be current and inactive.
func (s *State) ActivateAll() error {
	s.Active, s.Solution.Outputs = s.upTo(len(s.Problem.Rows)), nil
	return s.loadActive()
}

func (s *State) loadActive() error {
	load, n := &s.load, len(s.Active)
	load.Arithmetic, load.Rows, load.Gradient = s.Arithmetic(), buffer.Resize(load.Rows, n), buffer.Resize(load.Gradient, n)
	load.Shifts = s.shiftLists(load.Shifts, s.Active)
	rows, gradient, p, outputs := load.Rows[:n], load.Gradient[:n], s.Problem, s.Outputs
	for position, row := range s.Active {
		rows[position], gradient[position] = p.Rows[row], p.Linear[row]-outputs[row]
	}
	return s.Slot.Load(load)
}

// Every returns the positions of all active rows. They are read-only.
func (s *State) Every() []int32 { return s.upTo(len(s.Active)) }

func (s *State) upTo(n int) []int32 {
	if len(s.every) < n {
		s.every = buffer.Sequence(n)
	}
	return s.every[:n]
}

// shiftLists returns the rows' shifts by queue, in the storage of lists.
func (s *State) shiftLists(lists [][]float32, rows []int32) [][]float32 {
	lists = buffer.Resize(lists, s.queues)
	for queue := range lists {
		lists[queue] = buffer.Resize(lists[queue], len(rows))
	}
	p, beta := s.Problem, s.Solution.Beta
	if p.Plain() {
		rising, falling := lists[0], lists[1]
		for k, row := range rows {
			rising[k], falling[k] = float32(qp.Barrier(beta[row] < p.Upper[row])), float32(qp.Barrier(beta[row] > p.Lower[row]))
		}
		return lists
	}
	for k, row := range rows {
		for queue := range lists {
			lists[queue][k] = s.Shift(queue, row)
		}
	}
	return lists
}
