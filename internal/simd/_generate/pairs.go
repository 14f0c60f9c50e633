package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// searchWays is how many vectors a search takes in a turn, each with its own running best.
const searchWays = 2

// search tracks the largest value in each lane, and where it was. Places are held as floats.
type search struct {
	*target
	best, place batch
	turn        reg.VecVirtual // the places of the first vector of this turn
}

func (t *target) newSearch(floor float64) *search {
	filled := func(value float64) batch {
		return each(searchWays, func(int) reg.VecVirtual { return t.load(t.constant(value)) })
	}
	numbers := t.data("lanes", func(i int) uint64 { return t.bitsOf(float64(i)) })
	return &search{t, filled(floor), filled(math.Inf(-1)), t.load(numbers)}
}

// over loops over the parameter n. value emits the values of vector v of a turn.
func (s *search) over(value func(v int, at func(Mem, int) Mem) reg.VecVirtual) {
	stride := s.hoisted(float64(searchWays * s.width()))
	s.overElements(searchWays, func(_ reg.Register, at func(Mem, int) Mem) {
		for v := range searchWays {
			x := value(v, at)
			s.assignWhere(s.compare(greater, x, s.best[v]), s.turn, s.place[v])
			s.raise(x, s.best[v])
		}
		choose(s.single(), VADDPS, VADDPD)(stride, s.turn, s.turn)
	})
}

// finish stores the place of the largest value as the second result, and returns that value.
func (s *search) finish() reg.VecVirtual {
	s.assignWhere(s.compare(greater, s.best[1], s.best[0]), s.add(s.place[1], s.constant(float64(s.width()))), s.place[0])
	s.raise(s.best[1], s.best[0])
	best, none := s.across(s.best[0], s.max), s.load(s.constant(-1))
	s.assignWhere(s.compare(greater, best, s.best[0]), none, s.place[0])
	place, number := s.across(s.max(s.place[0], none), s.max), GP64()
	choose(s.single(), VCVTTSS2SIQ, VCVTTSD2SIQ)(place.AsX(), number)
	Store(number, ReturnIndex(1))
	return best
}

// returnFloat stores the first lane of x as the first result, and returns.
func (t *target) returnFloat(x reg.VecVirtual) {
	result, err := ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	choose(t.single(), VMOVSS, VMOVSD)(x.AsX(), result.Addr)
	t.leave()
}

// fetchAhead asks early for the part of a kernel row that lies some way past vector v of a turn. A block is
// seldom in the nearer caches, and its rows are too short for the processor to see the pattern in time.
func (t *target) fetchAhead(row Mem, v int) {
	if v*t.bytes%64 == 0 {
		PREFETCHT0(row.Offset(1024))
	}
}

// step emits Step:
//
//	for j := range n { gradient[j] -= step * (rowI[j] - rowJ[j]); track(gradient[j] + shifts[j]) }
func (t *target) step() {
	t.routine("Step", "func(gradient, shifts, rowI, rowJ *T, step T, n int) (top T, place int)")
	gradient, shifts, rowI, rowJ := pointer("gradient"), pointer("shifts"), pointer("rowI"), pointer("rowJ")
	step, s := t.broadcast(home("step")), t.newSearch(math.Inf(-1))
	s.over(func(v int, at func(Mem, int) Mem) reg.VecVirtual {
		t.fetchAhead(at(rowJ, v), v)
		g := t.load(at(gradient, v))
		t.subProduct(step, t.sub(t.load(at(rowI, v)), at(rowJ, v)), g)
		t.store(g, at(gradient, v))
		return t.add(g, at(shifts, v))
	})
	t.returnFloat(s.finish())
}

// partner emits Partner. d·|d| stands for d², so that a negative d needs no test:
//
//	for j := range n {
//		d := top + shifts[j] - gradient[j]
//		gap = max(gap, d)
//		track(d * abs(d) / max(diagonalI + diagonal[j] - 2*rowI[j], minCurvature))
//	}
func (t *target) partner() {
	t.routine("Partner", "func(gradient, shifts, rowI, diagonal *T, top, diagonalI T, n int) (gap T, place int)")
	gradient, shifts, rowI, diagonal := pointer("gradient"), pointer("shifts"), pointer("rowI"), pointer("diagonal")
	top, diagonalI, two := t.broadcast(home("top")), t.broadcast(home("diagonalI")), t.load(t.constant(2))
	floor, magnitude := t.hoisted(minCurvature), t.load(t.magnitudeBits())
	gaps := each(searchWays, func(int) reg.VecVirtual { return t.load(t.constant(0)) })
	s := t.newSearch(0)
	s.over(func(v int, at func(Mem, int) Mem) reg.VecVirtual {
		t.fetchAhead(at(rowI, v), v)
		d := t.add(top, t.sub(t.load(at(shifts, v)), at(gradient, v)))
		t.raise(d, gaps[v])
		curvature := t.add(diagonalI, at(diagonal, v))
		t.subProduct(two, at(rowI, v), curvature)
		return t.roughQuotient(t.mul(d, t.and(d, magnitude)), t.max(curvature, floor))
	})
	s.finish()
	t.returnFloat(t.across(t.max(gaps[0], gaps[1]), t.max))
}

// roughQuotient is a/b to 11 bits or better.
func (t *target) roughQuotient(a, b reg.VecVirtual) reg.VecVirtual {
	switch {
	case t.avx512():
		return t.mul(a, t.op(VRCP14PS, VRCP14PD, b))
	case t.single() && !t.neon():
		VRCPPS(b, b)
		return t.mul(a, b)
	}
	return t.div(a, b)
}
