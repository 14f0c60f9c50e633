package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// total emits Total:
//
//	for i := range count { out[i] += Σ partial[i]; partial[i] = 0 }
func (t *target) total() {
	t.routine("Total", "func(out *float64, partial *T, count int)")
	out, partial, zeros, wide := pointer("out"), pointer("partial"), t.load(t.constant(0)), t.doubles()
	t.while(argument("count"), 1, func() {
		halves := t.widened(t.load(partial))
		sum := halves[0]
		if len(halves) == 2 {
			sum = wide.add(sum, halves[1])
		}
		sum = wide.across(sum, wide.add)
		VADDSD(out, sum.AsX(), sum.AsX())
		VMOVSD(sum.AsX(), out)
		t.store(zeros, partial)
		ADDQ(U8(8), out.Base)
		ADDQ(U8(t.bytes), partial.Base)
	})
	t.leave()
}

// addWidened adds x to the float64 array out, from element i on.
func (t *target) addWidened(x reg.VecVirtual, out Mem, i reg.Register) {
	wide := t.doubles()
	for half, values := range t.widened(x) {
		place := wide.index(out, i).Offset(half * t.bytes)
		wide.store(wide.add(values, place), place)
	}
}

// widen emits Widen:
//
//	for i := range n { out[i] += values[i] }
func (t *target) widen() {
	t.routine("Widen", "func(out *float64, values *T, n int)")
	out, values := pointer("out"), pointer("values")
	t.overElements(1, func(i reg.Register, at func(Mem, int) Mem) { t.addWidened(t.load(at(values, 0)), out, i) })
	t.leave()
}

// combine emits Combine:
//
//	for i := range n { out[i] += Σⱼ weights[j] * rows[j][i] }
func (t *target) combine() {
	t.routine("Combine", "func(out *float64, rows *[8]*T, weights *[8]T, n int)")
	out, rowList, weightList := pointer("out"), pointer("rows"), pointer("weights")
	var rows [combinedRows]Mem
	weights := each(combinedRows, func(j int) reg.VecVirtual {
		rows[j].Base = GP64()
		MOVQ(rowList.Offset(8*j), rows[j].Base)
		return t.broadcast(weightList.Offset(j * t.size))
	})
	t.overElements(1, func(i reg.Register, at func(Mem, int) Mem) {
		sum := t.mul(weights[0], at(rows[0], 0))
		for j := 1; j < combinedRows; j++ {
			t.addProduct(weights[j], at(rows[j], 0), sum)
		}
		t.addWidened(sum, out, i)
	})
	t.leave()
}

// dots emits Dots:
//
//	for i := range n { for j := range rows { partial[j] += rows[j][i] * x[i] } }
func (t *target) dots() {
	t.routine("Dots", "func(partial *T, rows *[8]*T, x *T, n int)")
	partial, rowList, x := pointer("partial"), pointer("rows"), pointer("x")
	var rows [combinedRows]Mem
	sums := each(combinedRows, func(j int) reg.VecVirtual {
		rows[j].Base = GP64()
		MOVQ(rowList.Offset(8*j), rows[j].Base)
		return t.load(partial.Offset(j * t.bytes))
	})
	t.overElements(1, func(_ reg.Register, at func(Mem, int) Mem) {
		values := t.load(at(x, 0))
		for j, sum := range sums {
			t.addProduct(values, at(rows[j], 0), sum)
		}
	})
	for j, sum := range sums {
		t.store(sum, partial.Offset(j*t.bytes))
	}
	t.leave()
}
