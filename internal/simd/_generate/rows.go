package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These match simd.Span, backend.Entry and backend.EntryGroup.
const (
	spanBytes  = 16
	entryBytes = 8
	entryGroup = 4
)

const (
	rowsAhead    = 16 // how early rows are fetched; at most simd.RowsAhead
	patchRows    = 8  // dense rows taken at once: enough independent sums to keep the multipliers busy
	panelColumns = 8  // columns in one turn of a dense panel's loop
)

// products emits both routines of a simd.Product.
func (t *target) products(name string, width int, emit func(add bool, tile, rows Mem, cell int)) {
	const parameters = "tile, weights *T, data *byte, rows *[2]int, count, columns int"
	for _, add := range []bool{false, true} {
		field := "Descent." + name + choose(add, ".Add", ".Score")
		t.routine(field, "func("+parameters+choose(add, ", factor T)", ")"))
		emit(add, pointer("tile"), pointer("rows"), width*t.size)
		t.leave()
	}
}

// rowAddress returns the address at one end of the span rows[i]: 0 is its start, and 1 its end.
func rowAddress(rows Mem, i, end int) Mem {
	address := argument("data")
	ADDQ(rows.Offset(i*spanBytes+8*end), address)
	return Mem{Base: address}
}

// denseRows emits a dense Product. A patch of rows shares each load of the weights:
//
//	Score: for j := range columns { for i := range patch { sums[i] += row[i][j] * weights[j] } }
//	Add:   for j := range columns { for i := range patch { weights[j] += row[i][j] * steps[i] } }
//
// A vector runs along the columns of a single product, and across the outputs of a panel.
func (t *target) denseRows(name string, width int) {
	t.products("Dense"+name, width, func(add bool, tile, rows Mem, cell int) {
		for _, height := range []int{patchRows, 1} {
			t.while(home("count"), height, func() {
				t.densePatchOfRows(add, width > 1, tile, rows, height, cell)
				ADDQ(U32(height*cell), tile.Base)
				ADDQ(U32(height*spanBytes), rows.Base)
			})
		}
	})
}

func (t *target) densePatchOfRows(add, panel bool, tile, rows Mem, height, cell int) {
	starts := make([]Mem, height)
	patch := each(height, func(i int) reg.VecVirtual {
		starts[i] = rowAddress(rows, i, 0)
		if !add {
			return t.load(t.constant(0))
		}
		return t.mul(choose(panel, t.load, t.broadcast)(tile.Offset(i*cell)), t.broadcast(home("factor")))
	})
	j, weights, vectors := zero(), pointer("weights"), choose(panel, panelColumns, 1)
	t.upTo(j, home("columns"), choose(panel, panelColumns, t.width()), func() {
		// Both routines fetch, so that memory is busy all the time: Score the near rows, Add the far ones.
		for i := range height {
			PREFETCHT1(t.index(rowAddress(rows, i+choose(add, rowsAhead, rowsAhead/2), 0), j))
		}
		for v := range vectors {
			w := t.load(weights.Offset(v * t.bytes))
			for i, held := range patch {
				x := choose(panel, t.broadcast, t.load)(t.index(starts[i], j).Offset(v * t.size))
				t.addProduct(x, choose(add, held, w), choose(add, w, held))
			}
			if add {
				t.store(w, weights.Offset(v*t.bytes))
			}
		}
		ADDQ(U32(vectors*t.bytes), weights.Base)
	})
	for i, sum := range patch {
		switch {
		case add:
		case panel:
			t.store(sum, tile.Offset(i*cell))
		default:
			VMOVSS(t.across(sum, t.add).AsX(), tile.Offset(i*cell))
		}
	}
}

// sparseRows emits a sparse Product, over scalars or over the vectors of a panel:
//
//	Score: for each row { for each entry { sum += entry.Value * weights[entry.Column] } }
//	Add:   for each row { for each entry { weights[entry.Column] += entry.Value * step } }
func (t *target) sparseRows(name string, width int) {
	panel := width > 1
	into := func(instruction func(...Op)) func(from Op) reg.VecVirtual {
		return func(from Op) reg.VecVirtual {
			x := choose(width == t.width(), t.vector, XMM)()
			instruction(from, x)
			return x
		}
	}
	load, spread := into(choose(panel, VMOVUPS, VMOVSS)), into(choose(panel, VBROADCASTSS, VMOVSS))
	store, multiply, plus := choose(panel, VMOVUPS, VMOVSS), choose(panel, VMULPS, VMULSS), choose(panel, VADDPS, VADDSS)
	addProduct, horner := choose(panel, VFMADD231PS, VFMADD231SS), choose(panel, VFMADD213PS, VFMADD213SS)

	t.products("Sparse"+name, width, func(add bool, tile, rows Mem, cell int) {
		weights, count := pointer("weights"), argument("count")
		t.while(count, 1, func() {
			entries, end, ahead := rowAddress(rows, 0, 0), rowAddress(rows, 0, 1), rowAddress(rows, rowsAhead, 0)
			var step reg.VecVirtual
			var sums batch
			if add {
				step = load(tile)
				multiply(spread(home("factor")), step, step)
			} else {
				sums = each(entryGroup, func(int) reg.VecVirtual { return load(t.constant(0)) })
				PREFETCHT0(ahead)
				PREFETCHT0(rowAddress(rows, rowsAhead, 1).Offset(-1))
			}
			t.upTo(entries.Base, end.Base, entryGroup*entryBytes, func() {
				if !add {
					PREFETCHT0(ahead.Offset(64))
					ADDQ(U8(entryGroup*entryBytes), ahead.Base)
				}
				for k := range entryGroup {
					column, x := GP64(), spread(entries.Offset(k*entryBytes+4))
					MOVL(entries.Offset(k*entryBytes), column.As32())
					if panel {
						SHLQ(U8(bits.TrailingZeros(uint(width))), column)
					}
					if w := t.index(weights, column); add {
						horner(w, step, x)
						store(x, w)
					} else {
						addProduct(w, x, sums[k])
					}
				}
			})
			if !add {
				plus(sums[1], sums[0], sums[0])
				plus(sums[3], sums[2], sums[2])
				plus(sums[2], sums[0], sums[0])
				store(sums[0], tile)
			}
			ADDQ(U8(cell), tile.Base)
			ADDQ(U8(spanBytes), rows.Base)
		})
	})
}
