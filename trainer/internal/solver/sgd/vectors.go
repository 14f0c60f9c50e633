package sgd

import (
	"slices"

	"gputrain/internal/hugepage"
)

// vectors hands out arrays with a value for each weight, and takes them back. With many weights and few
// rows, fresh memory for each would cost more than the steps.
type vectors struct {
	slab        hugepage.Slab[float64]
	lent, spare [][]float64
}

// newWeights returns a zero for each weight. The array holds until a call of reclaim leaves it out.
func (s *solver) newWeights() (weights []float64) {
	v := &s.vectors
	if last := len(v.spare) - 1; last >= 0 {
		weights, v.spare = v.spare[last], v.spare[:last]
		clear(weights)
	} else {
		weights = v.slab.Make(s.objective.AllOutputs() * s.layout.columns)
	}
	v.lent = append(v.lent, weights)
	return weights
}

// reclaim takes back all arrays but the given ones and the best weights.
func (s *solver) reclaim(kept ...[]float64) {
	v := &s.vectors
	kept = append(kept, s.best.weights)
	v.lent = slices.DeleteFunc(v.lent, func(weights []float64) bool {
		if slices.ContainsFunc(kept, func(k []float64) bool { return k != nil && &k[0] == &weights[0] }) {
			return false
		}
		v.spare = append(v.spare, weights)
		return true
	})
}
