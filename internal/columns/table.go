// Package columns keeps a value for each column of a matrix, and sums up the columns' values. Its memory
// follows the columns in use, however high their numbers are.
package columns

import (
	"maps"
	"slices"
	"unsafe"
)

// Table holds a value for each column. The zero value is ready for use.
type Table[T any] struct {
	Low  []T          // by column, as far as Cover has reached
	High map[int32]*T // the later columns that are in use
}

// Cover extends Low to the given number of columns, as far as so many stored values warrant.
func (t *Table[T]) Cover(columns, stored int) {
	const bytesPerValue = 16 // about what the matrix itself takes
	warranted := max(1<<16, min(16*stored, 1<<20), bytesPerValue*stored/int(unsafe.Sizeof(*new(T))))
	size := min(columns, warranted)
	if size <= len(t.Low) {
		return
	}
	t.Low = append(t.Low, make([]T, size-len(t.Low))...)
	for column, value := range t.High {
		if int(column) < size {
			t.Low[column] = *value
			delete(t.High, column)
		}
	}
}

// Get returns a column's value, which is zero until it is set.
func (t *Table[T]) Get(column int32) (value T) {
	if int(column) < len(t.Low) {
		return t.Low[column]
	}
	if high := t.High[column]; high != nil {
		return *high
	}
	return value
}

// At returns the place of a column's value.
func (t *Table[T]) At(column int32) *T {
	if int(column) < len(t.Low) {
		return &t.Low[column]
	}
	return t.atHigh(column)
}

func (t *Table[T]) atHigh(column int32) *T {
	if t.High == nil {
		t.High = map[int32]*T{}
	}
	if t.High[column] == nil {
		t.High[column] = new(T)
	}
	return t.High[column]
}

// All yields the places by rising column.
func (t *Table[T]) All(yield func(int32, *T) bool) {
	for column := range t.Low {
		if !yield(int32(column), &t.Low[column]) {
			return
		}
	}
	for _, column := range slices.Sorted(maps.Keys(t.High)) {
		if !yield(column, t.High[column]) {
			return
		}
	}
}
