package decompose

import (
	"cmp"
	"math"
	"slices"
)

// Shortlist keeps the positions of highest priority among many that are offered, in time close to linear.
type Shortlist struct {
	size    int
	floor   float64 // nothing at or below it can be among the best
	entries []listed
}

type listed struct {
	priority float64
	position int32
}

// Reset empties the list, and sets how many it keeps.
func (l *Shortlist) Reset(size int) { l.size, l.floor, l.entries = size, math.Inf(-1), l.entries[:0] }

// Offer adds a position. Among equals, the earlier offers win.
func (l *Shortlist) Offer(position int32, priority float64) {
	if priority > l.floor {
		l.add(listed{priority, position})
	}
}

func (l *Shortlist) add(entry listed) {
	l.entries = append(l.entries, entry)
	if len(l.entries) > 2*l.size {
		l.cut()
	}
}

func (l *Shortlist) cut() {
	slices.SortFunc(l.entries, func(a, b listed) int {
		if a.priority == b.priority {
			return cmp.Compare(a.position, b.position)
		}
		return cmp.Compare(b.priority, a.priority)
	})
	if len(l.entries) > l.size {
		l.floor, l.entries = l.entries[l.size].priority, l.entries[:l.size]
	}
}

// AppendTo appends the best positions, best first.
func (l *Shortlist) AppendTo(positions []int32) []int32 {
	l.cut()
	for _, entry := range l.entries {
		positions = append(positions, entry.position)
	}
	return positions
}
