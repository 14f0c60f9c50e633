package main

import (
	"maps"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"gputrain/graph"
	"gputrain/kernels"
)

// batch is the same value for several vectors. Emitting each operation for all of them in turn keeps
// independent work side by side.
type batch []reg.VecVirtual

func each(n int, f func(v int) reg.VecVirtual) batch {
	results := make(batch, n)
	for v := range results {
		results[v] = f(v)
	}
	return results
}

// primitive loads the constants of an operation, and returns the emitter of its loop body.
func (t *target) primitive(op graph.Op) func(a, b batch) batch {
	lanewise := func(f func(a, b Op) reg.VecVirtual) func(a, b batch) batch {
		return func(a, b batch) batch { return each(len(a), func(v int) reg.VecVirtual { return f(a[v], b[v]) }) }
	}
	comparison := func(predicate int) func(a, b batch) batch {
		one := t.hoisted(1)
		return lanewise(func(a, b Op) reg.VecVirtual {
			result := t.load(t.constant(0))
			t.assignWhere(t.compare(predicate, a, b), one, result)
			return result
		})
	}
	switch op {
	case graph.Add:
		return lanewise(t.add)
	case graph.Sub:
		return lanewise(t.sub)
	case graph.Mul:
		return lanewise(t.mul)
	case graph.Div:
		return lanewise(t.div)
	case graph.Max:
		return lanewise(t.max)
	case graph.Greater:
		return comparison(greater)
	case graph.GreaterEqual:
		return comparison(greaterEqual)
	case graph.Equal:
		return comparison(equal)
	case graph.Abs:
		return lanewise(func(a, _ Op) reg.VecVirtual { return t.and(a, t.magnitudeBits()) })
	case graph.Sqrt:
		return lanewise(func(a, _ Op) reg.VecVirtual { return t.sqrt(a) })
	case graph.Exp:
		exp := t.scaledExp(t.load(t.constant(math.Log2E)))
		return func(a, _ batch) batch { return exp(a) }
	}
	return lanewise(t.log)
}

// sqrt emits a square root. The instruction takes 19 cycles for 16 float32 values, so there it takes one
// Newton step from an estimate of the inverse root instead, which is right to about the last bit.
func (t *target) sqrt(x Op) reg.VecVirtual {
	if !t.avx512() || !t.single() {
		return t.op(VSQRTPS, VSQRTPD, x)
	}
	const zeroOrInfinite = 0x0e // the classes +0, −0 and +∞, which are their own roots
	inverse, rest, special := t.op(VRSQRT14PS, nil, x), t.load(x), K()
	root := t.mul(x, inverse)
	t.subProduct(root, root, rest)
	t.addProduct(rest, t.mul(inverse, t.constant(0.5)), root)
	VFPCLASSPSZ(U8(zeroOrInfinite), x, special)
	t.assignWhere(special, x, root)
	return root
}

// compile loads what a program needs outside its loop, and returns the emitter of the loop body. So many
// leading inputs vary; values holds the results that do not depend on them, by instruction.
func (t *target) compile(p *graph.Program, streams int, values Mem) func(inputs ...batch) batch {
	varying := p.Varying(streams)
	uniforms := map[int]reg.VecVirtual{}
	uniform := func(place int) reg.VecVirtual {
		if uniforms[place] == nil {
			uniforms[place] = t.broadcast(values.Offset(place * t.size))
		}
		return uniforms[place]
	}

	// plan returns the emitter of one result, which is given the results emitted so far.
	var plan func(place int) func(done map[int]batch) batch
	plan = func(place int) func(map[int]batch) batch {
		in := p.Code[place]
		var emit func(map[int]batch) batch
		switch inner := p.Code[in.A]; {
		case !varying[place]:
			value := uniform(place)
			emit = func(done map[int]batch) batch { return each(len(done[0]), func(int) reg.VecVirtual { return value }) }
		case in.Op == graph.Exp && inner.Op == graph.Mul && !varying[inner.A]:
			exp, x := t.scaledExp(t.mul(uniform(inner.A), t.constant(math.Log2E))), plan(inner.B)
			emit = func(done map[int]batch) batch { return exp(x(done)) }
		case in.Op != graph.Input:
			apply, a, b := t.primitive(in.Op), plan(in.A), plan(in.B)
			emit = func(done map[int]batch) batch { return apply(a(done), b(done)) }
		}
		return func(done map[int]batch) batch {
			if done[place] == nil {
				done[place] = emit(done)
			}
			return done[place]
		}
	}
	output := plan(p.Outputs[0])
	return func(inputs ...batch) batch { return output(maps.Collect(slices.All(inputs))) }
}

// eachLine emits a loop that applies a kernel's program to each line of a tile.
func (t *target) eachLine(kind kernels.Kind, use func(results batch)) {
	tile, count := pointer("tile"), argument("count")
	line := func(from Mem, first, vectors int) batch {
		return each(vectors, func(v int) reg.VecVirtual { return t.load(from.Offset((first + v) * t.bytes)) })
	}
	apply := t.compile(program(kind), choose(kind.UsesNorms(), 3, 1), pointer("values"))
	results := func(vectors int) batch { return apply(line(tile, 0, vectors)) }
	if kind.UsesNorms() {
		rowNorms, pointNorms := pointer("rowNorms"), pointer("pointNorms")
		results = func(vectors int) batch {
			rowNorm := batch{t.broadcast(rowNorms)}
			ADDQ(U8(t.size), rowNorms.Base)
			// Three inputs of a whole line would not fit in the registers.
			return each(vectors, func(v int) reg.VecVirtual { return apply(line(tile, v, 1), rowNorm, line(pointNorms, v, 1))[0] })
		}
	}
	t.byVectors(func(vectors int) {
		t.while(count, 1, func() {
			use(results(vectors))
			ADDQ(U32(t.line()), tile.Base)
		})
	})
}

// finishers emits the Store and Sum routines of a kernel.
func (t *target) finishers(field string, kind kernels.Kind) {
	const parameters = "tile *T, vectors, count int, rowNorms, pointNorms, values"
	t.routine(field+".Store", "func("+parameters+", out *T, stride int)")
	out, stride := pointer("out"), argument("stride")
	t.eachLine(kind, func(results batch) {
		for v, result := range results {
			t.store(result, out.Offset(v*t.bytes))
		}
		LEAQ(t.index(out, stride), out.Base)
	})

	t.routine(field+".Sum", "func("+parameters+", weights, partial *T)")
	weights, partial := pointer("weights"), pointer("partial")
	t.eachLine(kind, func(results batch) {
		sum := t.load(partial)
		for v, result := range results {
			t.addProduct(result, weights.Offset(v*t.bytes), sum)
		}
		t.store(sum, partial)
		ADDQ(U8(t.bytes), partial.Base)
	})
}

// elementwise emits a loop for each primitive.
func (t *target) elementwise() {
	for op := graph.Add; op < graph.Ops; op++ {
		t.routine("Elementwise[graph."+op.String()+"]", "func(out, a, b *T, n int)")
		apply, out, a, b := t.primitive(op), pointer("out"), pointer("a"), pointer("b")
		t.overElements(1, func(_ reg.Register, at func(Mem, int) Mem) {
			x := batch{t.load(at(a, 0))}
			y := x
			if op.Operands() == 2 {
				y = batch{t.load(at(b, 0))}
			}
			t.store(apply(x, y)[0], at(out, 0))
		})
		t.leave()
	}
}
