package cpu

import (
	"context"
	"math"
	"sync/atomic"
	"unsafe"

	"gputrain/backend"
	"gputrain/cpu/simd"
	"gputrain/internal/parallel"
)

// maskRows holds sparse rows in which each column has just two values, as one-hot and yes/no features do,
// in the form that simd.Descent.Bits takes. A row is then a few masks, and a tenth of its size as entries.
type maskRows struct {
	data            []float32
	first, rowBytes int // where the rows start, and how far apart they are
}

// columnValues is what some rows show of a column: its value below 0, its value above 0, and how many
// rows have either.
type columnValues struct {
	bySign [2]float32
	rows   int
}

// note reports whether a value agrees with those seen before.
func (c *columnValues) note(side int, value float32) bool {
	seen := c.bySign[side&1]
	c.bySign[side&1] = value
	return seen == value || seen == 0
}

// newMaskRows returns nil if the rows do not have that form, or are too wide to gain by it.
func newMaskRows(pool *parallel.Pool, e *backend.Examples) *maskRows {
	const columnsPerEntry, grain = 28, 4096 // The masks of so many columns cost as much as an entry.
	if e.Columns > columnsPerEntry*e.RowCost() {
		return nil
	}
	b := &maskRows{first: 2 * e.Columns * int(unsafe.Sizeof(float32(0))), rowBytes: e.Columns / 8}
	b.data = simd.Aligned[float32](nil, 2*e.Columns+(e.Rows*b.rowBytes+3)/4)
	masks := unsafe.Slice((*byte)(unsafe.Pointer(&b.data[2*e.Columns])), e.Rows*b.rowBytes)

	parts := make([][]columnValues, (e.Rows+grain-1)/grain)
	var refused atomic.Bool
	_ = pool.For(context.Background(), e.Rows, grain, func(from, to int) { // It cannot be cancelled, so it cannot fail.
		seen := make([]columnValues, e.Columns)
		parts[from/grain] = seen
		for row := from; row < to && !refused.Load(); row++ {
			mask := masks[row*b.rowBytes:][:b.rowBytes]
			for _, entry := range e.Entries[e.Start[row]:e.Start[row+1]] {
				c, side := &seen[entry.Column], int(^math.Float32bits(entry.Value)>>31)
				if c.bySign[side] != entry.Value && !c.note(side, entry.Value) || entry.Value == 0 && int(entry.Column) < e.Used {
					refused.Store(true)
				}
				c.rows++
				mask[entry.Column>>3] |= byte(side << (entry.Column & 7))
			}
		}
	})
	if refused.Load() {
		return nil
	}
	for column := range e.Columns {
		var all columnValues
		for _, part := range parts {
			c := part[column]
			for side, value := range c.bySign {
				if value != 0 && !all.note(side, value) {
					return nil
				}
			}
			all.rows += c.rows
		}
		if all.bySign[0] != 0 && all.rows < e.Rows { // The rows without an entry hold a third value.
			return nil
		}
		rise := column + column/backend.ColumnGroup*backend.ColumnGroup
		b.data[rise], b.data[rise+backend.ColumnGroup] = all.bySign[1]-all.bySign[0], all.bySign[0]
	}
	return b
}
