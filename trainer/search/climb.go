package search

import (
	"context"
	"math"
	"slices"
)

// leastGain is the share of its error that a step must save for a climb to go on. Smaller gains are mostly
// noise, and lead to a large C, which is slow.
const leastGain = 0.002

// move says by how many of its axis's steps each parameter changes.
type move [Parameters]float64

// regularises reports whether a move leads to a smoother model. More rows seldom call for that.
func (m move) regularises() bool {
	return m[Cost] < 0 || m[Gamma] < 0 || m[Degree] < 0 || m[Epsilon] > 0 || m[Nu] > 0 || m[Lambda] > 0
}

// movesAlong returns a move each way along each axis, of the size that steps gives.
func movesAlong(axes []Axis, steps func(Parameter) float64) (moves []move) {
	for _, axis := range axes {
		var up, down move
		up[axis.Parameter], down[axis.Parameter] = steps(axis.Parameter), -steps(axis.Parameter)
		moves = append(moves, up, down)
	}
	return moves
}

// coarseMoves take whole steps. They also follow the ridge on which a larger C makes up for a smaller γ.
func coarseMoves(axes []Axis) []move {
	return append(movesAlong(axes, func(Parameter) float64 { return 1 }), move{Cost: 1, Gamma: -1}, move{Cost: -1, Gamma: 1})
}

// fineMoves take half steps, except in C and ε, to which a score responds slowly.
func fineMoves(axes []Axis) []move {
	return movesAlong(axes, func(p Parameter) float64 {
		if p == Cost || p == Epsilon {
			return 1
		}
		return 0.5
	})
}

// from returns the point that the move leads to. That is the same point if the move leaves the axes.
func (m move) from(start Point, axes []Axis) Point {
	point := start
	for _, axis := range axes {
		if steps := m[axis.Parameter]; steps != 0 {
			value, found := axis.beside(start[axis.Parameter], steps)
			if !found {
				return start
			}
			point[axis.Parameter] = value
		}
	}
	return point
}

// climb moves a model's best point while that gains, and tries at most so many new points. It repeats the
// moves that gained before it tries the others again.
func (r *race) climb(ctx context.Context, e *entrant, all []move, allowance int) error {
	for moves := all; e.best != nil && allowance > 0; {
		start := e.best
		var points []Point
		for _, m := range moves {
			point := m.from(start.Point, e.axes)
			if r.known[r.trialOf(e, point)] == nil && len(points) < allowance {
				points = append(points, point)
			}
		}
		if err := r.try(ctx, e, points); err != nil {
			return err
		}
		allowance -= len(points)

		gained := slices.DeleteFunc(slices.Clone(moves), func(m move) bool {
			return !r.gains(r.known[r.trialOf(e, m.from(start.Point, e.axes))], start)
		})
		switch {
		case len(gained) > 0:
			moves = gained
		case len(moves) < len(all):
			moves = all
		default:
			return nil
		}
	}
	return nil
}

func (r *race) trialOf(e *entrant, point Point) Trial {
	return Trial{Model: e.Model, Rows: r.round.rows, Point: point}
}

// gains reports whether a candidate, which may be nil, is enough better than another to go on from.
func (r *race) gains(c, over *Candidate) bool {
	if c == nil || len(c.Scores) < len(over.Scores) {
		return false
	}
	remaining := over.Mean.Chosen
	if r.Chosen == Share {
		remaining = 1 - remaining
	}
	return r.merit(c.Mean)-r.merit(over.Mean) > leastGain*math.Abs(remaining)+tie*math.Abs(over.Mean.Chosen)
}

// lookForFinerStructure raises the first kernel's γ while no model clearly beats the baseline. The best point
// then says nothing of where to look.
func (r *race) lookForFinerStructure(ctx context.Context, running []*entrant) error {
	baseline := &Candidate{Mean: Score{Chosen: r.Baseline}}
	lost := func() bool { return r.leader != nil && r.within(baseline, r.leader, 1) }
	for _, e := range running {
		gamma := slices.IndexFunc(e.axes, func(a Axis) bool { return a.Parameter == Gamma && a.Step > 0 })
		if gamma < 0 || e.best == nil || !lost() {
			continue
		}
		var point Point
		for _, axis := range e.axes {
			point[axis.Parameter] = axis.Values[len(axis.Values)/2]
		}
		for found := true; found && lost(); point[Gamma], found = e.axes[gamma].beside(point[Gamma], 1) {
			if err := r.try(ctx, e, []Point{point}); err != nil {
				return err
			}
		}
		if lost() {
			return nil
		}
		return r.climb(ctx, e, coarseMoves(e.axes), pointsPerClimber)
	}
	return nil
}
