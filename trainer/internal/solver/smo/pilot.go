package smo

import (
	"gputrain/backend"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

const (
	fewRows = 512 // up to here, a problem is always taken whole

	// Up to dearReview as the Plan.ReviewCost, kernel values outweigh all else. Up to fairReview they still do
	// for free rows, which change many times.
	dearReview, fairReview = 6, 20

	// A pilot takes one row in so many. A smaller one finds a larger share of support vectors, so it can rule
	// out a large problem at less cost.
	pilotEvery, firstPilotEvery = 8, 32

	// One block pays from manyShare of the rows as support vectors. A pilot then has pilotShare.
	manyShare, pilotShare = 0.35, 0.6
)

// suitsOneBlock reports whether a problem is best solved with all its rows in one block. That costs half
// of the kernel matrix, by symmetry. Rounds cost about twice the support vectors' rows, or several times
// those of the free ones.
func suitsOneBlock(s *decompose.State) (bool, error) {
	plan, n := s.Slot.Plan, len(s.Problem.Rows)
	var counts func(*decompose.State, int32) bool
	switch {
	case !fitsOneBlock(s):
		return false, nil
	case n <= fewRows:
		return true, nil
	case n/sampleGrowth < minSample:
		return false, nil
	case plan.ReviewCost <= dearReview:
		counts = (*decompose.State).Supports
	case plan.ReviewCost <= fairReview && fitsWholeRows(s):
		counts = (*decompose.State).Free
	default:
		return false, nil
	}
	if s.Problem.Start != nil { // It says as much as a pilot would.
		return shareOf(s, counts) >= manyShare, nil
	}
	for _, every := range []int{firstPilotEvery, pilotEvery} {
		if n/every < minSample/2 {
			continue
		}
		pilot, err := solvePilot(s.Slot, thinned(s.Problem, every))
		if err != nil || shareOf(pilot, counts) < pilotShare {
			return false, err
		}
	}
	return true, nil
}

// fitsOneBlock reports whether the device takes a block of all rows, in the precision now in use.
func fitsOneBlock(s *decompose.State) bool {
	return len(s.Problem.Rows) <= s.Slot.Plan.WorkingSet || fitsWholeRows(s)
}

// fitsWholeRows is fitsOneBlock for the room that the plan gives to a whole kernel matrix.
func fitsWholeRows(s *decompose.State) bool {
	return len(s.Problem.Rows) <= s.Slot.Plan.WholeRows && s.Solution.Precision == backend.Single
}

func solvePilot(slot *lockstep.Slot, pilot *qp.Problem) (*decompose.State, error) {
	state, err := decompose.New(slot, pilot)
	if err == nil {
		err = (&solver{State: state}).solveWhole(0)
	}
	return state, err
}

// shareOf returns the share of a problem's rows that count.
func shareOf(s *decompose.State, counts func(*decompose.State, int32) bool) float64 {
	count := 0
	for row := range int32(len(s.Problem.Rows)) {
		if counts(s, row) {
			count++
		}
	}
	return float64(count) / float64(len(s.Problem.Rows))
}

// thinned returns a problem that starts from zero, on one row in so many.
func thinned(p *qp.Problem, every int) *qp.Problem {
	pilot := &qp.Problem{Kernel: p.Kernel, Tolerance: p.Tolerance}
	for first := 0; first < len(p.Linear); first += len(p.Rows) {
		for row := 0; row < len(p.Rows); row += every {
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
