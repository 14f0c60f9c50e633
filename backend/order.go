package backend

import "math"

// Sampling is a way to choose the rows of successive batches.
type Sampling string

// The ways of sampling.
const (
	Shuffle Sampling = "shuffle" // each row once, in an order that the seed gives, and then again
	Random  Sampling = "random"  // independent draws
	Cyclic  Sampling = "cyclic"  // one row after another, wrapping round
)

// Order is an endless list of rows. Any place in it can be computed on its own, so a device needs no
// table from the host.
type Order struct {
	Sampling Sampling
	Seed     uint64
	First    int // the row that a cyclic order starts from
}

// ShuffleSide returns the side of the smallest square that has a cell for each row.
func ShuffleSide(rows int) int { return int(math.Ceil(math.Sqrt(float64(rows)))) }

// Fill lists the order over so many rows, from a place on.
func (o Order) Fill(list []int32, place, rows int) {
	if o.Sampling == Random {
		for i := range list {
			x := o.Seed + uint64(place+i)*0x9e3779b97f4a7c15
			x = (x ^ x>>32) * 0xd6e8feb86659fd93
			x = (x ^ x>>32) * 0xd6e8feb86659fd93
			list[i] = int32((x >> 32 * uint64(rows)) >> 32)
		}
		return
	}
	n, side := uint32(rows), uint32(ShuffleSide(rows))
	next := uint32((o.First + place) % rows)
	for i := range list {
		row := next
		// Three rounds of a Feistel network permute the square. Walking on from a cell past the last
		// row leaves a permutation of the rows.
		for again := o.Sampling == Shuffle; again; again = row >= n {
			high, low := row/side, row%side
			high = turn(high, low+uint32(o.Seed), side)
			low = turn(low, high+uint32(o.Seed>>16), side)
			row = turn(high, low+uint32(o.Seed>>32), side)*side + low
		}
		if list[i], next = int32(row), next+1; next == n {
			next = 0
		}
	}
}

// turn adds a hash of key to x, modulo side.
func turn(x, key, side uint32) uint32 {
	key *= 0x9e3779b1
	key = (key ^ key>>15) * 0x85ebca6b
	x += uint32(uint64(key) * uint64(side) >> 32)
	return min(x, x-side)
}
