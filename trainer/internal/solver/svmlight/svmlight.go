// Package svmlight solves the quadratic program by Joachims' active-set decomposition.
//
// Each round takes q variables, half from each end of the feasible gradient order, and solves their
// sub-problem to the tolerance. Up to q rows of earlier rounds stay in it while they are free: without
// them the method zig-zags, and at large C takes many times as long. A row whose estimated multiplier
// has held it at a bound for h rounds leaves the active set. When the active rows are solved, all are
// checked again.
package svmlight

import (
	"cmp"
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

// DefaultWorkingSet is the usual q.
const DefaultWorkingSet = 512

const (
	// h is the rounds that take heldVariables variables, and at least minHeldRounds.
	heldVariables, minHeldRounds = 200, 10
	stepsPerRow                  = 1000 // in one sub-problem
	// resolution is the share of the gap below which a sub-problem's float32 gradient is rounding error.
	resolution = 1e-4
)

// Solver returns the solver that takes q new variables a round, or DefaultWorkingSet for 0. It takes
// at least a pair from each group, and no more than half of the device's largest block.
func Solver(q int) qp.Solver {
	return func(ctx context.Context, job *qp.Job) error {
		return lockstep.Run(ctx, job, func(slot *lockstep.Slot, problem *qp.Problem) (*qp.Solution, error) {
			state, err := decompose.New(slot, problem)
			if err == nil {
				s := &solver{State: state, q: min(cmp.Or(q, DefaultWorkingSet), slot.Plan.WorkingSet/2), held: make([]int32, len(problem.Rows))}
				s.h, s.meter = int32(max(minHeldRounds, heldVariables/s.q)), decompose.NewMeter(state)
				err = state.Converge(s.pass)
			}
			return &state.Solution, err
		})
	}
}

type solver struct {
	*decompose.State
	q      int
	h      int32
	held   []int32 // by row: the rounds in a row for which it has been safely at its bounds
	recent []int32 // the rows of the last sub-problem, the newest last
	meter  decompose.Meter
}

// safe reports whether the row's multiplier, estimated from the bias, holds it at its bounds.
func (s *solver) safe(row int32) bool { return s.Violation(row) < -s.Tolerance() && !s.Free(row) }

func (s *solver) stays(row int32) bool { return s.held[row] < s.h }

// pass brings back the rows that the check found to be no longer safe, and solves the active set.
func (s *solver) pass(stepLimit int64) error {
	for row := range s.held {
		if !s.safe(int32(row)) {
			s.held[row] = 0
		}
	}
	if err := s.Shrink(decompose.Where(s.stays)); err != nil {
		return err
	}
	for s.Solution.Steps <= stepLimit {
		if moved, err := s.round(); err != nil {
			return err
		} else if !moved {
			break
		}
	}
	return s.Restore()
}

// choose returns the positions at the ends of the gradient order, with those of the rows carried over.
func (s *solver) choose(ends [][]backend.Candidate) []int32 {
	var fresh []int32
	for _, end := range ends {
		for _, candidate := range end {
			fresh = append(fresh, s.Active[candidate.Position])
		}
	}
	slices.Sort(fresh)
	fresh = slices.Compact(fresh)
	carried := slices.DeleteFunc(s.recent, func(row int32) bool {
		_, again := slices.BinarySearch(fresh, row)
		return again || !s.Free(row)
	})
	s.recent = append(slices.Delete(carried, 0, max(0, len(carried)-s.q)), fresh...)

	positions := make([]int32, len(s.recent))
	for k, row := range s.recent {
		position, _ := slices.BinarySearch(s.Active, row) // A free row is never shrunk away.
		positions[k] = int32(position)
	}
	return positions
}

func (s *solver) round() (moved bool, err error) {
	ends, err := s.Select(max(1, s.q/(2*s.Problem.Groups())))
	if err != nil || s.Solution.Gap < s.Tolerance() {
		return false, err
	}
	s.meter.Report(s.State, s.Solution.Gap)
	working := s.choose(ends)
	changed, err := s.Improve(working, max(0.9*s.Tolerance(), resolution*s.Solution.Gap), stepsPerRow*len(working))
	if err != nil || len(changed) == 0 {
		return false, err
	}

	if err := s.Pull(); err != nil {
		return false, err
	}
	for _, row := range s.Active {
		s.held[row]++
		if !s.safe(row) {
			s.held[row] = 0
		}
	}
	return true, s.Thin(decompose.Where(s.stays))
}
