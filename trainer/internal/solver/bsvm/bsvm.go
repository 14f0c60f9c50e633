// Package bsvm solves Hsu and Lin's bound-constrained form of the quadratic program:
//
//	minimise ½ βᵀ(K + 1)β − pᵀβ  subject to  lower ≤ β ≤ upper.
//
// That is the dual of an SVM whose bias b is penalised by b²/2 like a weight. There is no sum to keep,
// b = Σβ, and the gradient is g = p − Kβ − b. The gap is the largest g that can rise, or −g that can fall.
//
// A working set takes up to q/2 free variables with the smallest |g|, and is filled with the worst
// violators. Within it, one variable moves at a time, with a Newton step where that is slow to end.
package bsvm

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gputrain/internal/exact"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

// DefaultWorkingSet is the usual q.
const DefaultWorkingSet = 512

const (
	roundGain   = 0.1  // a round ends when the working set's gap is this share of the active set's
	passGain    = 0.05 // a pass ends when the active set's gap is this share of the whole problem's
	safeGaps    = 1    // a row leaves when it lies this many gaps on the safe side of the bias
	stepsPerRow = 200  // in one round
	newtonAfter = 10   // steps for each row of the working set
)

// Solver returns the solver with working sets of q variables, or of DefaultWorkingSet for 0. It suits
// classification and regression with a cost C: it ignores the sums, which the ν forms depend on.
func Solver(q int) qp.Solver {
	return func(ctx context.Context, job *qp.Job) error {
		return lockstep.Run(ctx, job, func(slot *lockstep.Slot, problem *qp.Problem) (*qp.Solution, error) {
			if problem.Groups() > 1 {
				return nil, errors.New("bsvm keeps no sums, so it cannot solve a nu formulation")
			}
			state, err := decompose.New(slot, problem)
			if err == nil {
				s := &solver{State: state, q: min(cmp.Or(q, DefaultWorkingSet), slot.Plan.WorkingSet)}
				state.Amend = s.amend
				s.amend()
				s.meter = decompose.NewMeter(state)
				err = state.Converge(s.pass)
			}
			state.Solution.Bias[0] = exact.Total(state.Solution.Beta)
			return &state.Solution, err
		})
	}
}

type solver struct {
	*decompose.State
	q     int
	meter decompose.Meter

	calmest, worst decompose.Shortlist
	subproblem
}

// amend turns the figures of the usual program into those of the bound-constrained one.
func (s *solver) amend() {
	bias := exact.Total(s.Solution.Beta)
	s.Solution.Bias[0], s.Solution.Objective, s.Solution.Gap = bias, s.Solution.Objective+bias*bias/2, 0
	for row := range int32(len(s.Outputs)) {
		s.Solution.Gap = max(s.Solution.Gap, s.Violation(row))
	}
}

func (s *solver) pass(stepLimit int64) error {
	goal := max(s.Tolerance(), s.Solution.Gap*passGain)
	if err := s.Shrink(s.Unsettled(safeGaps * s.Solution.Gap)); err != nil {
		return err
	}
	for s.Solution.Steps <= stepLimit {
		working := s.choose()
		gap := s.Solution.Gap
		if gap < goal {
			break
		}
		s.meter.Report(s.State, gap)
		moved, err := s.improve(s.State, working, max(gap*roundGain, s.Tolerance()/2))
		if err == nil {
			err = s.Pull()
		}
		if err == nil {
			err = s.Thin(s.Unsettled(safeGaps * gap))
		}
		if err != nil {
			return err
		}
		if !moved {
			break
		}
	}
	return s.Restore()
}

// choose returns the positions of the next working set, and sets the gap of the active rows.
func (s *solver) choose() []int32 {
	s.calmest.Reset(s.q / 2)
	s.worst.Reset(s.q)
	gap := 0.0
	for position, row := range s.Active {
		violation := s.Violation(row) // A free variable's is |g|.
		if violation >= 0 && s.Free(row) {
			s.calmest.Offer(int32(position), -violation)
		}
		if violation > 0 {
			s.worst.Offer(int32(position), violation)
			gap = math.Max(gap, violation)
		}
	}
	s.Solution.Gap = gap
	working := s.calmest.AppendTo(nil)
	slices.Sort(working)
	calm := working
	for _, position := range s.worst.AppendTo(nil) {
		if _, taken := slices.BinarySearch(calm, position); !taken && len(working) < s.q {
			working = append(working, position)
		}
	}
	return working
}
