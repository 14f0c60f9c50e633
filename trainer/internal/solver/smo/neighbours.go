package smo

import (
	"math"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
)

const (
	// neighbourShare of a crowded round's working set are neighbours. The rest are the worst violators, so
	// that the round has a pair to improve.
	neighbourShare = 63.0 / 64
	// crowdShare is the least share of the active rows that must be unsettled. Below it, the work is in
	// settling the others.
	crowdShare = 0.25
)

// neighbourhood finds the unsettled rows that lie nearest to the worst violator.
//
// It serves problems with more free rows than a working set holds. A step on one row is mostly undone by
// the steps of its neighbours, so violators from all over the data need several times as many rounds.
type neighbourhood struct {
	unsettled []bool
	positions []int32
	sum       backend.Sum
	nearest   []candidate
}

// findNeighbours returns the rows for a working set of the given size, the nearest first. It returns none
// unless the unsettled rows are a crowd.
func (w *workingSet) findNeighbours(top [][]backend.Candidate, size int) ([]candidate, error) {
	// Only under a normalised kernel does a larger value mean a nearer row.
	if !w.Problem.Kernel.Kind.Normalised() || w.free <= size/2 || w.changed <= size/2 {
		return nil, nil
	}
	if err := w.Pull(); err != nil {
		return nil, err
	}
	n := &w.neighbourhood
	n.unsettled, n.positions = buffer.Resize(n.unsettled, len(w.Active)), buffer.Resize(n.positions, len(w.Active))
	w.Unsettled(0)(w.Active, n.unsettled)
	count := 0
	for position, unsettled := range n.unsettled {
		n.positions[count] = int32(position)
		count += branchless.Count(unsettled)
	}
	if count <= size || float64(count) <= crowdShare*float64(len(w.Active)) {
		return nil, nil
	}

	n.sum.Arithmetic = w.Arithmetic()
	n.sum.Sources, n.sum.Weights = []int32{w.Problem.Rows[w.Active[w.worstViolator(top)]]}, []float64{1}
	n.sum.Targets, n.sum.Out = buffer.Resize(n.sum.Targets, count), buffer.Resize(n.sum.Out, count)
	for k, position := range n.positions[:count] {
		n.sum.Targets[k] = w.Problem.Rows[w.Active[position]]
	}
	if err := w.Slot.Sum(&n.sum); err != nil {
		return nil, err
	}
	n.nearest = buffer.Resize(n.nearest, count)
	for k, value := range n.sum.Out {
		n.nearest[k] = newCandidate(value, n.positions[k])
	}
	return w.best(n.nearest, int(neighbourShare*float64(size))), nil
}

// worstViolator returns the position of the selected row that lies furthest past its group's bias.
func (w *workingSet) worstViolator(top [][]backend.Candidate) (position int32) {
	worst := math.Inf(-1)
	for queue, found := range top {
		centre := backend.QueueSign(queue) * w.Solution.Bias[queue/2]
		for k, priority := range w.Priorities(queue) {
			if priority-centre > worst {
				worst, position = priority-centre, found[k].Position
			}
		}
	}
	return position
}
