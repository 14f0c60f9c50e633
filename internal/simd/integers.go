package simd

// ListGroup is the number of places that a list's length is a multiple of.
const ListGroup = 4

// ListPanels is the most panels that ListTotals takes at once.
const ListPanels = PanelVectors

// Integers are products over elements that hold several small whole numbers in the bits of a float32.
// They are exact until the result is converted. Those that the processor lacks are nil.
type Integers struct {
	// Bytes is Dense for elements that each hold four unsigned bytes, with int32 bits in bias and offsets:
	// tile[i][j] = bias[j] + offsets[r] + 2·Σ (value − ByteShift)·panel.
	Bytes DenseProduct[float32]
	// ByteShift is 128 where the instruction takes one side as signed, and otherwise 0.
	ByteShift uint32
	// Shorts is Bytes for elements that each hold two int16 values, and without the shift.
	Shorts DenseProduct[float32]

	// Bits is Dense for elements that each hold 32 bits: −tile[i][j] counts those in which the row and the
	// point differ. It takes no bias or offsets.
	Bits DenseProduct[float32]
	// SharedBits is Bits where tile[i][j] counts the bits that both have set.
	SharedBits DenseProduct[float32]
	// BitsCost is the time of an element of Bits, in multiply-adds of Dense.
	BitsCost float64

	// ListSums takes rows that list lines of the panel. Such a line is one vector, with a byte for each point
	// at its ListByte. A row holds uint16 places of lines, in units of 8 bytes, and offsets[r] holds their
	// number as an int32. A point's count is the sum of its bytes in line 0 and the listed lines, modulo 256.
	// tile[i][j] is the sum of what the digits of that count look up in bias, which DigitTables fills.
	// It always writes whole lines.
	ListSums DenseProduct[float32]
	// ListPowers is ListSums with the product of what the digits look up.
	ListPowers DenseProduct[float32]
	// ListTotals is ListPowers and then Plain.Sum, on up to ListPanels whole panels that are stride elements apart.
	// The tables must give 1 for a digit of 0.
	ListTotals func(partial, panel, tables *float32, panels int, values, lengths *float32, rows *int32, count, columns, stride int,
		weights *float32)
	// DigitBits is the number of bits in a digit of a count.
	DigitBits int
}

// ListByte returns the place of a point's byte in a line of ListSums.
func (r *Routines[T]) ListByte(point int) int { return point%r.Width*PanelVectors + point/r.Width }

// DigitTables returns the tables in which a digit of a count looks up f(its part of the count).
func (r *Integers) DigitTables(f func(part int) float64) []float32 {
	var tables []float32
	for shift := 0; shift < 8; shift += r.DigitBits {
		for digit := range 1 << r.DigitBits {
			// The last digit may run on into another point's count.
			tables = append(tables, float32(f(digit<<shift%256)))
		}
	}
	return tables
}
