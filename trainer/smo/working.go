package smo

import (
	"cmp"
	"slices"

	"gputrain/backend"
	"gputrain/trainer/internal/decompose"
)

const (
	workingRows = 1024 // in a working set, where the device takes as many
	wholeRows   = 2048 // an active set up to this size is its own working set
)

// workingSet chooses the rows of each round: up to half are the last round's free ones, the newest
// first, and the rest are the worst violators from both ends.
type workingSet struct {
	*decompose.State
	positions []int32 // the newest last
	chosen    []bool  // by position; false between calls
	queues    [backend.MaxQueues][]candidate
}

type candidate struct {
	priority float64
	position int32
}

func (w *workingSet) start(state *decompose.State) {
	w.State, w.positions = state, w.positions[:0]
	w.chosen = backend.Resize(w.chosen, len(state.Active))
}

// size returns how many rows the next working set may have.
func (w *workingSet) size() int {
	if len(w.Active) <= min(wholeRows, w.Slot.Plan.WorkingSet) {
		return len(w.Active)
	}
	return min(workingRows, w.Slot.Plan.WorkingSet)
}

// renumber follows a change of the active set.
func (w *workingSet) renumber(moved func(position int32) (int, bool)) {
	kept := w.positions[:0]
	for _, position := range w.positions {
		if now, active := moved(position); active {
			kept = append(kept, int32(now))
		}
	}
	w.positions = kept
}

// choose returns the next working set, given the best rows of each queue.
func (w *workingSet) choose(top [][]backend.Candidate) []int32 {
	size := w.size()
	if size == len(w.Active) {
		w.positions = backend.Sequence(size)
		return w.positions
	}
	w.positions = slices.DeleteFunc(w.positions, func(position int32) bool { return !w.Free(w.Active[position]) })
	w.positions = slices.Delete(w.positions, 0, max(0, len(w.positions)-size/2))
	for _, position := range w.positions {
		w.chosen[position] = true
	}

	queues := w.queues[:len(top)]
	for queue, found := range top {
		queues[queue] = queues[queue][:0]
		for _, c := range found {
			if !w.chosen[c.Position] {
				queues[queue] = append(queues[queue], candidate{w.Priority(queue, c), c.Position})
			}
		}
		slices.SortFunc(queues[queue], func(a, b candidate) int {
			if a.priority == b.priority {
				return cmp.Compare(a.position, b.position)
			}
			return cmp.Compare(b.priority, a.priority)
		})
	}
	for rank := 0; rank < size && len(w.positions) < size; rank++ {
		for _, queue := range queues {
			if rank < len(queue) && len(w.positions) < size && !w.chosen[queue[rank].position] {
				w.chosen[queue[rank].position] = true
				w.positions = append(w.positions, queue[rank].position)
			}
		}
	}
	for _, position := range w.positions {
		w.chosen[position] = false
	}
	return w.positions
}
