package simd

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"gputrain/internal/buffer"
)

// randomElements returns n elements and their bytes, of which a third are 255.
func randomElements(random *rand.Rand, n int) (*float32, []byte) {
	bytes := make([]byte, 4*n)
	for i := range bytes {
		bytes[i] = byte(min(255, random.IntN(384)))
	}
	return (*float32)(unsafe.Pointer(&bytes[0])), bytes
}

func TestIntegerProductsAreExact(t *testing.T) {
	for _, level := range Levels()[1:] {
		t.Run(string(level), func(t *testing.T) { integerProducts(t, For[float32](level)) })
	}
}

func integerProducts(t *testing.T, r *Routines[float32]) {
	const count, words = 7, 3
	random, elements := rand.New(rand.NewPCG(1, 2)), r.PanelSize()
	panel, z := randomElements(random, words*elements)
	values, x := randomElements(random, count*words)
	bias := slices.Repeat([]float32{math.Float32frombits(5)}, elements)
	check := func(product DenseProduct[float32], start int, term func(a, b byte) int) {
		for vectors := 1; vectors <= PanelVectors; vectors++ {
			tile := make([]float32, count*elements)
			product(&tile[0], panel, &bias[0], vectors, values, &bias[0], &buffer.Sequence(count)[0], count, words)
			for row := range count {
				for point := range vectors * r.Width {
					want := start
					for k := range 4 * words {
						want += term(x[row*4*words+k], z[(k/4*elements+point)*4+k%4])
					}
					require.EqualValues(t, want, tile[row*elements+point])
				}
			}
		}
	}
	check(r.Bits, 0, func(a, b byte) int { return -bits.OnesCount8(a ^ b) })
	check(r.SharedBits, 0, func(a, b byte) int { return bits.OnesCount8(a & b) })
	if r.Bytes != nil {
		check(r.Bytes, 10, func(a, b byte) int { return 2 * (int(a) - int(r.ByteShift)) * int(b) })
	}
	if r.Shorts == nil {
		return
	}
	for _, shorts := range [][]byte{x, z} {
		for high := 1; high < len(shorts); high += 2 {
			shorts[high] = 0
		}
	}
	check(r.Shorts, 10, func(a, b byte) int { return 2 * int(a) * int(b) })
}

func TestListProductsLookUpTheirCounts(t *testing.T) {
	const count, lines, capacity = 9, 20, 3 * ListGroup
	for _, level := range Levels()[1:] {
		r, random := For[float32](level), rand.New(rand.NewPCG(1, 2))
		if level == NEON { // It has no lists.
			continue
		}
		size := r.PanelSize()
		panel, z := randomElements(random, lines*r.Width)
		values, places := randomElements(random, count*capacity/2)
		lengths, want := make([]float32, count), make([]byte, count*size)
		for row := range count {
			length := row % 4 * ListGroup
			lengths[row] = math.Float32frombits(uint32(length))
			listed := []int{0}
			for k := range length {
				line := random.IntN(lines)
				binary.LittleEndian.PutUint16(places[2*(row*capacity+k):], uint16(line*size/8))
				listed = append(listed, line)
			}
			for _, line := range listed {
				for point := range size {
					want[row*size+point] += z[line*size+r.ListByte(point)]
				}
			}
		}
		through := func(product DenseProduct[float32], f func(int) float64) []float32 {
			tile := make([]float32, count*size)
			product(&tile[0], panel, &r.DigitTables(f)[0], PanelVectors, values, &lengths[0], &buffer.Sequence(count)[0], count, capacity/2)
			return tile
		}
		power := func(n int) float64 { return math.Pow(0.9, float64(n)) }
		sums, powers := through(r.ListSums, func(n int) float64 { return float64(n) }), through(r.ListPowers, power)
		for place, n := range want {
			require.EqualValues(t, n, sums[place], level)
			require.InEpsilon(t, power(int(n)), powers[place], 3e-7, level)
		}
	}
}

func TestListTotalsAreWeightedSumsOfListPowers(t *testing.T) {
	const count, lines, capacity = 12, 20, 3 * ListGroup
	for _, level := range Levels()[1:] {
		r, random := For[float32](level), rand.New(rand.NewPCG(1, 2))
		if level == NEON { // It has no lists.
			continue
		}
		size, stride := r.PanelSize(), lines*r.Width
		panel, z := randomElements(random, ListPanels*stride)
		for i := range z { // The longer lists then have counts that need every digit.
			z[i] %= 12
		}
		values, places := randomElements(random, count*capacity/2)
		for k := range count * capacity {
			binary.LittleEndian.PutUint16(places[2*k:], uint16(random.IntN(lines)*size/8))
		}
		lengths, weights, rows := make([]float32, count), make([]float32, ListPanels*size), buffer.Sequence(count)
		for row := range lengths {
			lengths[row] = math.Float32frombits(uint32(row % 4 * ListGroup))
		}
		for j := range weights {
			weights[j] = random.Float32()
		}
		tables := r.DigitTables(func(n int) float64 { return math.Pow(0.98, float64(n)) })
		want, tile := make([]float64, count), make([]float32, count*size)
		for last := range ListPanels {
			r.ListPowers(&tile[0], at(panel, last*stride), &tables[0], PanelVectors, values, &lengths[0], &rows[0], count, capacity/2)
			for place, power := range tile {
				want[place/size] += float64(power) * float64(weights[last*size+place%size])
			}
			got, partial := make([]float64, count), make([]float32, count*r.Width)
			r.ListTotals(&partial[0], panel, &tables[0], last+1, values, &lengths[0], &rows[0], count, capacity/2, stride, &weights[0])
			r.Total(&got[0], &partial[0], count)
			require.InEpsilonSlice(t, want, got, 3e-7, level)
		}
	}
}
