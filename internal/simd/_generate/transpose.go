package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// transpose emits Transpose.
func (t *target) transpose() {
	t.routine("Transpose", "func(to, from **T, toFirst, fromFirst int)")
	row := func(list Mem, i int, first reg.Register) Mem {
		start := GP64()
		MOVQ(list.Offset(8*i), start)
		return t.index(Mem{Base: start}, first)
	}
	from, fromFirst := pointer("from"), argument("fromFirst")
	rows := each(t.width(), func(i int) reg.VecVirtual { return t.load(row(from, i, fromFirst)) })
	transposeBy(rows, t.exchanger)
	to, toFirst := pointer("to"), argument("toFirst")
	for i, values := range rows {
		t.store(values, row(to, i, toFirst))
	}
	t.leave()
}

// transposeBy transposes a square, by exchanging its off-diagonal blocks of every size.
func transposeBy(rows batch, exchanger func(size int) func(a, b reg.VecVirtual) (low, high reg.VecVirtual)) {
	for size := len(rows) / 2; size > 0; size /= 2 {
		exchange := exchanger(size)
		for i := range rows {
			if i&size == 0 {
				rows[i], rows[i+size] = exchange(rows[i], rows[i+size])
			}
		}
	}
}

// exchanger returns the emitter that swaps the odd runs of size elements in a with the even runs in b.
func (t *target) exchanger(size int) func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
	switch bytes := size * t.size; {
	case bytes == 8:
		return func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
			return t.op(VUNPCKLPD, VUNPCKLPD, b, a), t.op(VUNPCKHPD, VUNPCKHPD, b, a)
		}
	case t.neon():
		return func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
			return t.native("TRN1", b, a), t.native("TRN2", b, a)
		}
	case !t.avx512():
		return func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
			low, high = t.vector(), t.vector()
			if bytes == 16 {
				VPERM2F128(U8(0x20), b, a, low)
				VPERM2F128(U8(0x31), b, a, high)
			} else {
				VBLENDPS(U8(0xaa), t.op(VMOVSLDUP, nil, b), a, low)
				VBLENDPS(U8(0xaa), b, t.op(VMOVSHDUP, nil, a), high)
			}
			return low, high
		}
	}
	sources := func(half int) reg.VecVirtual { // Lanes of b are numbered after those of a.
		return t.load(t.data(fmt.Sprintf("exchange%dhalf%d", size, half), func(i int) uint64 {
			return uint64(i&^size + half*size + choose(i&size == 0, 0, t.width()))
		}))
	}
	lows, highs := sources(0), sources(1)
	return func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
		low = t.load(a)
		choose(t.single(), VPERMT2PS, VPERMT2PD)(b, lows, low)
		choose(t.single(), VPERMT2PS, VPERMT2PD)(b, highs, a)
		return low, a
	}
}
