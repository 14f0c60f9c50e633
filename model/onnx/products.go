package onnx

import (
	"maps"
	"math/bits"
	"slices"

	"gputrain/matrix"
	"gputrain/model/onnx/internal/tensors"
)

// staysSparse reports whether a matrix is better written by its entries. A dense product does about
// thirty times as many of those in a second, so only a large matrix with fewer is. A huge one must save room.
func staysSparse(m *matrix.Matrix, width int) bool {
	size, entries := m.Rows()*width, m.Stored()
	return size > 1<<20 && size > 32*entries || size > 1<<26 && size > 4*entries
}

// denseValues returns a matrix by rows, with zeros as far as the given width.
func denseValues(m *matrix.Matrix, width int) []float64 {
	dense := make([]float64, m.Rows()*width)
	var scratch []float64
	for row := range m.Rows() {
		columns, values := m.Row(row, &scratch)
		for k, v := range values {
			dense[row*width+int(columns[k])] = v
		}
	}
	return dense
}

// products returns the product of each row of x, which has the given width, with each row of m.
func (e *exporter) products(x value, m *matrix.Matrix, width int) (value, error) {
	e.widest = max(e.widest, m.Rows())
	if staysSparse(m, width) {
		return e.overEntries(x, m, func(cells, entries value) value {
			return e.Op("MatMul", e.Transpose(entries, 3), cells)
		})
	}
	if err := checkRoom(m.Rows()*width, tensors.Double); err != nil {
		return "", err
	}
	return e.Products(x, tensors.Constant(e.Graph, denseValues(m, width), m.Rows(), width)), nil
}

// overEntries returns a sum over the entries of each row of a sparse matrix m, for each row of x.
//
// ONNX has no sparse product. So rows of about one length form a group, and are padded with zeros. sum is given
// a group's entries as [rows of m, length, 1], and the cells of x in their columns as [rows of m, length, rows of x].
// It reduces the middle axis to the size 1.
func (e *exporter) overEntries(x value, m *matrix.Matrix, sum func(cells, entries value) value) (value, error) {
	var scratch []float64
	groups, padded := map[int][]int{}, 0
	for row := range m.Rows() {
		_, values := m.Row(row, &scratch)
		length := paddedLength(len(values))
		groups[length], padded = append(groups[length], row), padded+length
	}
	if err := checkRoom(padded+padded/2, tensors.Double); err != nil { // a float64 and an int32 each
		return "", err
	}
	byColumn := e.Transpose(x, 2)
	var sums []value
	places, placed := make([]int, m.Rows()), 0
	for _, length := range slices.Sorted(maps.Keys(groups)) {
		rows := groups[length]
		columns, entries := make([]int32, len(rows)*length), make([]float64, len(rows)*length)
		for i, row := range rows {
			rowColumns, values := m.Row(row, &scratch)
			copy(columns[i*length:], rowColumns[:len(values)])
			copy(entries[i*length:], values)
			places[row] = placed + i
		}
		cells := e.Gather(byColumn, tensors.Constant(e.Graph, columns, len(rows), length), 0)
		sums = append(sums, sum(cells, tensors.Constant(e.Graph, entries, len(rows), length, 1)))
		placed += len(rows)
		e.widest = max(e.widest, len(entries))
	}
	return e.Transpose(e.Gather(e.Squeeze(e.Concat(0, sums...), 1), e.Integers(places...), 0), 2), nil
}

// paddedLength rounds a length up to its three highest bits, which adds less than a quarter.
func paddedLength(length int) int {
	step := 1 << max(0, bits.Len(uint(length))-3)
	return max(1, (length+step-1)/step*step)
}
