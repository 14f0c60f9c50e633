package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// integerProducts emits the routines of simd.Integers that need no extension.
func (t *target) integerProducts() {
	if t.neon() { // Its 16-bit products are no faster than floats, and a vector is too short a table for lists.
		t.bitProducts(t.countByBytes, 5)
		return
	}
	t.denseProduct("Shorts", t.shortTerms())
	t.bitProducts(t.countByTable, choose(t.avx512(), 10, 7))
	t.listProduct("ListSums", t.add)
	t.listProduct("ListPowers", t.mul)
	t.listTotals()
	fmt.Fprintf(&t.table, "r.DigitBits = %d\n", t.digitBits())
}

// doubledPlusBiases returns offset + bias + 2·sum, computed in integers.
func (t *target) doubledPlusBiases(sum reg.VecVirtual, offset, bias Op) reg.VecVirtual {
	add := func(a, b Op) Op { return t.op(VPADDD, nil, b, a) }
	return t.op(VCVTDQ2PS, nil, add(add(sum, sum), add(offset, bias)))
}

// byteProduct emits Bytes.
func (t *target) byteProduct() {
	bytes := terms{broadcast: t.firstLane, add: func(x, z, sum Op) { accumulate("UDOTLANE", x, z, sum) }, finish: t.doubledPlusBiases}
	if !t.neon() { // VPDPBUSD multiplies signed bytes by unsigned ones.
		bytes.broadcast = func(value Op) reg.VecVirtual { return t.op(VPXORD, nil, t.pattern(0x80808080), t.broadcast(value)) }
		bytes.add = func(x, z, sum Op) { VPDPBUSD(x, z, sum) }
		t.table.WriteString("r.ByteShift = 128\n")
	}
	t.denseProduct("Bytes", bytes)
}

// shortTerms multiplies 16-bit values. VPMADDUBSW would take bytes, but it saturates on two bright pixels.
func (t *target) shortTerms() terms {
	return terms{
		broadcast: t.broadcast,
		add:       func(x, z, sum Op) { VPADDD(t.op(VPMADDWD, nil, x, z), sum, sum) },
		finish:    t.doubledPlusBiases,
	}
}

// bitProducts emits Bits and SharedBits. An element of theirs takes as long as cost multiply-adds.
func (t *target) bitProducts(count func(bits reg.VecVirtual) reg.VecVirtual, cost int) {
	bitTerms := func(combine, tally func(...Op)) terms {
		return terms{
			broadcast: t.broadcast,
			add:       func(x, z, sum Op) { tally(count(t.op(combine, nil, z, x)), sum, sum) },
			finish:    func(sum reg.VecVirtual, _, _ Op) reg.VecVirtual { return t.op(VCVTDQ2PS, nil, sum) },
			crowded:   t.extension == "" && !t.neon(),
		}
	}
	t.denseProduct("Bits", bitTerms(VXORPS, VPSUBD))
	t.denseProduct("SharedBits", bitTerms(VANDPS, VPADDD))
	fmt.Fprintf(&t.table, "r.BitsCost = %d\n", cost)
}

// countByInstruction returns the number of set bits in each lane.
func (t *target) countByInstruction(x reg.VecVirtual) reg.VecVirtual { return t.op(VPOPCNTD, nil, x) }

// countByBytes is countByInstruction for NEON, which counts in each byte.
func (t *target) countByBytes(x reg.VecVirtual) reg.VecVirtual {
	return t.native("UADDLP4S", t.native("UADDLP8H", t.native("CNT", x)))
}

// countByTable is countByInstruction from a table of the 16 nibbles.
func (t *target) countByTable(x reg.VecVirtual) reg.VecVirtual {
	table := t.load(t.data("nibbleCounts", func(lane int) (counts uint64) {
		for b := range 4 {
			counts |= uint64(bits.OnesCount(uint(4*lane+b)%16)) << (8 * b)
		}
		return counts
	}))
	count := func(x Op) Op { return t.op(VPSHUFB, nil, t.and(x, t.pattern(0x0f0f0f0f)), table) }
	byByte := t.op(VPADDB, nil, count(x), count(t.op(VPSRLD, nil, U8(4), x)))
	return t.op(VPMADDWD, nil, t.pattern(0x00010001), t.op(VPMADDUBSW, nil, t.pattern(0x01010101), byByte))
}
