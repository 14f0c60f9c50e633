package decompose

import "gputrain/backend"

// departure records rows that left the active set together. Only rows that stayed can have changed
// since, so their coefficients at that time are enough to bring the outputs up to date.
type departure struct {
	left, stayed []int32
	coefficients []float64 // of those that stayed
}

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
// Restore, it chooses among all rows. If none passes, only Restore may follow.
func (s *State) Shrink(keep func(row int32) bool) error {
	candidates := s.Active
	if len(candidates) == 0 {
		candidates = backend.Sequence(len(s.Problem.Rows))
	}
	var d departure
	for _, row := range candidates {
		if keep(row) {
			d.stayed = append(d.stayed, row)
		} else {
			d.left = append(d.left, row)
		}
	}
	if len(d.left) > 0 {
		d.coefficients = make([]float64, len(d.stayed))
		for k, row := range d.stayed {
			d.coefficients[k] = s.Problem.Coefficient(s.Solution.Beta, int(row))
		}
		s.departures = append(s.departures, d)
	}
	if s.Active = d.stayed; len(s.Active) == 0 {
		return nil
	}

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
	for k, row := range rows {
		shifts := s.Shifts(row)
		for queue := range lists {
			lists[queue][k] = shifts[queue]
		}
	}
	return lists
}

// Restore brings every row's output up to date, each from the net change since it left, and assesses
// the solution. Afterwards no row is active.
func (s *State) Restore() error {
	if err := s.Pull(); err != nil {
		return err
	}
	sums := make([]*backend.Sum, len(s.departures))
	for k, d := range s.departures {
		sums[k] = s.sumFor(d.left)
		for j, row := range d.stayed {
			s.addSource(sums[k], row, s.Problem.Coefficient(s.Solution.Beta, int(row))-d.coefficients[j])
		}
	}
	if len(sums) > 0 {
		if err := s.Slot.Sum(sums...); err != nil {
			return err
		}
	}
	for k, d := range s.departures {
		for j, row := range d.left {
			s.Outputs[row] += sums[k].Out[j]
		}
	}
	s.Active, s.departures = nil, nil
	s.Assess()
	return nil
}

// sumFor starts a request for the given rows' outputs.
func (s *State) sumFor(rows []int32) *backend.Sum {
	sum := &backend.Sum{Arithmetic: s.Arithmetic(), Targets: make([]int32, len(rows)), Out: make([]float64, len(rows))}
	for k, row := range rows {
		sum.Targets[k] = s.Problem.Rows[row]
	}
	return sum
}

func (s *State) addSource(sum *backend.Sum, row int32, weight float64) {
	if weight != 0 {
		sum.Sources, sum.Weights = append(sum.Sources, s.Problem.Rows[row]), append(sum.Weights, weight)
	}
}

// recompute sets every output afresh from the coefficients. No row may be active.
func (s *State) recompute() error {
	rows := backend.Sequence(len(s.Problem.Rows))
	sum := s.sumFor(rows)
	for _, row := range rows {
		s.addSource(sum, row, s.Problem.Coefficient(s.Solution.Beta, int(row)))
	}
	if err := s.Slot.Sum(sum); err != nil {
		return err
	}
	s.Outputs = sum.Out
	return nil
}
