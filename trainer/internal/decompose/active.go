package decompose

import (
	"math"
	"slices"

	"gputrain/backend"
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
	candidates := s.Active
	if len(candidates) == 0 {
		candidates = s.currentRows()
	}
	s.closeSpell()
	s.Solution.Outputs = nil
	stayed, left := make([]int32, 0, len(candidates)), s.leaving[:0]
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

	load, n := &s.load, len(s.Active)
	load.Arithmetic, load.Rows, load.Gradient = s.Arithmetic(), backend.Resize(load.Rows, n), backend.Resize(load.Gradient, n)
	load.Shifts = s.shiftLists(load.Shifts, s.Active)
	for position, row := range s.Active {
		load.Rows[position], load.Gradient[position] = s.Problem.Rows[row], s.Problem.Linear[row]-s.Outputs[row]
	}
	return s.Slot.Load(load)
}

// shiftLists returns the rows' shifts by queue, in the storage of lists.
func (s *State) shiftLists(lists [][]float32, rows []int32) [][]float32 {
	lists = backend.Resize(lists, s.queues)
	for queue := range lists {
		lists[queue] = backend.Resize(lists[queue], len(rows))
	}
	p, beta := s.Problem, s.Solution.Beta
	if len(beta) == len(p.Rows) && p.Group == nil { // The usual form, without the branches.
		shift := [2]float32{0, float32(math.Inf(-1))}
		for k, row := range rows {
			lists[0][k], lists[1][k] = shift[asIndex(beta[row] == p.Upper[row])], shift[asIndex(beta[row] == p.Lower[row])]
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

func asIndex(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
