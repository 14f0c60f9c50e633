package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const listParameters = "panel, tables *T, vectors int, values, lengths *T, rows *int32, count, columns int"

// digitBits is the number of bits that choose a lane.
func (t *target) digitBits() int { return bits.TrailingZeros(uint(t.width())) }

// digitTables loads a table for each digit of a count.
func (t *target) digitTables() batch {
	digits, tables := (8+t.digitBits()-1)/t.digitBits(), pointer("tables")
	return each(digits, func(digit int) reg.VecVirtual { return t.load(tables.Offset(digit * t.bytes)) })
}

// listCounts returns a line of counts for each panel, against the first of the rows:
//
//	counts := panel[0]
//	for _, place := range list { counts += panel[place] }
func (t *target) listCounts(rows Mem, panels ...Mem) batch {
	list, length := rowNumber(rows, 0), GP64()
	MOVL(t.index(pointer("lengths"), list), length.As32())
	IMULQ(home("columns"), list)
	LEAQ(t.index(pointer("values"), list), list)
	counts := each(len(panels), func(p int) reg.VecVirtual { return t.load(panels[p]) })
	t.while(length, listGroup, func() {
		place := func(k int) reg.Register {
			place := GP64()
			MOVWLZX(Mem{Base: list, Disp: 2 * k}, place.As32())
			return place
		}
		for k := 0; k < listGroup; k += 2 {
			first, second := place(k), place(k+1)
			for p, panel := range panels {
				pair := t.op(VPADDB, nil, panel.Idx(second, 8), t.load(panel.Idx(first, 8)))
				VPADDB(pair, counts[p], counts[p])
			}
		}
		ADDQ(U8(2*listGroup), list)
	})
	return counts
}

// shifted moves the lanes' bits down.
func (t *target) shifted(x reg.VecVirtual, bits int) reg.VecVirtual {
	if bits == 0 {
		return x
	}
	return t.op(VPSRLD, nil, U8(bits), x)
}

// lookUp returns combine(tables[0][digit 0], tables[1][digit 1], …) for vector v of a line of counts.
func (t *target) lookUp(tables batch, counts reg.VecVirtual, v int, combine func(a, b Op) reg.VecVirtual) reg.VecVirtual {
	entry := func(digit int) reg.VecVirtual {
		return t.op(VPERMPS, nil, tables[digit], t.shifted(counts, 8*v+digit*t.digitBits()))
	}
	result := entry(0)
	for digit := 1; digit < len(tables); digit++ {
		result = combine(result, entry(digit))
	}
	return result
}

// listProduct emits ListSums or ListPowers.
func (t *target) listProduct(field string, combine func(a, b Op) reg.VecVirtual) {
	t.routine(field, "func(tile, "+listParameters+")")
	tile, panel, rows, count, tables := pointer("tile"), pointer("panel"), pointer("rows"), argument("count"), t.digitTables()
	t.while(count, 1, func() {
		counts := t.listCounts(rows, panel)[0]
		for v := range panelVectors {
			t.store(t.lookUp(tables, counts, v, combine), tile.Offset(v*t.bytes))
		}
		ADDQ(U32(t.line()), tile.Base)
		ADDQ(U8(4), rows.Base)
	})
	t.leave()
}

// lowPowers returns a cheaper lookUp with t.mul, and the bits that a count must lack for it. Both give the same values.
func (t *target) lowPowers(tables batch) (lookUp func(counts reg.VecVirtual, v int) reg.VecVirtual, highBits uint64) {
	if !t.avx512() {
		return func(counts reg.VecVirtual, v int) reg.VecVirtual { return t.lookUp(tables[:2], counts, v, t.mul) }, 0xc0c0c0c0
	}
	next := t.mul(tables[0], t.broadcast(pointer("tables").Offset(t.bytes+t.size)))
	return func(counts reg.VecVirtual, v int) reg.VecVirtual {
		powers := t.shifted(counts, 8*v)
		if v == 0 {
			powers = t.load(counts)
		}
		VPERMI2PS(next, tables[0], powers)
		return powers
	}, 0xe0e0e0e0
}

// jumpIfAny jumps if some lane of the vectors has one of the bits.
func (t *target) jumpIfAny(vectors batch, bits uint64, label string) {
	all := vectors[0]
	for _, x := range vectors[1:] {
		all = t.op(VORPS, nil, x, all)
	}
	if t.avx512() {
		lanes := K()
		VPTESTMD(t.pattern(bits), all, lanes)
		KORTESTW(lanes, lanes)
	} else {
		VPTEST(t.pattern(bits), all)
	}
	JNE(LabelRef(label))
}

// listTotals emits ListTotals. The panels share the reading of each list, and no tile is stored:
//
//	for each row { for each panel { partial[row] += weights[panel] * lookUp(counts[panel]) } }
func (t *target) listTotals() {
	t.routine("ListTotals", "func(partial, "+listParameters+", stride int, weights *T)")
	partial, rows, weights, tables := pointer("partial"), pointer("rows"), pointer("weights"), t.digitTables()
	lowPowers, highBits := t.lowPowers(tables)
	t.byVectors(func(panelCount int) {
		panels := []Mem{pointer("panel")}
		for p := 1; p < panelCount; p++ {
			next := argument("stride")
			LEAQ(t.index(panels[p-1], next), next)
			panels = append(panels, Mem{Base: next})
		}
		t.while(home("count"), 1, func() {
			counts := t.listCounts(rows, panels...)
			addUp := func(powers func(counts reg.VecVirtual, v int) reg.VecVirtual) {
				sums := batch{t.load(partial), t.load(t.constant(0))}
				for k := range panelCount * panelVectors {
					t.addProduct(powers(counts[k/panelVectors], k%panelVectors), weights.Offset(k*t.bytes), sums[k%2])
				}
				t.store(t.add(sums[0], sums[1]), partial)
			}
			high, done := t.label("high"), t.label("added")
			t.jumpIfAny(counts, highBits, high)
			addUp(lowPowers)
			JMP(LabelRef(done))
			Label(high)
			addUp(func(counts reg.VecVirtual, v int) reg.VecVirtual { return t.lookUp(tables, counts, v, t.mul) })
			Label(done)
			ADDQ(U8(t.bytes), partial.Base)
			ADDQ(U8(4), rows.Base)
		})
	})
}
