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
// Where the free rows are too many for that, it takes a neighbourhood.
type workingSet struct {
	*decompose.State
	free      int // about how many active rows are
	changed   int // rows, in the last round
	positions []int32
	moved     []candidate
	queues    [backend.MaxQueues][]candidate
	scratch   []candidate
	chosen    []bool // by position; false between calls

	neighbourhood neighbourhood
}

func (w *workingSet) start(state *decompose.State) {
	w.State, w.moved, w.free, w.changed = state, w.moved[:0], 0, 0
	if w.size() == len(w.Active) { // There is nothing to choose, however many are free.
		return
	}
	w.chosen = buffer.Resize(w.chosen, len(state.Active))
	untouched := w.Solution.Steps == 0 && w.Problem.Start == nil && len(w.Active) == len(w.Problem.Rows)
	for _, row := range w.Active {
		w.free += branchless.Count(untouched || w.Free(row))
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
	moved, count := buffer.Resize(w.moved, len(positions)), 0
	for k, position := range positions {
		moved[count] = newCandidate(math.Abs(steps[k]), position)
		count += branchless.Count(w.Free(w.Active[position]))
	}
	w.moved, w.free, w.changed = moved[:count], max(w.free, count), len(positions)
}

// renumber follows a shrinking of the active set, which keeps its order and its free rows.
func (w *workingSet) renumber(before []int32) {
	kept := w.moved[:0]
	for _, c := range w.moved {
		if position, active := slices.BinarySearch(w.Active, before[c.position()]); active {
			kept = append(kept, c.at(int32(position)))
		}
	}
	w.moved = kept
}

// best returns up to so many of the best candidates, the best first. It reorders the list.
func (w *workingSet) best(list []candidate, count int) []candidate {
	w.scratch = buffer.Resize(w.scratch, len(list))
	sortCandidates(list, w.scratch, count)
	return list[:min(len(list), count)]
}

// choose returns the next working set, given the best rows of each queue, and whether it is a neighbourhood.
func (w *workingSet) choose(top [][]backend.Candidate) (positions []int32, local bool, err error) {
	size := w.size()
	if size == len(w.Active) {
		return w.Every(), false, nil
	}
	neighbours, err := w.findNeighbours(top, size)
	if err != nil {
		return nil, false, err
	}
	if len(neighbours) > 0 {
		return w.fill(neighbours, top, size), true, nil
	}
	if len(w.moved) > size/2 {
		w.moved = w.best(w.moved, size/2)
	}
	return w.fill(w.moved, top, size), false, nil
}

// fill returns the first rows, and then the best of each queue in turn, up to the size.
func (w *workingSet) fill(first []candidate, top [][]backend.Candidate, size int) []int32 {
	positions, count, chosen := buffer.Resize(w.positions, size), 0, w.chosen
	take := func(c candidate) {
		positions[count] = c.position()
		count += branchless.Count(!chosen[c.position()])
		chosen[c.position()] = true
	}
	for _, c := range first {
		take(c)
	}

	queues := w.queues[:len(top)]
	for queue, found := range top {
		queues[queue] = w.rank(queue, found, size-count)
	}
	for rank := 0; rank < size && count < size; rank++ {
		for _, queue := range queues {
			if rank < len(queue) && count < size {
				take(queue[rank])
			}
		}
	}
	w.positions = positions[:count]
	for _, position := range w.positions {
		chosen[position] = false
	}
	if w.Slot.Plan.Caches {
		slices.Sort(w.positions)
	}
	return w.positions
}

// rank returns the best rows that were found in a queue and are not yet chosen, as many as there is room for.
func (w *workingSet) rank(queue int, found []backend.Candidate, room int) []candidate {
	centre := backend.QueueSign(queue) * w.Solution.Bias[queue/2] // from which float32 tells them apart
	list, count := buffer.Resize(w.queues[queue], len(found)), 0
	for k, priority := range w.Priorities(queue) {
		list[count] = newCandidate(priority-centre, found[k].Position)
		count += branchless.Count(!w.chosen[found[k].Position])
	}
	return w.best(list[:count], room)
}
