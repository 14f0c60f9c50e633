package cpu

import (
	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

const (
	shelfElements = 4<<20 - backend.BlockAlignment // Whole huge pages, with room to align it.
	// leastShelfLines and leastShelves keep small what is lost at the end of a shelf, and to the spare one.
	leastShelfLines, leastShelves = 8, 8
)

// lineStore holds numbered lines of one length. It allocates them a shelf at a time, so that it takes no
// more memory than is used. Shelves stay with the store, for later lines of any length.
type lineStore[T matrix.Float] struct {
	length      int // of a line
	shelfLength int
	mostShelves int
	allocated   int   // shelves
	shelves     [][]T // in use
	spare       [][]T
}

// newLineStore returns a store of up to limit elements, for lines of a square matrix of up to so many rows.
func newLineStore[T matrix.Float](limit, rows int) lineStore[T] {
	shelfLength := min(limit/leastShelves, rows*rows, max(shelfElements, leastShelfLines*rows))
	shelfLength = max(1, shelfLength&^(backend.BlockAlignment-1)) // Shelves that are cut from one storage stay aligned.
	return lineStore[T]{shelfLength: shelfLength, mostShelves: limit / shelfLength}
}

// moveInto drops all lines and shelves, and cuts spare ones from the given storage.
func (s *lineStore[T]) moveInto(storage []T) {
	s.shelves, s.spare, s.allocated = nil, nil, 0
	s.cutShelves(storage)
}

func (s *lineStore[T]) cutShelves(storage []T) {
	for ; len(storage) >= s.shelfLength && s.allocated < s.mostShelves; storage = storage[s.shelfLength:] {
		s.spare = append(s.spare, storage[:s.shelfLength])
		s.allocated++
	}
}

// size returns the number of elements on all shelves.
func (s *lineStore[T]) size() int { return s.allocated * s.shelfLength }

// capacity returns how many lines of a length fit. That leaves one shelf for rearrange.
func (s *lineStore[T]) capacity(length int) int {
	return max(0, s.mostShelves-1) * (s.shelfLength / length)
}

func (s *lineStore[T]) at(line int) []T {
	perShelf := s.shelfLength / s.length
	return s.shelves[line/perShelf][line%perShelf*s.length:][:s.length]
}

// reserve makes room for so many lines, which is at most the capacity.
func (s *lineStore[T]) reserve(lines int) {
	for len(s.shelves)*(s.shelfLength/s.length) < lines {
		s.shelves = append(s.shelves, s.takeShelf())
	}
}

func (s *lineStore[T]) takeShelf() []T {
	if len(s.spare) == 0 {
		count := 1
		if s.mostShelves == leastShelves { // These may be small, and each allocation is padded to huge pages.
			count = s.mostShelves - s.allocated
		}
		s.cutShelves(simd.Aligned[T](nil, count*s.shelfLength))
	}
	shelf := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	return shelf
}

// rearrange keeps some lines, given in rising order, and numbers them anew. Each gets a new length, and
// starts with its old elements at the given places. It returns the lines that there was room for.
func (s *lineStore[T]) rearrange(pool *parallel.Pool, lines, places []int32, length int) (kept []int32) {
	const grain = 4 // lines
	old, freed, perShelf := *s, 0, s.shelfLength/length
	s.length, s.shelves = length, nil
	lines = lines[:min(len(lines), s.capacity(length))]
	done := 0
	for done < len(lines) {
		for ; freed < int(lines[done])/(old.shelfLength/old.length); freed++ {
			s.spare = append(s.spare, old.shelves[freed])
		}
		if len(s.shelves)+len(old.shelves)-freed == s.mostShelves {
			break
		}
		s.shelves = append(s.shelves, s.takeShelf())
		count := min(perShelf, len(lines)-done)
		pool.Do(count, grain, func(from, to int) {
			for k := done + from; k < done+to; k++ {
				pick(s.at(k), old.at(int(lines[k])), places)
			}
		})
		done += count
	}
	s.spare = append(s.spare, old.shelves[freed:]...)
	return lines[:done]
}
