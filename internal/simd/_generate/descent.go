package main

import (
	"fmt"
	"log"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"gputrain/graph"
)

// descent emits the routines of simd.Descent.
func (t *target) descent() {
	if !t.single() {
		return
	}
	t.denseRows("Single", 1)
	t.denseRows("Panel", t.width())
	t.sparseRows("Single", 1)
	t.sparseRows("Quad", 4)
	t.sparseRows("Panel", t.width())
	if t.avx512() {
		t.bitProduct()
	}
	for _, loss := range graph.Losses() {
		t.slope(loss)
	}
	t.shrink()
	t.settle()
}

// slope compiles the derivative of a loss's term:
//
//	for i := range n { out[i] = term′(scores[i], targets[i], epsilon) }
func (t *target) slope(loss graph.Loss) {
	lowered, err := loss.Lower()
	if err != nil {
		log.Fatal(err)
	}
	p := lowered.Term.Only(1)
	name := "slopeOf" + strings.ReplaceAll(strings.ToUpper(loss.Name[:1])+loss.Name[1:], "-", "") + t.suffix()
	TEXT(name, NOSPLIT, "func(out, scores, targets *float32, epsilon float32, n int)")
	Pragma("noescape")
	fmt.Fprintf(&t.table, "r.Descent.Slopes[%q] = %s\n", loss.Name, name)

	out, scores, targets := pointer("out"), pointer("scores"), pointer("targets")
	t.overElements(1, func(_ reg.Register, at func(Mem, int) Mem) {
		values := []batch{{t.load(at(scores, 0))}, {t.load(at(targets, 0))}, {t.broadcast(home("epsilon"))}}
		for _, in := range p.Code[len(values):] {
			if in.Op == graph.Constant {
				values = append(values, batch{t.load(t.constant(in.Value))})
			} else {
				values = append(values, t.primitive(in.Op)(values[in.A], values[in.B]))
			}
		}
		t.store(values[p.Outputs[0]][0], at(out, 0))
	})
	t.leave()
}

// shrink emits Shrink:
//
//	for i := range n { weights[i] -= rate * (decay[i]*(weights[i] - waiting*trend[i]) + drift[i]) }
func (t *target) shrink() {
	t.routine("Descent.Shrink", "func(weights, decay, drift, trend *T, rate, waiting T, n int)")
	weights, decay, drift, rate := pointer("weights"), pointer("decay"), pointer("drift"), t.broadcast(home("rate"))
	trend, waiting := pointer("trend"), t.broadcast(home("waiting"))
	t.overElements(1, func(_ reg.Register, at func(Mem, int) Mem) {
		w, foreseen, gradient := t.load(at(weights, 0)), t.load(at(weights, 0)), t.load(at(drift, 0))
		t.subProduct(waiting, at(trend, 0), foreseen)
		t.addProduct(foreseen, at(decay, 0), gradient)
		t.subProduct(rate, gradient, w)
		t.store(w, at(weights, 0))
	})
	t.leave()
}

// settle emits Settle:
//
//	for i := range n { weights[i] -= clamp(weights[i], ±rate*threshold[i]); sum[i] += share * weights[i] }
func (t *target) settle() {
	t.routine("Descent.Settle", "func(weights, threshold, sum *T, rate, share T, n int)")
	weights, threshold, sum := pointer("weights"), pointer("threshold"), pointer("sum")
	rate, share, zeros := t.broadcast(home("rate")), t.broadcast(home("share")), t.load(t.constant(0))
	t.overElements(1, func(_ reg.Register, at func(Mem, int) Mem) {
		w, reach, total := t.load(at(weights, 0)), t.mul(rate, at(threshold, 0)), t.load(at(sum, 0))
		w = t.sub(w, t.max(t.sub(zeros, reach), t.min(reach, w)))
		t.addProduct(share, w, total)
		t.store(w, at(weights, 0))
		t.store(total, at(sum, 0))
	})
	t.leave()
}
