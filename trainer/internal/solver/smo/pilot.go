package smo

import (
	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

const (
	fewRows = 512 // up to here, a problem is always taken whole

	dearReview = 6   // the Plan.ReviewCost up to which kernel values outweigh all else
	pilotEvery = 8   // A pilot takes one row in so many,
	pilotShare = 0.6 // and from this share of support vectors, about a third of all rows will be.
)

// suitsOneBlock reports whether a problem is best solved with all its rows in one block. That costs half
// of the kernel matrix, by symmetry, where rounds cost about twice the support vectors' rows.
func suitsOneBlock(slot *lockstep.Slot, problem *qp.Problem) (bool, error) {
	switch n := len(problem.Rows); {
	case n > slot.Plan.WorkingSet:
		return false, nil
	case n <= fewRows:
		return true, nil
	case slot.Plan.ReviewCost > dearReview || n/sampleGrowth < minSample || problem.Start != nil:
		return false, nil
	}
	pilot := thinned(problem)
	state, err := decompose.New(slot, pilot)
	if err == nil {
		err = (&solver{State: state}).solveWhole(0)
	}
	vectors := 0
	for row := range pilot.Rows {
		if pilot.Coefficient(state.Solution.Beta, row) != 0 {
			vectors++
		}
	}
	return float64(vectors) >= pilotShare*float64(len(pilot.Rows)), err
}

// thinned returns a problem that starts from zero, on a share of the rows.
func thinned(p *qp.Problem) *qp.Problem {
	pilot := &qp.Problem{Kernel: p.Kernel, Tolerance: p.Tolerance}
	for first := 0; first < len(p.Linear); first += len(p.Rows) {
		for row := 0; row < len(p.Rows); row += pilotEvery {
			if first == 0 {
				pilot.Rows = append(pilot.Rows, p.Rows[row])
			}
			v := first + row
			pilot.Linear = append(pilot.Linear, p.Linear[v])
			pilot.Lower, pilot.Upper = append(pilot.Lower, p.Lower[v]), append(pilot.Upper, p.Upper[v])
		}
	}
	return pilot
}
