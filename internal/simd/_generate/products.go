package main

import (
	"math"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const productParameters = "tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count int"

// rowNumber loads rows[i].
func rowNumber(rows Mem, i int) reg.Register {
	row := GP64()
	MOVLQSX(rows.Offset(4*i), row)
	return row
}

// biases returns bias[v] + offsets[row] for the vectors from first on.
func (t *target) biases(row reg.Register, first, vectors int) []reg.VecVirtual {
	offset, bias := t.broadcast(t.index(pointer("offsets"), row)), pointer("bias")
	sums := make([]reg.VecVirtual, vectors)
	for v := range sums {
		sums[v] = t.add(offset, bias.Offset((first+v)*t.bytes))
	}
	return sums
}

// terms says what a dense product sums over the columns.
type terms struct {
	// broadcast loads a row's value. add adds the term of that and a vector of the panel to a sum.
	broadcast func(value Op) reg.VecVirtual
	add       func(x, z, sum Op)
	// finish turns a sum that began at 0 into a result. Where it is nil, sums begin at the biases.
	finish func(sum reg.VecVirtual, offset, bias Op) reg.VecVirtual
	// crowded says that add needs so many registers that a patch can be only half as wide.
	crowded bool
}

func (t *target) dotTerms() terms {
	if t.neon() {
		return terms{broadcast: t.firstLane, add: func(x, z, sum Op) { accumulate(t.floats("FMLALANE"), x, z, sum) }}
	}
	return terms{broadcast: t.broadcast, add: t.addProduct}
}

func (t *target) distanceTerms() terms {
	return terms{
		broadcast: t.broadcast,
		add: func(x, z, sum Op) {
			d := t.sub(x, z)
			t.addProduct(d, d, sum)
		},
		finish: t.subtractHalf,
	}
}

func (t *target) manhattanTerms() terms {
	return terms{
		broadcast: t.broadcast,
		add:       func(x, z, sum Op) { t.addTo(t.absoluteDifference(x, z), sum) },
		finish:    t.subtractHalf,
	}
}

func (t *target) minimumTerms() terms {
	return terms{broadcast: t.broadcast, add: func(x, z, sum Op) { t.addTo(t.min(x, z), sum) }}
}

// subtractHalf returns offset + bias − distance/2.
func (t *target) subtractHalf(distance reg.VecVirtual, offset, bias Op) reg.VecVirtual {
	result := t.add(offset, bias)
	t.subProduct(distance, t.constant(0.5), result)
	return result
}

// denseProduct emits a routine like Dense. A patch of the tile stays in registers over all columns:
//
//	for k := range columns { for i := range patch { patch[i] += term(row[i][k], panel[k]) } }
func (t *target) denseProduct(field string, terms terms) {
	t.routine(field, "func("+productParameters+", columns int)")
	tile, rows := pointer("tile"), pointer("rows")
	patchVectors := choose(t.avx512() || t.neon(), 4, 2) // They have 32 registers, and AVX2 has 16.
	if terms.crowded {
		patchVectors /= 2
	}
	t.byVectors(func(vectors int) {
		for _, height := range []int{rowGroup, 1} {
			t.while(home("count"), height, func() {
				for first := 0; first < vectors; first += patchVectors {
					t.densePatch(tile, rows, height, first, min(patchVectors, vectors-first), terms)
				}
				ADDQ(U32(height*t.line()), tile.Base)
				ADDQ(U32(height*4), rows.Base)
			})
		}
	})
}

func (t *target) densePatch(tile, rows Mem, height, first, vectors int, terms terms) {
	patch, starts := make([]batch, height), make([]Mem, height)
	for i := range patch {
		row := rowNumber(rows, i)
		if terms.finish == nil {
			patch[i] = t.biases(row, first, vectors)
		} else {
			patch[i] = each(vectors, func(int) reg.VecVirtual { return t.load(t.constant(0)) })
		}
		IMULQ(home("columns"), row)
		LEAQ(t.index(pointer("values"), row), row)
		starts[i] = Mem{Base: row}
	}

	k, panel := zero(), pointer("panel")
	t.upTo(k, home("columns"), 1, func() {
		line := each(vectors, func(v int) reg.VecVirtual { return t.load(panel.Offset((first + v) * t.bytes)) })
		for i := range patch {
			x := terms.broadcast(t.index(starts[i], k))
			for v, z := range line {
				terms.add(x, z, patch[i][v])
			}
		}
		ADDQ(U32(t.line()), panel.Base)
	})

	for i, sums := range patch {
		if terms.finish != nil {
			offset, bias := t.broadcast(t.index(pointer("offsets"), rowNumber(rows, i))), pointer("bias")
			for v := range sums {
				sums[v] = terms.finish(sums[v], offset, bias.Offset((first+v)*t.bytes))
			}
		}
		for v, sum := range sums {
			t.store(sum, tile.Offset(i*t.line()+(first+v)*t.bytes))
		}
	}
}

// sparseEntry prepares a row's value x. It returns what adds the term of x and a vector of the panel to a sum.
type sparseEntry func(x reg.VecVirtual) (add func(z, sum Op))

func (t *target) productEntry(x reg.VecVirtual) func(z, sum Op) {
	return func(z, sum Op) { t.addProduct(x, z, sum) }
}

// overlapEntry clamps z between 0 and x. That leaves the overlap, with the sign of x.
func (t *target) overlapEntry(x reg.VecVirtual) func(z, sum Op) {
	low, high := t.min(x, t.constant(0)), t.max(x, t.constant(0))
	sign := t.op(VORPS, VORPD, t.constant(1), t.and(x, t.constant(math.Copysign(0, -1))))
	return func(z, sum Op) { t.addProduct(t.min(t.max(low, z), high), sign, sum) }
}

// sparseProduct emits a routine like Sparse:
//
//	for each row { for k := start; k < end; k++ { line += term(values[k], panel[index[k]]) } }
func (t *target) sparseProduct(field string, entry sparseEntry) {
	t.routine(field, "func("+productParameters+", index *int32, start, end *int)")
	tile, rows, count := pointer("tile"), pointer("rows"), argument("count")
	values, index, panel := pointer("values"), pointer("index"), pointer("panel")
	t.byVectors(func(vectors int) {
		t.while(count, 1, func() {
			row, k, end := rowNumber(rows, 0), argument("start"), argument("end")
			MOVQ(Mem{Base: k}.Idx(row, 8), k)
			MOVQ(Mem{Base: end}.Idx(row, 8), end)
			sums := t.biases(row, 0, vectors)
			others := each(vectors, func(int) reg.VecVirtual { return t.load(t.constant(0)) })
			addEntry := func(ahead int, sums batch) {
				line := rowNumber(index.Idx(k, 4), ahead)
				SHLQ(U8(bits.TrailingZeros(uint(t.line()))), line)
				ADDQ(panel.Base, line)
				add := entry(t.broadcast(t.index(values, k).Offset(ahead * t.size)))
				for v, sum := range sums {
					add(Mem{Base: line, Disp: v * t.bytes}, sum)
				}
			}
			DECQ(end)
			t.upTo(k, end, 2, func() {
				addEntry(0, sums)
				addEntry(1, others)
			})
			even := t.label("even")
			CMPQ(k, end)
			JNE(LabelRef(even))
			addEntry(0, sums)
			Label(even)
			for v, sum := range sums {
				t.store(t.add(sum, others[v]), tile.Offset(v*t.bytes))
			}
			ADDQ(U32(t.line()), tile.Base)
			ADDQ(U8(4), rows.Base)
		})
	})
}

// above emits Above:
//
//	for each line { for j := range line { if line[j] > share*offsets[row] { mask |= 1 << j } } }
func (t *target) above() {
	t.routine("Above", "func(masks *uint64, tile *T, vectors int, offsets *T, rows *int32, count int, share T)")
	masks, tile, rows, count := pointer("masks"), pointer("tile"), pointer("rows"), argument("count")
	offsets, share := pointer("offsets"), t.broadcast(home("share"))
	t.byVectors(func(vectors int) {
		t.while(count, 1, func() {
			bound, mask := t.mul(share, t.broadcast(t.index(offsets, rowNumber(rows, 0)))), zero()
			for v := range vectors {
				lanes := t.maskBits(t.compare(greater, t.load(tile.Offset(v*t.bytes)), bound))
				SHLQ(U8(v*t.width()), lanes)
				ORQ(lanes, mask)
			}
			MOVQ(mask, masks)
			ADDQ(U8(8), masks.Base)
			ADDQ(U32(t.line()), tile.Base)
			ADDQ(U8(4), rows.Base)
		})
	})
}
