// Package platt solves the quadratic program by Platt's sequential minimal optimisation.
//
// The outer loop alternates a sweep over all rows with sweeps over the free ones, and takes each
// variable that violates the KKT conditions, in order. The inner loop finds it a partner: the free
// variable with the largest |E₁ − E₂|, or else any free one that gives a step, or else any at all, the
// last two from a random start. The error E is the bias less the gradient.
//
// Kernel values come in batches. A batch holds the next violators, the free rows with the most extreme
// errors, and the worst violators of all, and partners come from among those.
package platt

import (
	"context"
	"math/rand/v2"
	"slices"

	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

const (
	batchRows = 512
	// The sweeps over the free rows end when their gap is this share of the gap before the last sweep
	// over all. To solve them exactly would be wasted while rows are still joining.
	freeGain = 0.1
)

// Solve is a qp.Solver.
func Solve(ctx context.Context, job *qp.Job) error {
	return lockstep.Run(ctx, job, func(slot *lockstep.Slot, problem *qp.Problem) (*qp.Solution, error) {
		state, err := decompose.New(slot, problem)
		if err == nil {
			s := &solver{State: state, meter: decompose.NewMeter(state), random: rand.New(rand.NewPCG(1, 2))}
			s.size = min(batchRows, slot.Plan.WorkingSet)
			err = state.Converge(s.pass)
		}
		return &state.Solution, err
	})
}

type solver struct {
	*decompose.State
	random *rand.Rand
	size   int // of a batch
	meter  decompose.Meter

	window    decompose.Window
	variables []variable // of the window
	ends      [2 * qp.MaxGroups]decompose.Shortlist
}

func everyRow(int32) bool { return true }

// pass is one sweep over all rows, and then sweeps over the free ones. As in Platt's cache of errors,
// only those are kept up to date meanwhile.
func (s *solver) pass(stepLimit int64) error {
	s.meter.Report(s.State, s.Solution.Gap)
	goal := s.Solution.Gap * freeGain
	if err := s.Shrink(decompose.All); err != nil {
		return err
	}
	moved, err := s.sweep(everyRow, 0)
	for moved && err == nil && s.Solution.Steps <= stepLimit {
		if err = s.Thin(decompose.Where(s.Free)); err == nil {
			moved, err = s.sweep(s.Free, goal)
		}
	}
	if err != nil {
		return err
	}
	return s.Restore()
}

// sweep examines the active rows that pass the test, in order, unless their gap falls below goal.
// Outputs is current before and after.
func (s *solver) sweep(visits func(row int32) bool, goal float64) (moved bool, err error) {
	for next := 0; next < len(s.Active); {
		var batch []int32
		for ; next < len(s.Active) && len(batch) < s.size/2; next++ {
			if row := s.Active[next]; visits(row) && s.Violation(row) > s.slack() {
				batch = append(batch, int32(next))
			}
		}
		violators := len(batch)
		if violators == 0 {
			break
		}
		batch, err = s.addPartners(batch)
		if err != nil || s.Solution.Gap < max(goal, s.Tolerance()) {
			return false, err
		}
		if err := s.window.Open(s.State, batch); err != nil {
			return false, err
		}
		s.examine(violators)
		changed, err := s.window.Close()
		if err == nil {
			err = s.Pull()
		}
		if err != nil {
			return false, err
		}
		moved = moved || changed
	}
	return moved, nil
}

// slack is how far a gradient may lie past the bias. If none lies further, the gap is within the
// tolerance.
func (s *solver) slack() float64 { return 0.49 * s.Tolerance() }

// addPartners appends to a rising list of positions those that its rows may want as partners.
func (s *solver) addPartners(batch []int32) ([]int32, error) {
	worst, err := s.Select(max(1, s.size/64))
	if err != nil {
		return nil, err
	}
	var partners []int32
	for _, end := range worst {
		for _, candidate := range end {
			partners = append(partners, candidate.Position)
		}
	}
	p, ends := s.Problem, s.ends[:len(worst)]
	for k := range ends {
		ends[k].Reset((s.size/2 - len(partners)) / len(ends))
	}
	for position, row := range s.Active {
		for v := int(row); v < len(p.Linear); v += len(p.Rows) {
			if p.Free(v, s.Solution.Beta[v]) {
				gradient, group := p.Linear[v]-s.Outputs[row], p.GroupOf(v)
				ends[2*group].Offer(int32(position), gradient)
				ends[2*group+1].Offer(int32(position), -gradient)
			}
		}
	}
	for k := range ends {
		partners = ends[k].AppendTo(partners)
	}
	slices.Sort(partners)
	return append(batch, slices.DeleteFunc(slices.Compact(partners), func(position int32) bool {
		_, taken := slices.BinarySearch(batch, position)
		return taken
	})...), nil
}
