package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	bitRows    = 32 // taken at once; it matches simd.BitRows
	nibble     = 4  // bits, which choose among the 16 lanes of a table
	blockBytes = 8  // of a row: four vectors of columns, interleaved as simd.BitPlace says
)

// bitPatch is the state of a Bits product over bitRows rows. Both routines look up sums of four terms in
// tables. Score's lanes are rows, and its nibbles four columns. Add's are the other way round.
type bitPatch struct {
	*target
	tile, rows      Mem
	valid           [2]reg.OpmaskVirtual // the rows that count, in two vectors
	nibbles, terms  Mem                  // on the stack: the rearranged bits, and the terms of tables
	weights, levels Mem
	columns         reg.Register // that are left
}

// bitProduct emits the Bits product. Every row has low[j] in column j, and with its bit set, rise[j] more.
func (t *target) bitProduct() {
	t.products("Bits", 1, func(add bool, tile, rows Mem, cell int) {
		Attributes(0) // The frame is too large to go without a check.
		frame := GP64()
		LEAQ(AllocLocal((bitRows+nibble+1)*t.bytes).Offset(t.bytes-1), frame)
		ANDQ(I8(-t.bytes), frame)
		p := &bitPatch{target: t, tile: tile, rows: rows, nibbles: Mem{Base: frame}, terms: Mem{Base: frame, Disp: bitRows * t.bytes}}
		t.while(home("count"), 1, func() {
			p.begin()
			choose(add, p.addRows, p.scoreRows)()
			ADDQ(U32(bitRows*cell), tile.Base)
			ADDQ(U32(bitRows*spanBytes), rows.Base)
			SUBQ(U32(bitRows-1), home("count"))
		})
	})
}

func (p *bitPatch) begin() {
	count, most, ones := argument("count"), GP64(), GP64()
	MOVQ(U32(bitRows), most)
	CMPQ(count, most)
	CMOVQGT(most, count)
	MOVQ(I32(-1), ones)
	BZHIQ(count, ones, ones)
	p.valid = [2]reg.OpmaskVirtual{K(), K()}
	KMOVQ(ones, p.valid[0])
	KSHIFTRQ(U8(p.width()), p.valid[0], p.valid[1])
	p.weights, p.levels, p.columns = pointer("weights"), pointer("data"), argument("columns")
}

// table returns the 16 sums of subsets of four terms.
func (p *bitPatch) table(members batch, term func(bit int) Mem) reg.VecVirtual {
	sums := p.op(VMULPS_BCST, nil, term(0), members[0])
	for bit := 1; bit < nibble; bit++ {
		VFMADD231PS_BCST(term(bit), members[bit], sums)
	}
	return sums
}

// members returns, for each bit, 1 in the lanes whose numbers have it.
func (p *bitPatch) members() batch {
	return each(nibble, func(bit int) reg.VecVirtual {
		return p.load(p.data(fmt.Sprint("hasBit", bit), func(i int) uint64 { return p.bitsOf(float64(i >> bit & 1)) }))
	})
}

// overBlocks takes the rows a vector at a time. rearrange turns each run of so many into nibbles, and body
// takes the next block of columns, whose nibbles lie `stride` further on each time.
func (p *bitPatch) overBlocks(run int, rearrange func(batch), stride int, body func(nibbles Mem)) {
	nextVector, nextBlock, done, offset := p.label("vector"), p.label("block"), p.label("done"), zero()
	Label(nextVector)
	for first := 0; first < bitRows; first += run {
		bits := each(run, func(i int) reg.VecVirtual { return p.load(rowAddress(p.rows, first+i, 0).Idx(offset, 1)) })
		rearrange(bits)
		for i, nibbles := range bits {
			p.store(nibbles, p.nibbles.Offset((first+i)*p.bytes))
		}
	}
	at := GP64()
	MOVQ(p.nibbles.Base, at)
	Label(nextBlock)
	body(Mem{Base: at})
	CMPQ(p.columns, U8(0))
	JLE(LabelRef(done))
	ADDQ(U32(stride), at)
	ADDQ(U8(blockBytes), offset)
	TESTQ(U32(p.bytes-1), offset)
	JNE(LabelRef(nextBlock))
	JMP(LabelRef(nextVector))
	Label(done)
}

// overVectors visits those of a block's vectors of columns that exist.
func (p *bitPatch) overVectors(body func(v int, weights, rise, low Mem)) {
	last := p.label("last")
	for v := range nibble {
		body(v, p.weights, p.levels, p.levels.Offset(p.bytes))
		ADDQ(U32(p.bytes), p.weights.Base)
		ADDQ(U32(2*p.bytes), p.levels.Base)
		SUBQ(U32(p.width()), p.columns)
		JLE(LabelRef(last))
	}
	Label(last)
}

// scoreRows emits:
//
//	for each four columns { table := subset sums of rise*weight; scores[row] += table[nibble of row] }
func (p *bitPatch) scoreRows() {
	partial := p.label("partial")
	CMPQ(home("count"), U8(bitRows))
	JL(LabelRef(partial))
	for i := range bitRows {
		next := rowAddress(p.rows, bitRows+i, 0)
		PREFETCHT0(next)
		PREFETCHT0(next.Offset(p.bytes - 1))
	}
	Label(partial)

	const words = blockBytes / 4
	zeros := func(int) reg.VecVirtual { return p.load(p.constant(0)) }
	lows, sums := zeros(0), [words]batch{each(len(p.valid), zeros), each(len(p.valid), zeros)}
	p.overBlocks(p.width(), func(bits batch) { transposeBy(bits, p.exchanger) }, words*p.bytes, func(nibbles Mem) {
		for v := 1; v < nibble; v++ {
			p.store(zeros(0), p.terms.Offset(v*p.bytes))
		}
		p.overVectors(func(v int, weights, rise, low Mem) {
			w := p.load(weights)
			p.addProduct(w, low, lows)
			p.store(p.mul(w, rise), p.terms.Offset(v*p.bytes))
		})
		members := p.members()
		for word := range words {
			choices := each(len(p.valid), func(half int) reg.VecVirtual { return p.load(nibbles.Offset((half*p.width() + word) * p.bytes)) })
			for lane := word; lane < p.width(); lane += words {
				table := p.table(members, func(v int) Mem { return p.terms.Offset(v*p.bytes + lane*p.size) })
				for half, sum := range sums[lane/words%words] {
					VADDPS(p.op(VPERMPS, nil, table, choices[half]), sum, sum)
					VPSRLD(U8(nibble), choices[half], choices[half])
				}
			}
		}
	})
	common := p.across(lows, p.add)
	for half, valid := range p.valid {
		VMOVUPS(p.add(p.add(sums[0][half], sums[1][half]), common), valid, p.tile.Offset(half*p.bytes))
	}
}

// addRows emits:
//
//	for each four rows { table := subset sums of their steps; weights[column] += rise * table[nibble of column] }
func (p *bitPatch) addRows() {
	steps := each(len(p.valid), func(half int) reg.VecVirtual {
		step := p.vector()
		VMULPS_Z(p.tile.Offset(half*p.bytes), p.broadcast(home("factor")), p.valid[half], step)
		p.store(step, p.terms.Offset(half*p.bytes))
		return step
	})
	total, members := p.across(p.add(steps[0], steps[1]), p.add), p.members()
	tables := each(bitRows/nibble, func(group int) reg.VecVirtual {
		return p.table(members, func(row int) Mem { return p.terms.Offset((group*nibble + row) * p.size) })
	})
	shifts := p.load(p.data("nibbleOfLane", func(lane int) uint64 { return uint64(lane / 2 * nibble) }))
	p.overBlocks(nibble, func(bits batch) { transposeBy(bits, p.bitExchanger) }, blockBytes, func(nibbles Mem) {
		p.overVectors(func(v int, weights, rise, low Mem) {
			sums := each(len(tables), func(group int) reg.VecVirtual {
				block := p.op(VPBROADCASTQ, nil, nibbles.Offset((group*nibble+v)*p.bytes))
				return p.op(VPERMPS, nil, tables[group], p.op(VPSRLVD, nil, shifts, block))
			})
			for len(sums) > 1 {
				sums = append(sums[2:], p.add(sums[0], sums[1]))
			}
			w := p.load(weights)
			p.addProduct(total, low, w)
			p.addProduct(sums[0], rise, w)
			p.store(w, weights)
		})
	})
}

// bitExchanger is exchanger for runs of one or two bits.
func (p *bitPatch) bitExchanger(size int) func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
	const whereMask, whereNotMask = 0xd8, 0xe4 // VPTERNLOGD takes its second operand there, and else its first
	even := p.pattern(choose[uint64](size == 1, 0x55555555, 0x33333333))
	return func(a, b reg.VecVirtual) (low, high reg.VecVirtual) {
		low, high = p.op(VPSLLD, nil, U8(size), b), p.op(VPSRLD, nil, U8(size), a)
		VPTERNLOGD(U8(whereMask), even, a, low)
		VPTERNLOGD(U8(whereNotMask), even, b, high)
		return low, high
	}
}
