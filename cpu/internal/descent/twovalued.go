package descent

import (
	"math"
	"sync/atomic"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// maskRows holds sparse rows in which each column has just two values, as one-hot and yes/no features do,
// in the form that simd.Descent.Bits takes. A row is then a tenth of its size as entries.
type maskRows struct {
	data            []float32
	first, rowBytes int // where the rows start, and how far apart they are
}

// side is what some rows show of a column's values of one sign. Column j has sides 2j, above 0, and 2j + 1.
type side struct {
	value uint32 // as bits
	rows  int32
	place int32 // of the column's byte in a row
	bit   byte  // what a value of this side sets there
}

const unseen = math.MaxUint32 // a NaN, which no entry holds

func newSides(columns int) []side {
	sides := make([]side, 2*columns)
	for column := range columns {
		place := simd.BitPlace(column)
		sides[2*column] = side{value: unseen, place: int32(place / 8), bit: 1 << (place % 8)}
		sides[2*column+1].value = unseen
	}
	return sides
}

// markRow sets a row's bits, and reports whether its values agree with those seen before.
func markRow(mask []byte, sides []side, row []backend.Entry, used int) bool {
	for _, entry := range row {
		value := math.Float32bits(entry.Value)
		s := &sides[2*uint(entry.Column)+uint(value>>31)]
		if s.value != value {
			if s.value != unseen || entry.Value == 0 && int(entry.Column) < used {
				return false
			}
			s.value = value
		}
		s.rows++
		mask[s.place] |= s.bit
	}
	return true
}

// newMaskRows returns nil if the rows do not have that form, or are too wide to gain by it.
func newMaskRows(pool *parallel.Pool, e *backend.Examples) *maskRows {
	const (
		columnsPerEntry = 40 // The bits of so many columns cost as much as an entry.
		overread        = 16 // values past the last row
		grain           = 4096
	)
	if e.Columns > columnsPerEntry*e.RowCost() {
		return nil
	}
	b := &maskRows{first: 2 * e.Columns * int(unsafe.Sizeof(float32(0))), rowBytes: buffer.RoundUp(e.Columns, simd.BitBlock) / 8}
	b.data = simd.Aligned[float32](nil, 2*e.Columns+e.Rows*b.rowBytes/4+overread)
	masks := unsafe.Slice((*byte)(unsafe.Pointer(&b.data[2*e.Columns])), e.Rows*b.rowBytes)

	parts := make([][]side, (e.Rows+grain-1)/grain)
	var refused atomic.Bool
	pool.Do(e.Rows, grain, func(from, to int) {
		if refused.Load() {
			return
		}
		parts[from/grain] = newSides(e.Columns)
		clear(masks[from*b.rowBytes : to*b.rowBytes]) // A fresh page that is read before it is written faults twice.
		for row := from; row < to; row++ {
			if !markRow(masks[row*b.rowBytes:], parts[from/grain], e.Entries[e.Start[row]:e.Start[row+1]], e.Used) {
				refused.Store(true)
				return
			}
		}
	})
	if refused.Load() {
		return nil
	}
	for column := range e.Columns {
		high, highRows, highAgrees := commonValue(parts, 2*column)
		low, lowRows, lowAgrees := commonValue(parts, 2*column+1)
		thirdValue := lowRows > 0 && lowRows+highRows < e.Rows // Rows without an entry hold 0.
		if !highAgrees || !lowAgrees || thirdValue {
			return nil
		}
		rise := column + column/backend.ColumnGroup*backend.ColumnGroup
		b.data[rise], b.data[rise+backend.ColumnGroup] = high-low, low
	}
	return b
}

// commonValue returns a side's value, or 0 if it has none, its number of rows, and whether all parts agree.
func commonValue(parts [][]side, number int) (value float32, rows int, agreed bool) {
	for _, part := range parts {
		if s := part[number]; s.rows > 0 {
			if rows > 0 && math.Float32bits(value) != s.value {
				return 0, 0, false
			}
			value, rows = math.Float32frombits(s.value), rows+int(s.rows)
		}
	}
	return value, rows, true
}
