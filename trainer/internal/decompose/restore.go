package decompose

import (
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
)

// history is what it takes to bring the outputs of inactive rows up to date, and to tell which of them
// need it. A spell is the time between two changes of the active set.
type history struct {
	departures []departure // oldest first
	current    rowSet      // the rows that are neither active nor in a departure, if there is a departure
	moved      movement    // over all closed spells
	roughError float64     // bounds the errors of the outputs in rough departures
}

// departure records rows that left together, and what changed from then until the next departure.
type departure struct {
	rows    []int32
	moved   movement   // when they left
	changes [][]change // oldest first; a row is in each list at most once
	rough   bool       // their outputs are from float32 and the solver has gone on to float64, so they start afresh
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

// currentRows lists the rows whose outputs are up to date, while no row is active.
func (s *State) currentRows() []int32 {
	if len(s.departures) == 0 {
		return s.upTo(len(s.Problem.Rows))
	}
	s.listed = s.current.appendTo(s.listed[:0])
	return s.listed
}

// depart notes the rows that leave at a change of the active set. All other current rows become active.
func (s *State) depart(rows []int32) {
	if len(rows) > 0 {
		s.departures = append(s.departures, departure{rows: rows, moved: s.moved})
	}
	if s.current == nil {
		s.current = newRowSet(len(s.Problem.Rows))
	}
	clear(s.current)
}

func (s *State) openSpell() {
	if len(s.departures) == 0 {
		return
	}
	s.spell = buffer.Resize(s.spell, len(s.Active))
	s.Slot.Pool.Do(len(s.Active), rowGrain, func(from, to int) {
		spell := s.spell[from:to]
		for k, row := range s.Active[from:to] {
			spell[k] = rowState{s.coefficient(row), s.Outputs[row]}
		}
	})
}

// spellPart is what some of the active rows did in a spell.
type spellPart struct {
	changes              []change
	squaredLength, drift float64
}

// closeSpell records what the active rows did. It needs a Pull first.
func (s *State) closeSpell() {
	if len(s.departures) == 0 {
		return
	}
	s.changes = buffer.Resize(s.changes, len(s.Active))
	last := &s.departures[len(s.departures)-1]
	var squaredLength, drift float64
	for _, part := range parallel.Map(s.Slot.Pool, len(s.Active), rowGrain, s.reviewSpell) {
		last.changes = append(last.changes, slices.Clone(part.changes))
		squaredLength += part.squaredLength
		drift = max(drift, part.drift)
	}
	s.moved.length += math.Sqrt(math.Abs(squaredLength))
	s.moved.drift += drift
}

// reviewSpell compares a range of the active rows with what they were when the spell began.
func (s *State) reviewSpell(from, to int) spellPart {
	var squaredLength, drift float64
	spell, changes, count := s.spell[from:to], s.changes[from:to], 0
	for k, row := range s.Active[from:to] {
		shift, step := s.Outputs[row]-spell[k].output, s.coefficient(row)-spell[k].coefficient
		if math.Abs(shift) > drift {
			drift = math.Abs(shift)
		}
		squaredLength += step * shift
		changes[count] = change{row, spell[k].coefficient}
		count += branchless.Count(step != 0)
	}
	return spellPart{changes[:count], squaredLength, drift}
}

// Restore brings every row's output up to date, each from the net change since it left, and assesses
// the solution. Afterwards no row is active.
func (s *State) Restore() error {
	return s.restore(func(movement) Filter { return All })
}

// RestoreNear is Restore for just those rows of a sample that may have come within margin of violating, if
// they moved half as far as the active ones did. The gap that it finds may be too small.
func (s *State) RestoreNear(margin float64, among Sample) error {
	estimate := s.Solution.Objective // Stale outputs would spoil it.
	err := s.restore(func(since movement) Filter { return s.Unsettled(margin + since.drift/2).Within(among) })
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
	radius, slack := s.radius(), s.Tolerance()+s.roughError
	return s.restore(func(since movement) Filter {
		return func(rows []int32, passes []bool) {
			s.markUnsettled(rows, passes, slack+since.length*radius)
			s.addSupport(rows, passes)
		}
	})
}

// addSupport passes the rows that are support vectors, besides those that pass already.
func (s *State) addSupport(rows []int32, passes []bool) {
	for k, row := range rows {
		passes[k] = branchless.Count(passes[k])|branchless.Count(s.coefficient(row) != 0) != 0
	}
}

// radius bounds √K(x, x). It is +Inf where Confirm's proof does not hold: if the kernel may be no inner
// product, or if a group has no free variable to pin its bias.
func (s *State) radius() float64 {
	kernel := s.Problem.Kernel
	switch {
	case !s.hasFree(0) || !s.hasFree(s.Problem.Groups()-1):
	case kernel.Kind.Normalised():
		return 1
	case kernel.Kind == kernels.Linear, kernel.Kind == kernels.Polynomial && kernel.Coef0 >= 0:
		return math.Sqrt(s.kernelAt(s.Slot.Space.MaxSquaredNorm))
	}
	return math.Inf(1)
}

func (s *State) hasFree(group int) bool {
	for v, beta := range s.Solution.Beta {
		if s.Problem.Free(v, beta) && s.Problem.GroupOf(v) == group {
			return true
		}
	}
	return false
}

// restore brings up to date the dropped rows that pass a filter, which depends on how far the solution
// has moved since they left.
func (s *State) restore(due func(since movement) Filter) error {
	if err := s.Pull(); err != nil {
		return err
	}
	var err error
	if len(s.departures) > 0 {
		s.closeSpell()
		s.current.add(s.Active...)
		err = s.catchUp(due)
	}
	s.Active, s.Solution.Outputs = nil, nil
	if err == nil {
		s.Assess()
	}
	return err
}

// catchUp takes the due rows out of their departures, and adds to each output the effect of the net
// change of the coefficients since the row left.
func (s *State) catchUp(due func(since movement) Filter) error {
	s.earlier = buffer.Resize(s.earlier, len(s.Problem.Rows))
	changed := newRowSet(len(s.Problem.Rows))
	var sums []*backend.Sum
	var targets [][]int32
	for k := len(s.departures) - 1; k >= 0; k-- {
		d := &s.departures[k]
		for _, changes := range slices.Backward(d.changes) {
			for _, c := range changes {
				changed.add(c.row)
				s.earlier[c.row] = c.before
			}
		}
		since := movement{s.moved.length - d.moved.length, s.moved.drift - d.moved.drift}
		returning, remaining := s.split(d.rows, due(since))
		if len(returning) == 0 {
			continue
		}
		// The departure's own list has room for both.
		returning = append(append(d.rows[:0], remaining...), returning...)[len(remaining):]
		d.rows = d.rows[:len(remaining)]
		s.current.add(returning...)
		if d.rough {
			for _, row := range returning {
				s.Outputs[row] = 0
			}
			sums, targets = append(sums, s.sumFor(returning, s.upTo(len(s.Problem.Rows)), nil)), append(targets, returning)
			continue
		}
		s.listed = changed.appendTo(s.listed[:0])
		if len(s.listed) > 0 {
			sums, targets = append(sums, s.sumFor(returning, s.listed, s.earlier)), append(targets, returning)
		}
	}
	s.forgetEmptyDepartures()
	if len(sums) == 0 {
		return nil
	}
	if err := s.Slot.Sum(sums...); err != nil {
		return err
	}
	for k, rows := range targets {
		s.Slot.Pool.Do(len(rows), rowGrain, func(from, to int) {
			outputs, changes := s.Outputs, sums[k].Out[from:to]
			for j, row := range rows[from:to] {
				outputs[row] += changes[j]
			}
		})
	}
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

// sumFor returns a request for K(targets, sources)·weights, without the sources whose weight is 0. A
// source's weight is its coefficient, less earlier[source] unless that list is nil.
func (s *State) sumFor(targets, sources []int32, earlier []float64) *backend.Sum {
	spaceRows := s.Problem.Rows
	sum := &backend.Sum{Arithmetic: s.Arithmetic(), Targets: make([]int32, len(targets)), Out: make([]float64, len(targets))}
	s.Slot.Pool.Do(len(targets), rowGrain, func(from, to int) {
		for k, row := range targets[from:to] {
			sum.Targets[from+k] = spaceRows[row]
		}
	})
	rows, weights := make([]int32, len(sources)), make([]float64, len(sources))
	ends := parallel.Map(s.Slot.Pool, len(sources), rowGrain, func(from, to int) int {
		end := from
		for _, row := range sources[from:to] {
			weight := s.coefficient(row)
			if earlier != nil {
				weight -= earlier[row]
			}
			rows[end], weights[end] = spaceRows[row], weight
			end += branchless.Count(weight != 0)
		}
		return end
	})
	sum.Sources, sum.Weights = closeGaps(rows, ends), closeGaps(weights, ends)
	return sum
}

// recomputeNear is recompute for just the rows that Confirm would restore, given a bound on the outputs'
// errors. Any other row is computed afresh if it ever returns. No row may be active.
func (s *State) recomputeNear(errorBound float64) error {
	s.depart(slices.Clone(s.currentRows()))
	for k := range s.departures {
		s.departures[k].rough = true
	}
	s.roughError, s.Solution.SquaredStepSum = errorBound, 0
	return s.Confirm()
}

// recompute sets every output afresh from the coefficients. No row may be active.
func (s *State) recompute() error {
	rows := s.upTo(len(s.Problem.Rows))
	sum := s.sumFor(rows, rows, nil)
	if err := s.Slot.Sum(sum); err != nil {
		return err
	}
	s.Outputs, s.departures, s.roughError, s.Solution.SquaredStepSum = sum.Out, nil, 0, 0
	return nil
}
