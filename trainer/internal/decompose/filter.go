package decompose

import (
	"math/bits"

	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
)

// rowGrain is the number of rows that a thread takes at once in a pass over them. It is fixed, so that
// sums do not depend on the number of threads.
const rowGrain = 1 << 13

// Filter sets passes[k] to whether rows[k] passes a test. They start out false. Threads call it at
// once, on different rows.
type Filter func(rows []int32, passes []bool)

// All passes every row.
func All(_ []int32, passes []bool) {
	for k := range passes {
		passes[k] = true
	}
}

// Where returns the filter for a test of one row.
func Where(test func(row int32) bool) Filter {
	return func(rows []int32, passes []bool) {
		for k, row := range rows {
			passes[k] = test(row)
		}
	}
}

// Sample is the rows whose rank is below Size. The zero value has all rows.
type Sample struct {
	Rank []int32 // by row
	Size int
}

// Within returns the filter for the rows of a sample that pass f.
func (f Filter) Within(sample Sample) Filter {
	if sample.Size >= len(sample.Rank) {
		return f
	}
	return func(rows []int32, passes []bool) {
		f(rows, passes)
		for k, row := range rows {
			passes[k] = branchless.Count(passes[k])&branchless.Count(int(sample.Rank[row]) < sample.Size) != 0
		}
	}
}

// Unsettled returns the filter for the rows that may yet move: all but those whose Violation is below
// −margin.
func (s *State) Unsettled(margin float64) Filter {
	return func(rows []int32, passes []bool) { s.markUnsettled(rows, passes, margin) }
}

// markUnsettled takes no branch on a row's test, since the outcomes are close to random.
func (s *State) markUnsettled(rows []int32, passes []bool, margin float64) {
	p, outputs := s.Problem, s.Outputs
	passes = passes[:len(rows)]
	if p.Plain() {
		linear, room, bias := p.Linear[:len(outputs)], s.room[:len(outputs)], s.Solution.Bias[0]
		for k, row := range rows {
			passes[k] = room[row]&^safeMoves(linear[row]-outputs[row]-bias, margin) != 0
		}
		return
	}
	for k, row := range rows {
		var open moves
		for v := int(row); v < len(s.room); v += len(outputs) {
			open |= s.room[v] &^ safeMoves(p.Linear[v]-outputs[row]-s.Solution.Bias[p.GroupOf(v)], margin)
		}
		passes[k] = open != 0
	}
}

// moves is a set of the directions in which a variable may go.
type moves uint8

const (
	rising moves = 1 << iota
	falling
)

func movesOf(rises, falls bool) moves {
	return moves(branchless.Count(rises))*rising | moves(branchless.Count(falls))*falling
}

// safeMoves returns those that a gradient rules out by more than margin, given its excess over the bias.
func safeMoves(excess, margin float64) moves { return movesOf(excess < -margin, excess > margin) }

// noteRoom sets the moves that the bounds leave to the variables of some rows.
func (s *State) noteRoom(rows []int32) {
	n := len(s.Problem.Rows)
	for first := 0; first < len(s.room); first += n {
		room, beta := s.room[first:][:n], s.Solution.Beta[first:][:n]
		lower, upper := s.Problem.Lower[first:][:n], s.Problem.Upper[first:][:n]
		for _, row := range rows {
			room[row] = movesOf(beta[row] < upper[row], beta[row] > lower[row])
		}
	}
}

// split divides rows into those that pass a filter and those that fail, and keeps their order. The
// results hold until its next call.
func (s *State) split(rows []int32, filter Filter) (passed, failed []int32) {
	n := len(rows)
	s.passes, s.passed, s.failed = buffer.Resize(s.passes, n), buffer.Resize(s.passed, n), buffer.Resize(s.failed, n)
	failedEnds := make([]int, (n+rowGrain-1)/rowGrain)
	passedEnds := parallel.Map(s.Slot.Pool, n, rowGrain, func(from, to int) int {
		passes, passed, failed, count := s.passes[from:to], s.passed[from:to], s.failed[from:to], 0
		clear(passes)
		filter(rows[from:to], passes)
		for k, row := range rows[from:to] { // Each row is written to both lists, and stays in one.
			passed[count], failed[k-count] = row, row
			count += branchless.Count(passes[k])
		}
		failedEnds[from/rowGrain] = to - count
		return from + count
	})
	return closeGaps(s.passed, passedEnds), closeGaps(s.failed, failedEnds)
}

// closeGaps joins, in place, what the ranges of a pass wrote: each from its own start to its entry in ends.
func closeGaps[T any](values []T, ends []int) []T {
	joined := values[:0]
	for part, end := range ends {
		joined = append(joined, values[part*rowGrain:end]...)
	}
	return joined
}

// rowSet is a set of rows, with a bit for each.
type rowSet []uint64

func newRowSet(rows int) rowSet { return make(rowSet, (rows+63)/64) }

func (set rowSet) add(rows ...int32) {
	for _, row := range rows {
		set[row>>6] |= 1 << (row & 63)
	}
}

// appendTo appends the set's rows in rising order.
func (set rowSet) appendTo(rows []int32) []int32 {
	for i, word := range set {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return rows
}
