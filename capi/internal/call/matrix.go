package call

import (
	"errors"

	"gputrain/matrix"
)

// Matrix is how JSON refers to rows of numbers. Dense ones have Values alone, by row, in float32 or float64.
// Sparse ones are CSR, with Start in int64, Index in int32 and Values in float64.
type Matrix struct {
	Rows, Columns int
	Values        Array
	Start, Index  Array `json:",omitzero"`
}

// Borrow returns the rows of a request, under the rules of the function Borrow.
func (m Matrix) Borrow(c *Call) (*matrix.Matrix, error) {
	switch {
	case m.Start != Array{}:
		return m.borrowSparse(c)
	case m.Values.Type == typeName[float32]():
		return borrowDense[float32](c, m)
	}
	return borrowDense[float64](c, m)
}

func borrowDense[T matrix.Float](c *Call, m Matrix) (*matrix.Matrix, error) {
	values, err := Borrow[T](c, m.Values)
	if err != nil {
		return nil, err
	}
	return matrix.FromValues(m.Rows, m.Columns, values)
}

func (m Matrix) borrowSparse(c *Call) (*matrix.Matrix, error) {
	start, startErr := Borrow[int64](c, m.Start)
	index, indexErr := Borrow[int32](c, m.Index)
	values, valuesErr := Borrow[float64](c, m.Values)
	if err := errors.Join(startErr, indexErr, valuesErr); err != nil {
		return nil, err
	}
	return matrix.NewSparse(m.Columns, matrix.CSR{Start: Convert[int](start), Index: index, Values: values})
}

// ReturnMatrix makes rows a part of the result, under the rules of Return.
func ReturnMatrix(c *Call, x *matrix.Matrix) Matrix {
	m := Matrix{Rows: x.Rows(), Columns: x.Columns()}
	switch rows := x.Sparse(); {
	case rows != nil:
		m.Start, m.Index, m.Values = Return(c, Convert[int64](rows.Start)), Return(c, rows.Index), Return(c, rows.Values)
	case x.Singles() != nil:
		m.Values = Return(c, x.Singles())
	default:
		m.Values = Return(c, x.Doubles())
	}
	return m
}

// Convert returns a copy of whole numbers in another type.
func Convert[To, From int | int32 | int64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
