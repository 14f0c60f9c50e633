package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// log emits the natural logarithm. Subnormal numbers count as 0.
//
//	m, n := x / 2ⁿ, so that √½ ≤ m < √2
//	z := (m - 1) / (m + 1)
//	return n*ln 2 + 2*(z + z³/3 + z⁵/5 + …)
func (t *target) log(x, _ Op) reg.VecVirtual {
	mantissa, bias := choose(t.single(), 23, 52), choose(t.single(), 127.0, 1023.0)
	root, whole := t.bitsOf(math.Sqrt(0.5)), math.Ldexp(1, mantissa)
	// Adding the distance from √½ to 1 makes the exponent field step where m reaches √2.
	bits := t.op(VPADDD, VPADDQ, t.pattern(t.bitsOf(1)-root), x)
	m := t.op(VPADDD, VPADDQ, t.pattern(root), t.and(bits, t.pattern(1<<mantissa-1)))
	n := t.sub(t.op(VORPS, VORPD, t.constant(whole), t.op(VPSRLD, VPSRLQ, U8(mantissa), bits)), t.constant(whole+bias))

	z := t.div(t.sub(m, t.constant(1)), t.add(m, t.constant(1)))
	terms, zz := choose(t.single(), 5, 11), t.mul(z, z)
	series := t.load(t.constant(2 / float64(2*terms-1)))
	for k := terms - 2; k >= 0; k-- {
		series = t.horner(series, zz, t.constant(2/float64(2*k+1)))
	}
	result := t.mul(series, z)
	t.addProduct(n, t.constant(math.Ln2), result)

	t.assignWhere(t.compare(greater, t.load(t.constant(math.Ldexp(1, 1-int(bias)))), x), t.constant(math.Inf(-1)), result)
	t.assignWhere(t.compare(greater, t.load(t.constant(0)), x), t.constant(math.NaN()), result)
	t.assignWhere(t.compare(notLess, x, t.constant(math.Inf(1))), x, result)
	return result
}
