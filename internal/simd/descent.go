package simd

import (
	"unsafe"

	"gputrain/backend"
)

// RowsAhead is how far past its last row a Product reads its list, to fetch rows before their turn.
const RowsAhead = 32

// BitRows is the number of rows that the Bits product takes at once. Fewer cost it as much.
const BitRows = 32

// BitBlock is the number of columns that a row of the Bits product is padded to a multiple of.
const BitBlock = 64

// BitPlace returns which bit of a row stands for a column. A nibble holds one element of a block's four vectors
// of columns, and the even elements come first.
func BitPlace(column int) int {
	vector, element := column%BitBlock/16, column%16
	return column/BitBlock*BitBlock + element%2*32 + element/2*4 + vector
}

// QuadWidth is the number of outputs of a Quad product.
const QuadWidth = 4

// Span is the place of a row: where it starts and where it ends, in bytes from the start of the data.
type Span = [2]int

// SpanOf returns the place of a row in the dense values or the entries of some examples.
func SpanOf(e *backend.Examples, row int) Span {
	if e.Dense != nil {
		size := e.Columns * int(unsafe.Sizeof(float32(0)))
		return Span{row * size, (row + 1) * size}
	}
	const size = int(unsafe.Sizeof(backend.Entry{}))
	return Span{e.Start[row] * size, e.Start[row+1] * size}
}

// Descent holds the routines of gradient steps, which are all in float32.
type Descent struct {
	// Dense rows are float32 values, and sparse ones backend.Entry values. A Single product has one
	// weight for each column and one score for each row. A Panel product has a vector for each, and a
	// Quad product QuadWidth values, which keeps the weights of wide rows and few outputs in the cache.
	DenseSingle, DensePanel, SparseSingle, SparseQuad, SparsePanel Product
	// Bits is a Single product for columns that have two values each: low, and low + rise. Its data starts
	// with 16 rises and 16 lows for each 16 columns, and a row has a BitPlace for each column. It reads up
	// to 64 bytes past the last row, and is empty below AVX-512.
	Bits Product

	// Slopes holds, by the name of a built-in loss, the derivative of its term as one routine. Where
	// there is none, an Interpreter stands in.
	Slopes map[string]func(out, scores, targets *float32, epsilon float32, n int)

	// Shrink subtracts rate·(decay·(weight − waiting·trend) + drift) from each weight.
	Shrink func(weights, decay, drift, trend *float32, rate, waiting float32, n int)
	// Settle moves each weight by rate·threshold toward 0, but not past it, and adds share·weight to sum.
	Settle func(weights, threshold, sum *float32, rate, share float32, n int)
}

// Product multiplies rows with weights. It uses so many columns of a dense row, rounded up to a
// multiple of at most backend.ColumnGroup.
type Product struct {
	// Score sets tile[i] = Σⱼ row i[j]·weights[j].
	Score func(tile, weights *float32, data *byte, rows *Span, count, columns int)
	// Add adds factor·Σᵢ row i[j]·tile[i] to weights[j].
	Add func(tile, weights *float32, data *byte, rows *Span, count, columns int, factor float32)
}

func portableDescent() Descent {
	return Descent{
		DenseSingle: denseProduct(1), DensePanel: denseProduct(portableWidth),
		SparseSingle: sparseProduct(1), SparseQuad: sparseProduct(QuadWidth), SparsePanel: sparseProduct(portableWidth),
		Slopes: map[string]func(out, scores, targets *float32, epsilon float32, n int){},
		Shrink: shrink, Settle: settle,
	}
}

func denseProduct(width int) Product {
	row := func(data *byte, span Span, columns int) []float32 {
		return unsafe.Slice((*float32)(unsafe.Pointer(at(data, span[0]))), (columns+3)&^3)
	}
	return Product{
		Score: func(tile, weights *float32, data *byte, rows *Span, count, columns int) {
			for i, span := range unsafe.Slice(rows, count) {
				for element := range width {
					var a, b, c, d float32
					w := at(weights, element)
					for j, x := 0, row(data, span, columns); len(x) >= 4; j, x = j+4*width, x[4:] {
						a, b, c, d = a+x[0]**at(w, j), b+x[1]**at(w, j+width), c+x[2]**at(w, j+2*width), d+x[3]**at(w, j+3*width)
					}
					*at(tile, i*width+element) = a + b + c + d
				}
			}
		},
		Add: func(tile, weights *float32, data *byte, rows *Span, count, columns int, factor float32) {
			for i, span := range unsafe.Slice(rows, count) {
				for element := range width {
					step, w := factor**at(tile, i*width+element), at(weights, element)
					for j, x := range row(data, span, columns) {
						*at(w, j*width) += step * x
					}
				}
			}
		},
	}
}

func sparseProduct(width int) Product {
	row := func(data *byte, span Span) []backend.Entry {
		return unsafe.Slice((*backend.Entry)(unsafe.Pointer(at(data, span[0]))), (span[1]-span[0])/int(unsafe.Sizeof(backend.Entry{})))
	}
	return Product{
		Score: func(tile, weights *float32, data *byte, rows *Span, count, _ int) {
			for i, span := range unsafe.Slice(rows, count) {
				for element := range width {
					var sum float32
					for _, e := range row(data, span) {
						sum += e.Value * *at(weights, int(e.Column)*width+element)
					}
					*at(tile, i*width+element) = sum
				}
			}
		},
		Add: func(tile, weights *float32, data *byte, rows *Span, count, _ int, factor float32) {
			for i, span := range unsafe.Slice(rows, count) {
				for element := range width {
					step := factor * *at(tile, i*width+element)
					for _, e := range row(data, span) {
						*at(weights, int(e.Column)*width+element) += step * e.Value
					}
				}
			}
		},
	}
}

func shrink(weights, decay, drift, trend *float32, rate, waiting float32, n int) {
	w := unsafe.Slice(weights, n)
	for i := range w {
		w[i] -= rate * (*at(decay, i)*(w[i]-waiting**at(trend, i)) + *at(drift, i))
	}
}

func settle(weights, threshold, sum *float32, rate, share float32, n int) {
	w := unsafe.Slice(weights, n)
	for i := range w {
		if reach := rate * *at(threshold, i); reach > 0 {
			w[i] -= max(-reach, min(reach, w[i]))
		}
		*at(sum, i) += share * w[i]
	}
}
