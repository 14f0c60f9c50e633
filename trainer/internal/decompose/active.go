package decompose

import (
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/buffer"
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
	s.Slot.Pool.Do(len(s.Active), rowGrain, func(from, to int) {
		outputs, linear, gradient := s.Outputs, s.Problem.Linear, read.Gradient[from:to]
		for k, row := range s.Active[from:to] {
			outputs[row] = linear[row] - gradient[k]
		}
	})
	return nil
}

// Shrink keeps the active rows that pass the filter, in their order. It needs a Pull first. After New or
// a restore, it chooses among all rows whose outputs are current. If none passes, only a restore may
// follow.
func (s *State) Shrink(keep Filter) error {
	candidates := s.Active
	if len(candidates) == 0 {
		candidates = s.currentRows()
	}
	return s.activate(s.split(candidates, keep))
}

// Thin is Shrink, if the rows that would leave are enough to repay loading the rest again, and some row
// would stay.
func (s *State) Thin(keep Filter) error {
	const leastShare = 0.1
	staying, leaving := s.split(s.Active, keep)
	if len(staying) == 0 || float64(len(staying)) > (1-leastShare)*float64(len(s.Active)) {
		return nil
	}
	return s.activate(staying, leaving)
}

// activate puts the staying rows on the device, and notes the departure of the others.
func (s *State) activate(staying, leaving []int32) error {
	s.closeSpell()
	s.depart(slices.Clone(leaving))
	s.Active, s.Solution.Outputs = slices.Clone(staying), nil
	if len(s.Active) == 0 {
		return nil
	}
	s.openSpell()
	return s.loadActive()
}

// ActivateAll brings every row up to date, and makes it active. No row may be active before.
func (s *State) ActivateAll() error {
	if len(s.departures) > 0 {
		if err := s.Restore(); err != nil {
			return err
		}
	}
	s.Active, s.Solution.Outputs = s.upTo(len(s.Problem.Rows)), nil
	return s.loadActive()
}

func (s *State) loadActive() error {
	load, n := &s.load, len(s.Active)
	load.Arithmetic = s.Arithmetic()
	load.Rows, load.Gradient = buffer.Resize(load.Rows, n), buffer.Resize(load.Gradient, n)
	load.Shifts = s.shiftLists(load.Shifts, s.Active)
	s.Slot.Pool.Do(n, rowGrain, func(from, to int) {
		rows, gradient, p, outputs := load.Rows[from:to], load.Gradient[from:to], s.Problem, s.Outputs
		for k, row := range s.Active[from:to] {
			rows[k], gradient[k] = p.Rows[row], p.Linear[row]-outputs[row]
		}
	})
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
	s.Slot.Pool.Do(len(rows), rowGrain, func(from, to int) {
		if s.Problem.Plain() {
			s.plainShifts(lists[0][from:to], lists[1][from:to], rows[from:to])
			return
		}
		for k := from; k < to; k++ {
			for queue := range lists {
				lists[queue][k] = s.Shift(queue, rows[k])
			}
		}
	})
	return lists
}

// plainShifts is Shift for many rows of a plain problem.
func (s *State) plainShifts(rise, fall []float32, rows []int32) {
	barrier := float32(math.Inf(-1))
	shifts := [...]struct{ rise, fall float32 }{{barrier, barrier}, rising: {0, barrier}, falling: {barrier, 0}, {0, 0}}
	for k, row := range rows {
		shift := shifts[s.room[row]]
		rise[k], fall[k] = shift.rise, shift.fall
	}
}
