package decimal

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var syntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)

// check compares Scan with strconv, to the bit.
func check(t *testing.T, text string) {
	number := syntax.FindString(text)
	want, _ := strconv.ParseFloat(number, 64)
	got, length := Scan([]byte(text))
	if length != len(number) || math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("Scan(%q) = %v, %d; want %v, %d", text, got, length, want, len(number))
	}
}

var corners = []string{
	"", "-", "+", ".", "-.", "e5", "1e", "1e+", "1.e3", ".5", "5.", "-0", "+0.0", "1E-2x", "0x10", "1_000", "1.2.3", "1:2",
	"9007199254740993", "9007199254740992.5", "18446744073709551616", "1e22", "1e23", "1e-22", "1e-27", "1e-28", "0e999",
	"1.7976931348623157e308", "1.8e308", "4.9e-324", "1e-400", "1e99999999999999999999", "0.000000000000000000000001",
	"00000000000000000000000001.5", "0.0000000000000000000000000", "0.12345678\xff", "0.1234567\xb9",
}

func TestScanAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, text := range corners {
		check(t, text)
		check(t, text+" 12345678")
	}
	for range 100_000 {
		value := random.NormFloat64() * math.Pow(10, float64(random.IntN(40)-20))
		check(t, strconv.FormatFloat(value, "efg"[random.IntN(3)], random.IntN(22)-1, 64)+" 1:234567"[:random.IntN(10)])
	}
}

func TestScanRoundsNearTies(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		low := math.Ldexp(1+random.Float64(), random.IntN(80)-26)
		middle := new(big.Float).SetPrec(100).SetFloat64(low)
		middle.Add(middle, big.NewFloat((math.Nextafter(low, math.Inf(1))-low)/2))
		check(t, middle.Text('e', 16+random.IntN(3)))
	}
}

func TestParseTakesOneFiniteNumber(t *testing.T) {
	for _, text := range []string{"", "1 ", "1e999", "nan", "inf", "1,5"} {
		_, ok := Parse(text)
		require.False(t, ok, text)
	}
	value, ok := Parse("-2.5e1")
	require.True(t, ok)
	require.Equal(t, -25.0, value)
}

func FuzzScan(f *testing.F) {
	for _, text := range corners {
		f.Add(text)
	}
	f.Fuzz(check)
}
