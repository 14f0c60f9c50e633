package model

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"

	"gputrain/matrix"
)

// layout describes, in a file's header, a matrix whose numbers follow the header.
type layout struct {
	Rows    int  `json:"rows"`
	Columns int  `json:"columns"`
	Sparse  bool `json:"sparse,omitempty"`
	// Bytes is the width of a value: 8 for a float64, 4 for a float32, and 1 for a whole number from
	// 0 to 255. The narrowest that loses nothing is used.
	Bytes int `json:"bytes"`
}

func layoutOf(m *matrix.Matrix) *layout {
	if m == nil {
		return nil
	}
	l := &layout{Rows: m.Rows(), Columns: m.Columns(), Sparse: m.Sparse() != nil, Bytes: 1}
	var scratch []float64
	for row := 0; row < m.Rows() && l.Bytes < 8; row++ {
		_, values := m.Row(row, &scratch)
		for _, v := range values {
			if float64(float32(v)) != v {
				l.Bytes = 8
			} else if l.Bytes == 1 && float64(uint8(int32(v))) != v {
				l.Bytes = 4
			}
		}
	}
	return l
}

var littleEndian = binary.LittleEndian

// write leaves its errors in w, which reports them when flushed.
func (l *layout) write(w *bufio.Writer, m *matrix.Matrix) {
	if l == nil {
		return
	}
	var buffer []byte
	flush := func() { _, _ = w.Write(buffer); buffer = buffer[:0] }
	if c := m.Sparse(); c != nil {
		for row := range m.Rows() {
			buffer = littleEndian.AppendUint32(buffer, uint32(c.Start[row+1]-c.Start[row]))
		}
		for row := range m.Rows() {
			flush()
			columns, _ := c.Row(row)
			for _, column := range columns {
				buffer = littleEndian.AppendUint32(buffer, uint32(column))
			}
		}
	}
	var scratch []float64
	for row := range m.Rows() {
		_, values := m.Row(row, &scratch)
		for _, v := range values {
			switch l.Bytes {
			case 1:
				buffer = append(buffer, uint8(v))
			case 4:
				buffer = littleEndian.AppendUint32(buffer, math.Float32bits(float32(v)))
			default:
				buffer = littleEndian.AppendUint64(buffer, math.Float64bits(v))
			}
		}
		flush()
	}
}

// remainder is the part of a file that is still to be read. Every array is cut from it before
// memory is taken for it, so no header can claim more than the file holds.
type remainder []byte

var errSizes = errors.New("its sizes do not match its content")

func (r *remainder) cut(count, width int) ([]byte, error) {
	if count < 0 || count > len(*r)/width {
		return nil, errSizes
	}
	part := (*r)[:count*width]
	*r = (*r)[count*width:]
	return part, nil
}

func (l *layout) read(r *remainder) (*matrix.Matrix, error) {
	switch {
	case l == nil:
		return nil, nil
	case l.Bytes != 1 && l.Bytes != 4 && l.Bytes != 8,
		min(l.Rows, l.Columns) < 0, max(l.Rows, l.Columns) > matrix.MaxSize:
		return nil, errSizes
	case l.Sparse:
		return l.readSparse(r)
	case l.Rows == 0 || l.Columns == 0: // An empty matrix is always sparse.
		return nil, errSizes
	}
	values, err := r.cut(l.Rows*l.Columns, l.Bytes)
	if err != nil {
		return nil, err
	}
	if l.Bytes == 8 {
		return matrix.FromValues(l.Rows, l.Columns, decode[float64](values, l.Bytes))
	}
	return matrix.FromValues(l.Rows, l.Columns, decode[float32](values, l.Bytes))
}

func (l *layout) readSparse(r *remainder) (*matrix.Matrix, error) {
	lengths, err := r.cut(l.Rows, 4)
	if err != nil {
		return nil, err
	}
	c := matrix.CSR{Start: make([]int, l.Rows+1)}
	for row := range l.Rows {
		c.Start[row+1] = c.Start[row] + int(littleEndian.Uint32(lengths[4*row:]))
	}
	stored := c.Start[l.Rows]
	entries, err := r.cut(stored, 4+l.Bytes)
	if err != nil {
		return nil, err
	}
	c.Index, c.Values = make([]int32, stored), decode[float64](entries[4*stored:], l.Bytes)
	for k := range c.Index {
		c.Index[k] = int32(littleEndian.Uint32(entries[4*k:]))
	}
	return matrix.NewSparse(l.Columns, c)
}

func decode[T matrix.Float](data []byte, width int) []T {
	values := make([]T, len(data)/width)
	switch width {
	case 1:
		for i := range values {
			values[i] = T(data[i])
		}
	case 4:
		for i := range values {
			values[i] = T(math.Float32frombits(littleEndian.Uint32(data[4*i:])))
		}
	default:
		for i := range values {
			values[i] = T(math.Float64frombits(littleEndian.Uint64(data[8*i:])))
		}
	}
	return values
}
