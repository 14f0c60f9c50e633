// Package decompose holds what the working-set solvers share: a problem's state across the host and a
// device, its active set, the pair updates on a kernel block, and the precision rules. Which rows to
// take, when to shrink and when to stop is left to each solver.
//
// A "row" here is an index into Problem.Rows, and a "position" is an index into the active rows.
package decompose

import (
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/lockstep"
)

// State is a problem being solved in a slot.
//
// The device ranks rows, not variables. A row's gradient is that of its first variable, and its shift
// in a queue leads from there to the best of its variables that can move that way.
type State struct {
	Slot    *lockstep.Slot
	Problem *qp.Problem
	// Solution is always feasible. Its figures are estimates until Assess.
	Solution qp.Solution

	// Active lists the rows that the device holds.
	Active []int32
	// Outputs is Kβ by row: for an active row as of the last Pull, for any other as of when it left.
	Outputs []float64
	// Gaps are those of the groups, as of the last Select or Assess.
	Gaps [qp.MaxGroups]Gap
	// Amend, if not nil, ends each Assess. It is for a solver of a variant of the program.
	Amend func()
	// Overshoot is the share by which Improve goes past the minimum of its working set. It must be well below 1.
	Overshoot float64

	queues     int
	room       []moves // by variable, as of the last Apply
	recomputed int     // times that all outputs were computed again in float64

	history
	*buffers
}

// buffers outlive a problem.
type buffers struct {
	every          []int32 // 0, 1, 2, …
	passes         []bool  // for split
	passed, failed []int32
	listed         []int32 // the rows of a rowSet

	spell   []rowState // by position, when the present spell began
	changes []change
	earlier []float64 // by row: its coefficient at the time of a departure

	load       backend.Load
	selection  backend.Selection
	priorities [backend.MaxQueues][]float64
	block      backend.Block
	update     backend.Update
	changed    []int32 // the rows of the update
	singles    subproblem[float32]
	doubles    subproblem[float64]
}

// Gap is the largest gradient that can rise and the smallest that can fall, in one group.
type Gap struct{ Rise, Fall float64 }

// Width is negative where no pair can improve.
func (g Gap) Width() float64 { return g.Rise - g.Fall }

// Midpoint estimates the group's bias.
func (g Gap) Midpoint() float64 { return qp.Midpoint(g.Rise, g.Fall) }

// New starts a problem, with no row active and all outputs current. The state is usable, for its
// Solution, even after an error.
func New(slot *lockstep.Slot, problem *qp.Problem) (*State, error) {
	if slot.Scratch == nil {
		slot.Scratch = new(buffers)
	}
	s := &State{Slot: slot, Problem: withExactShifts(problem), queues: 2 * problem.Groups(), buffers: slot.Scratch.(*buffers)}
	s.Solution.Beta, s.Outputs = problem.Start, problem.StartOutputs
	if s.Outputs == nil {
		s.Solution.Beta, s.Outputs = make([]float64, len(problem.Linear)), make([]float64, len(problem.Rows))
		copy(s.Solution.Beta, problem.Start)
	}
	s.Solution.Precision, s.Solution.SquaredStepSum = problem.Precision, problem.StartSquaredStepSum
	s.room = make([]moves, len(problem.Linear))
	rows := s.upTo(len(problem.Rows))
	slot.Pool.Do(len(rows), rowGrain, func(from, to int) { s.noteRoom(rows[from:to]) })
	err := s.choosePrecision()
	known := problem.Start == nil || problem.StartOutputs != nil && s.Solution.Precision == problem.Precision
	if err == nil && !known {
		err = s.recompute()
	}
	s.Assess()
	return s, err
}

// withExactShifts moves p, by less than a float32 rounding of the difference, so that the variables of
// a row differ by amounts that the device holds exactly.
func withExactShifts(problem *qp.Problem) *qp.Problem {
	n := len(problem.Rows)
	if len(problem.Linear) == n {
		return problem
	}
	moved := *problem
	moved.Linear = slices.Clone(problem.Linear)
	for v := n; v < len(moved.Linear); v++ {
		moved.Linear[v] = moved.Linear[v%n] + float64(float32(moved.Linear[v]-moved.Linear[v%n]))
	}
	return &moved
}

// Arithmetic returns how the problem's kernel values are computed at present.
func (s *State) Arithmetic() backend.Arithmetic {
	return backend.Arithmetic{Kernel: s.Problem.Kernel, Precision: s.Solution.Precision}
}

// Shift returns a row's shift in a queue.
func (s *State) Shift(queue int, row int32) float32 {
	p, beta, best := s.Problem, s.Solution.Beta, float32(math.Inf(-1))
	bounds, sign := p.Upper, 1.0
	if queue&1 == 1 {
		bounds, sign = p.Lower, -1
	}
	for v := int(row); v < len(beta); v += len(p.Rows) {
		canMove := beta[v] != bounds[v] && p.GroupOf(v) == queue/2
		if shift := float32(sign * (p.Linear[v] - p.Linear[row])); canMove && shift > best {
			best = shift
		}
	}
	return best
}

// Free reports whether one of a row's variables lies strictly between its bounds, as of the last Apply.
func (s *State) Free(row int32) bool {
	free := 0
	for v := int(row); v < len(s.room); v += len(s.Outputs) {
		free |= branchless.Count(s.room[v] == rising|falling)
	}
	return free != 0
}

// Supports reports whether a row is a support vector.
func (s *State) Supports(row int32) bool { return s.coefficient(row) != 0 }

// Violation returns how far a row's gradient, by Outputs, lies past the bias in a direction in which
// the row can move. It is negative for a row that is safely at its bounds.
func (s *State) Violation(row int32) float64 {
	p, beta, worst := s.Problem, s.Solution.Beta, math.Inf(-1)
	for v := int(row); v < len(beta); v += len(p.Rows) {
		excess := p.Linear[v] - s.Outputs[row] - s.Solution.Bias[p.GroupOf(v)]
		worst = max(worst, excess+qp.Barrier(beta[v] < p.Upper[v]), qp.Barrier(beta[v] > p.Lower[v])-excess)
	}
	return worst
}

// Select returns the count best active rows of each queue, and sets Gaps from them.
func (s *State) Select(count int) ([][]backend.Candidate, error) {
	s.selection.Count, s.selection.Centre = count, s.Solution.Bias[0]
	if err := s.Slot.Select(&s.selection); err != nil {
		return nil, err
	}
	top := s.selection.Top[:s.queues]
	var best [backend.MaxQueues]float64
	for queue, candidates := range top {
		best[queue] = math.Inf(-1)
		s.priorities[queue] = buffer.Resize(s.priorities[queue], len(candidates))
		sign, priorities, plain := backend.QueueSign(queue), s.priorities[queue], s.Problem.Plain()
		for k, c := range candidates {
			priorities[k] = sign * c.Gradient
			if !plain { // In a plain problem, whatever is in a queue has the shift 0.
				priorities[k] += float64(s.Shift(queue, s.Active[c.Position]))
			}
			if priorities[k] > best[queue] {
				best[queue] = priorities[k]
			}
		}
	}
	s.Solution.Gap = 0
	for group := range s.Problem.Groups() {
		s.Gaps[group] = Gap{best[2*group], -best[2*group+1]}
		s.Solution.Gap = max(s.Solution.Gap, s.Gaps[group].Width())
	}
	return top, nil
}

// Priorities returns those of the candidates that the last Select found in a queue.
func (s *State) Priorities(queue int) []float64 { return s.priorities[queue] }

// Tolerance returns the gap below which the problem counts as solved.
func (s *State) Tolerance() float64 {
	if !s.Problem.Relative {
		return s.Problem.Tolerance
	}
	// The margin r tends to 0 where the classes cannot be told apart, so it needs a floor.
	const minMargin = 1e-7
	return s.Problem.Tolerance * max(minMargin, (s.Solution.Bias[1]-s.Solution.Bias[0])/2)
}

// Assess sets the solution's figures from Outputs.
func (s *State) Assess() {
	tallies := parallel.Map(s.Slot.Pool, len(s.Outputs), rowGrain, func(from, to int) qp.Tally {
		return s.Problem.Tally(s.Solution.Beta, s.Outputs, from, to)
	})
	s.Problem.Conclude(&s.Solution, tallies...)
	if s.Amend != nil {
		s.Amend()
	}
}
