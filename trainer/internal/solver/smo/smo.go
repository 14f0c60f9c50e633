// Package smo is the default solver of the quadratic program in package qp.
//
// It works in rounds. A round picks a working set, has the device compute its kernel block, takes pair
// steps on the host, and has the device update the gradient for the rows that changed. Rounds run on
// an active set, which shrinks as rows settle at their bounds. A stage ends by bringing the dropped rows
// up to date and choosing the active set afresh. The first stages of a large problem see only a sample.
package smo

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/qp"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/lockstep"
)

const (
	roundGain = 0.1  // a round ends when the working set's gap is this share of the active set's
	wholeGain = 0.9  // or, if it holds every active row, this share of the goal
	stageGain = 0.03 // a stage ends when the active set's gap is this share of the whole problem's
	safeGaps  = 0.5  // a row leaves when it lies this many gaps on the safe side of the bias

	// Pair steps in float32 stall below singleGain of the gap at which they began, until the gradient is read afresh.
	singleGain = 1e-5

	// A round on a neighbourhood is stiff if the last took stiffSteps for each row that changed. It then ends
	// at stiffGain, and overshoots, since the rows around it will push back.
	stiffSteps     = 2
	stiffGain      = 0.03
	stiffOvershoot = 0.3

	sampleGrowth = 4   // from one sampled stage to the next
	minSample    = 512 // rows
	sampleGain   = 0.1 // a sampled stage ends at this share of the first gap

	reviewSpacing = 10 // the device works this many times as long as the host looks for rows to drop

	stepsPerRow = 100 // in one round, by row of the working set

	// A block that is larger than a working set gets this many steps for each row. Every step reads the
	// whole block's gradient, so past that, rounds on the rows that still move are faster.
	largeBlockSteps = 20
)

// Solve is a qp.Solver.
func Solve(ctx context.Context, job *qp.Job) error {
	return lockstep.Run(ctx, job, func(slot *lockstep.Slot, problem *qp.Problem) (*qp.Solution, error) {
		state, err := decompose.New(slot, problem)
		if err == nil {
			startGap := state.Solution.Gap
			firstGap := sync.OnceValue(func() float64 { return max(startGap, floats.Max(problem.Linear)-floats.Min(problem.Linear)) })
			err = (&solver{State: state, firstGap: firstGap, meter: decompose.NewMeter(state)}).solve()
		}
		return &state.Solution, err
	})
}

type solver struct {
	*decompose.State
	working  workingSet
	stiff    bool           // as of the last round
	firstGap func() float64 // at least that of a start from zero; most small problems never ask
	meter    decompose.Meter
}

func (s *solver) solve() error {
	whole, err := suitsOneBlock(s.State)
	if err == nil && !whole {
		err = s.solveSamples()
	}
	if err != nil {
		return err
	}
	return s.Converge(func(stepLimit int64) error {
		if whole && s.Solution.Steps == 0 && fitsOneBlock(s.State) {
			return s.solveWhole(stepLimit)
		}
		return s.stage(s.unsettled(s.Solution.Gap), decompose.Sample{}, s.Solution.Gap*stageGain, stepLimit)
	})
}

// solveWhole takes all rows as one block. The device keeps it, should the next problem have the same.
func (s *solver) solveWhole(stepLimit int64) error {
	n := len(s.Problem.Rows)
	maxSteps := stepsPerRow * n
	if n > s.Slot.Plan.WorkingSet {
		maxSteps = largeBlockSteps * n
		stepLimit = min(stepLimit, int64(maxSteps)-1) // A pass that takes all its steps is the last.
	}
	for s.Solution.Gap >= s.Tolerance() && s.Solution.Steps <= stepLimit {
		if err := s.ActivateAll(); err != nil {
			return err
		}
		s.meter.Report(s.State, s.Solution.Gap)
		target := cmp.Or(s.Problem.Aim, wholeGain*s.Tolerance())
		if s.Solution.Precision == backend.Single {
			target = max(target, singleGain*s.Solution.Gap)
		}
		changed, err := s.Improve(s.Every(), target, maxSteps)
		if err == nil {
			err = s.Restore()
		}
		if err != nil || len(changed) == 0 {
			return err
		}
	}
	return nil
}

// solveSamples roughly solves growing random samples of a large problem. Each solution shows which rows
// of the next sample lie too far from the margin to matter, before any step has been paid for them.
func (s *solver) solveSamples() error {
	n := len(s.Problem.Rows)
	size := n
	for size/sampleGrowth >= minSample && s.Problem.Start == nil {
		size /= sampleGrowth
	}
	if size == n || s.Solution.Gap < s.Tolerance() {
		return nil
	}
	rank := buffer.Sequence(n)
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { rank[i], rank[j] = rank[j], rank[i] })
	for ; size*2 < n; size *= sampleGrowth {
		sample, next := decompose.Sample{Rank: rank, Size: size}, decompose.Sample{Rank: rank, Size: size * sampleGrowth}
		if next.Size*2 >= n {
			next = decompose.Sample{}
		}
		err := s.stage(s.unsettled(s.firstGap()).Within(sample), next, s.firstGap()*sampleGain, s.Solution.Steps+stepsPerRow*int64(size))
		if err != nil {
			return err
		}
		s.Slot.SampleSolved(s.Problem, &s.Solution)
	}
	return nil
}

// unsettled returns the filter for the rows that may yet move, while the gap is as given.
func (s *solver) unsettled(gap float64) decompose.Filter {
	// A gap wider than the first comes from a few outliers, and says little about the other rows.
	return s.Unsettled(safeGaps * min(gap, s.firstGap()/2))
}

// stage runs rounds on the rows that pass the filter, until their gap is below target or the solution has
// taken stepLimit steps, and then brings back the rows of the next stage's sample that may matter.
func (s *solver) stage(active decompose.Filter, next decompose.Sample, target float64, stepLimit int64) error {
	if err := s.Shrink(active); err != nil {
		return err
	}
	s.working.start(s.State)
	for unreviewed := 0; len(s.Active) > 0 && s.Solution.Steps <= stepLimit; {
		size := s.working.size()
		wanted := size / 2
		if size == len(s.Active) { // There is nothing to choose, and only the gap is needed.
			wanted = 1
		}
		top, err := s.Select(wanted)
		if err != nil {
			return err
		}
		gap, goal := s.Solution.Gap, s.Tolerance()
		if len(s.Active) < len(s.Problem.Rows) {
			goal = max(goal, target)
		} else {
			target = min(target, gap*stageGain)
		}
		if gap < goal {
			break
		}
		if unreviewed > reviewSpacing*s.Slot.Plan.ReviewCost && size < len(s.Active) {
			unreviewed = 0
			if shrunk, err := s.review(gap); err != nil {
				return err
			} else if shrunk {
				continue
			}
		}
		s.meter.Report(s.State, gap)

		changed, err := s.round(top, goal)
		if err != nil {
			return err
		}
		if len(changed) == 0 {
			break
		}
		unreviewed += len(changed)
	}
	return s.RestoreNear(safeGaps*s.Solution.Gap, next)
}

// round improves a working set, given the best rows of each queue and the gap at which the stage ends. It
// returns the positions that changed.
func (s *solver) round(top [][]backend.Candidate, stageGoal float64) ([]int32, error) {
	positions, local, err := s.working.choose(top)
	if err != nil {
		return nil, err
	}
	size := s.working.size()
	if size == len(s.Active) { // The block holds everything, so there is no reason to stop early.
		return s.Improve(positions, wholeGain*stageGoal, stepsPerRow*size)
	}
	gain := roundGain
	if local && s.stiff {
		gain, s.Overshoot = stiffGain, stiffOvershoot
	}
	steps, objective := s.Solution.Steps, s.Solution.Objective
	changed, err := s.Improve(positions, max(s.Solution.Gap*gain, s.Tolerance()/2), stepsPerRow*size)
	s.Overshoot = 0
	// Should an overshoot ever raise the objective, the next round does without.
	s.stiff = s.Solution.Steps-steps > stiffSteps*int64(len(changed)) && s.Solution.Objective < objective
	s.working.record(changed, s.Steps())
	return changed, err
}

// review drops the settled rows, if there are enough of them.
func (s *solver) review(gap float64) (shrunk bool, err error) {
	if err := s.Pull(); err != nil {
		return false, err
	}
	before := s.Active
	if err := s.Thin(s.unsettled(gap)); err != nil || len(s.Active) == len(before) {
		return false, err
	}
	s.working.renumber(before)
	return true, nil
}
