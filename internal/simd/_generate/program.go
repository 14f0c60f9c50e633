package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"gputrain/graph"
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
		return lanewise(func(a, _ Op) reg.VecVirtual { return t.op(VSQRTPS, VSQRTPD, a) })
	case graph.Exp:
		exp := t.scaledExp(t.load(t.constant(math.Log2E)))
		return func(a, _ batch) batch { return exp(a) }
	}
	return lanewise(t.log)
}

// compile loads what a program needs outside its loop, and returns the emitter of the loop body. The
// first input varies; values holds the results that do not depend on it, by instruction.
func (t *target) compile(p *graph.Program, values Mem) func(input batch) batch {
	varying := p.Varying(1)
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
	return func(input batch) batch { return output(map[int]batch{0: input}) }
}

// finishers emits the Store and Sum routines of a program.
func (t *target) finishers(field string, p *graph.Program) {
	overTile := func(use func(results batch)) {
		tile, count := pointer("tile"), argument("count")
		apply := t.compile(p, pointer("values"))
		t.byVectors(func(vectors int) {
			t.while(count, 1, func() {
				use(apply(each(vectors, func(v int) reg.VecVirtual { return t.load(tile.Offset(v * t.bytes)) })))
				ADDQ(U32(t.line()), tile.Base)
			})
		})
	}

	t.routine(field+".Store", "func(tile *T, vectors, count int, values, out *T, stride int)")
	out, stride := pointer("out"), argument("stride")
	overTile(func(results batch) {
		for v, result := range results {
			t.store(result, out.Offset(v*t.bytes))
		}
		LEAQ(t.index(out, stride), out.Base)
	})

	t.routine(field+".Sum", "func(tile *T, vectors, count int, values, weights, partial *T)")
	weights, partial := pointer("weights"), pointer("partial")
	overTile(func(results batch) {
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
