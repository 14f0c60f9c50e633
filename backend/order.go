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

// Sampler lists an Order over some number of rows. It is safe for concurrent use.
type Sampler struct {
	Order
	rows  uint32
	turns [3][]uint32 // by round of the shuffle, then by place along the square's side
}

// Over returns the order over so many rows.
func (o Order) Over(rows int) *Sampler {
	s := &Sampler{Order: o, rows: uint32(rows)}
	for round := 0; o.Sampling == Shuffle && round < len(s.turns); round++ {
		s.turns[round] = make([]uint32, ShuffleSide(rows))
		for i := range s.turns[round] {
			s.turns[round][i] = draw(o.Seed, 3*i+round, len(s.turns[round]))
		}
	}
	return s
}

// draw returns the i-th of a seed's random numbers below n.
func draw(seed uint64, i, n int) uint32 {
	x := seed + uint64(i)*0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return uint32((x >> 32 * uint64(n)) >> 32)
}

// Fill lists the order from a place on.
func (s *Sampler) Fill(list []int32, place int) {
	if s.Sampling == Random {
		for i := range list {
			list[i] = int32(draw(s.Seed, place+i, int(s.rows)))
		}
		return
	}
	for next := (s.First + place) % int(s.rows); len(list) > 0; next = 0 {
		run := list[:min(len(list), int(s.rows)-next)]
		list = list[len(run):]
		if s.Sampling == Shuffle {
			s.shuffle(run, uint32(next))
			continue
		}
		for i := range run {
			run[i] = int32(next + i)
		}
	}
}

// shuffle lists the rows at consecutive places. The places are the first cells of a square, which three
// rounds of a Feistel network permute. Walking on from a cell past the last row leaves a permutation of
// the rows.
func (s *Sampler) shuffle(list []int32, place uint32) {
	first, second, third, side := s.turns[0], s.turns[1], s.turns[2], uint32(len(s.turns[0]))
	// turn adds modulo side. The compiler would make a branch of a comparison whose result is an index.
	turn := func(x, by uint32) uint32 {
		x += by - side
		return x + side&uint32(int32(x)>>31)
	}
	permute := func(high, low uint32) uint32 {
		high = turn(high, first[low])
		low = turn(low, second[high])
		return turn(high, third[low])*side + low
	}
	for high, low := place/side, place%side; len(list) > 0; high, low = high+1, 0 {
		line := list[:min(len(list), int(side-low))]
		for i := range line {
			line[i] = int32(permute(high, low+uint32(i)))
		}
		for i, cell := range line {
			for ; uint32(cell) >= s.rows; line[i] = cell {
				cell = int32(permute(uint32(cell)/side, uint32(cell)%side))
			}
		}
		list = list[len(line):]
	}
}
