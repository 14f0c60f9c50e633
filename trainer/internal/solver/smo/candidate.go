package smo

import (
	"math"
	"math/bits"
	"slices"
)

// candidate is a position with a priority, as one number that sorts the best first, and then by position.
type candidate uint64

func newCandidate(priority float64, position int32) candidate {
	bits := math.Float32bits(float32(priority))
	falling := bits ^ ^uint32(int32(bits)>>31)>>1 // Positive numbers come first, in reverse.
	return candidate(falling)<<32 | candidate(position)
}

func (c candidate) position() int32 { return int32(c) }

// at returns the candidate with another position.
func (c candidate) at(position int32) candidate { return c>>32<<32 | candidate(position) }

// sortCandidates puts the best so many candidates first, in order. It is a bucket sort, which takes a third of
// the time of slices.Sort on a round's lists. It needs scratch space as long as the list.
func sortCandidates(list, scratch []candidate, wanted int) {
	const bucketBits, fewCandidates = 9, 16
	if len(list) > fewCandidates {
		least := slices.Min(list)
		usedBits := min(bucketBits, bits.Len(uint(len(list))))
		shift := max(0, bits.Len64(uint64(slices.Max(list)-least))-usedBits)
		var storage [1 << bucketBits]int32
		next := storage[:1<<usedBits] // by bucket: first its size, and then its next free place
		for _, c := range list {
			next[(c-least)>>shift]++
		}
		start := int32(0)
		for bucket, size := range next {
			next[bucket] = start
			start += size
		}
		for _, c := range scratch[:copy(scratch, list)] {
			bucket := (c - least) >> shift
			list[next[bucket]] = c
			next[bucket]++
		}
		start = 0
		for _, end := range next {
			if end-start > fewCandidates && shift > 0 {
				sortCandidates(list[start:end], scratch, wanted-int(start))
			}
			if int(end) >= wanted {
				list = list[:end]
				break
			}
			start = end
		}
	}
	// Insertion finishes the small buckets.
	for i, c := range list {
		for ; i > 0 && list[i-1] > c; i-- {
			list[i] = list[i-1]
		}
		list[i] = c
	}
}
