package family

import (
	"gputrain/internal/memory"
	"gputrain/matrix"
)

// Footprint is the host memory that fitting takes, in bytes, besides the rows that it is given.
type Footprint struct {
	Fitter int64 // an open Fitter
	// LeastFit and MostFit bound what a call of Fit takes for each point, with its model.
	LeastFit, MostFit int64
	// Problem is the least Use.WorkBytes that a call of Fit needs for full blocks. Any more goes to caches.
	Problem int64
	// LongestPath is the most points that one call of Fit should take. It does not depend on the memory
	// at hand, since the points of a path affect each other's results.
	LongestPath int
}

// plannedShare is the part of the spare memory that is planned with. The rest covers garbage, and
// estimates that are too low.
const plannedShare = 0.6

// Room returns the memory that may be planned with beyond one fit, which takes so many further bytes. The
// error is a *memory.Error if not even that one can fit.
func (f Footprint) Room(further int64) (int64, error) {
	spare, err := memory.Spare(f.Fitter + f.LeastFit + f.Problem + further)
	return int64(plannedShare * float64(max(0, spare-(f.MostFit-f.LeastFit)))), err
}

// WorkBytes returns the Use.WorkBytes of a call of Fit, from its shares of the Room and of the option Memory.
func (f Footprint) WorkBytes(room, given int64) int64 {
	if given > 0 {
		return min(given, f.Problem+room)
	}
	return f.Problem + room
}

// Alone returns the Use of a fitter for one fit, which has all the Room and all of the option Memory.
func (f Footprint) Alone(given int64) (Use, error) {
	room, err := f.Room(0)
	return Use{Paths: 1, CacheBytes: given, WorkBytes: f.WorkBytes(room, given)}, err
}

// MatrixBytes returns the size of a matrix's values and indices.
func MatrixBytes(m *matrix.Matrix) int64 {
	switch stored := int64(m.Stored()); {
	case m.Sparse() != nil:
		return 12*stored + 8*int64(m.Rows())
	case m.Singles() != nil:
		return 4 * stored
	default:
		return 8 * stored
	}
}

// PackedBytes returns the size of a matrix as devices take it: in float32, with indices if it is sparse.
func PackedBytes(m *matrix.Matrix) int64 {
	if m.Sparse() != nil {
		return 8 * int64(m.Stored())
	}
	return 4 * int64(m.Stored())
}
