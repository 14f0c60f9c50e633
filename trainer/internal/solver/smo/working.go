package smo

import (
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/trainer/internal/decompose"
)

const (
	minWorkingRows = 256
	maxWorkingRows = 1024 // where the device takes as many
	// A working set has room for freeRoom times the rows that are free. It also has one row for every
	// activeShare active ones, so that a round's own costs stay small beside its update.
	freeRoom    = 3
	activeShare = 8
	// An active set of up to wholeShare times that size is its own working set.
	wholeShare = 2
)

// workingSet chooses the rows of each round. Up to half are the free rows that moved furthest in the
// last round, since their partners are still to come. The rest are the worst violators from both ends.
type workingSet struct {
	*decompose.State
	free      int // about how many active rows are
	positions []int32
	moved     []candidate
	queues    [backend.MaxQueues][]candidate
	chosen    []bool // by position; false between calls
}

// candidate is a position with a priority, as one number that sorts the best first, and then by position.
type candidate uint64

func newCandidate(priority float64, position int32) candidate {
	bits := math.Float32bits(float32(priority))
	falling := bits ^ ^uint32(int32(bits)>>31)>>1 // Positive numbers come first, in reverse.
	return candidate(falling)<<32 | candidate(position)
}

func (c candidate) position() int32 { return int32(c) }

func (w *workingSet) start(state *decompose.State) {
	w.State, w.moved = state, w.moved[:0]
	if w.free = 0; w.size() == len(w.Active) { // There is nothing to choose, however many are free.
		return
	}
	w.chosen = buffer.Resize(w.chosen, len(state.Active))
	unknown := w.Solution.Steps == 0 && w.Problem.Start == nil && len(w.Active) == len(w.Problem.Rows)
	for _, row := range w.Active {
		w.free += branchless.Count(unknown || w.Free(row))
	}
}

// size returns how many rows the next working set may have.
func (w *workingSet) size() int {
	size := min(max(minWorkingRows, freeRoom*w.free, len(w.Active)/activeShare), maxWorkingRows)
	if len(w.Active) <= min(wholeShare*size, w.Slot.Plan.WorkingSet) {
		return len(w.Active)
	}
	return min(size, w.Slot.Plan.WorkingSet)
}

// record notes the steps of a round.
func (w *workingSet) record(positions []int32, steps []float64) {
	w.moved = w.moved[:0]
	for k, position := range positions {
		if w.Free(w.Active[position]) {
			w.moved = append(w.moved, newCandidate(math.Abs(steps[k]), position))
		}
	}
	w.free = max(w.free, len(w.moved))
}

// renumber follows a shrinking of the active set, which keeps its order and its free rows.
func (w *workingSet) renumber(before []int32) {
	kept := w.moved[:0]
	for _, c := range w.moved {
		if position, active := slices.BinarySearch(w.Active, before[c.position()]); active {
			kept = append(kept, c>>32<<32|candidate(position))
		}
	}
	w.moved = kept
}

// choose returns the next working set, given the best rows of each queue.
func (w *workingSet) choose(top [][]backend.Candidate) []int32 {
	size := w.size()
	if size == len(w.Active) {
		return w.Every()
	}
	w.positions = w.positions[:0]
	take := func(c candidate) {
		if len(w.positions) < size && !w.chosen[c.position()] {
			w.positions, w.chosen[c.position()] = append(w.positions, c.position()), true
		}
	}
	if len(w.moved) > size/2 {
		slices.Sort(w.moved)
	}
	for _, c := range w.moved[:min(len(w.moved), size/2)] {
		take(c)
	}

	queues := w.queues[:len(top)]
	for queue, found := range top {
		queues[queue] = queues[queue][:0]
		centre := backend.QueueSign(queue) * w.Solution.Bias[queue/2] // from which float32 tells them apart
		for _, c := range found {
			if !w.chosen[c.Position] {
				queues[queue] = append(queues[queue], newCandidate(w.Priority(queue, c)-centre, c.Position))
			}
		}
		slices.Sort(queues[queue])
	}
	for rank := 0; rank < size && len(w.positions) < size; rank++ {
		for _, queue := range queues {
			if rank < len(queue) {
				take(queue[rank])
			}
		}
	}
	for _, position := range w.positions {
		w.chosen[position] = false
	}
	return w.positions
}
