// Package decimal reads decimal numbers, exactly rounded, faster than strconv does for the short ones
// that fill data files.
package decimal

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

const (
	maxDigits      = 19 // any so many digits fit a uint64
	maxExactPower  = 22 // 10²² is the last power of ten that float64 holds
	maxPowerOfFive = 27 // 5²⁷ is the last power of five that uint64 holds
	everyByte      = 0x0101010101010101
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 15: 0}

var exactPowers = [maxExactPower + 1]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var powersOfFive = func() (powers [maxPowerOfFive + 1]uint64) {
	powers[0] = 1
	for k := range maxPowerOfFive {
		powers[k+1] = 5 * powers[k]
	}
	return powers
}()

// Count returns how many of the eight bytes of a little-endian word are digits before any other byte.
func Count(word uint64) int {
	word ^= '0' * everyByte
	return bits.TrailingZeros64((word|(word+0x76*everyByte))&(0x80*everyByte)) >> 3
}

// Value returns the number that the first count digits of a word spell, for a count from 1 to 8.
func Value(word uint64, count int) uint64 {
	word = word & (0x0f * everyByte) << ((64 - 8*count) & 63)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// Scan reads the number at the start of text: a sign, digits around a point, and an exponent. It
// returns the value and its length in bytes, which is 0 if there is no number. A number beyond the
// range of float64 is infinite.
func Scan(text []byte) (value float64, length int) {
	if len(text) == 0 {
		return 0, 0
	}
	var sign uint64
	if text[0] == '-' {
		sign = 1
	}
	start := int(sign)
	if text[0] == '+' {
		start = 1
	}
	at, mantissa := start, uint64(0)
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		mantissa = 10*mantissa + uint64(text[at]-'0')
	}
	digits, exponent := at-start, 0
	if at < len(text) && text[at] == '.' {
		point := at + 1
		mantissa, at = fraction(text, point, mantissa)
		digits, exponent = digits+at-point, point-at
	}
	if digits == 0 {
		return 0, 0
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		power, length := scanExponent(text[at:])
		exponent, at = exponent+power, at+length
	}
	if digits <= maxDigits && mantissa < 1<<53 && uint(-exponent) <= maxExactPower {
		value = float64(int64(mantissa)) / exactPowers[-exponent] // Both are exact, so this rounds once.
	} else {
		value = convert(text[start:at], digits, mantissa, exponent)
	}
	return math.Float64frombits(math.Float64bits(value) | sign<<63), at
}

// fraction appends the digits from text[at] on to the mantissa, and returns where they end.
func fraction(text []byte, at int, mantissa uint64) (uint64, int) {
	for at+8 <= len(text) {
		word := binary.LittleEndian.Uint64(text[at:])
		count := Count(word)
		if count == 0 {
			return mantissa, at
		}
		mantissa, at = mantissa*powersOfTen[count&15]+Value(word, count), at+count
		if count < 8 {
			return mantissa, at
		}
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		mantissa = 10*mantissa + uint64(text[at]-'0')
	}
	return mantissa, at
}

// scanExponent reads "e", a sign and digits. The length is 0 if there are no digits.
func scanExponent(text []byte) (power, length int) {
	at, sign := 1, 1
	if at < len(text) && (text[at] == '-' || text[at] == '+') {
		at, sign = 2, ','-int(text[1]) // In ASCII the comma lies between the two signs.
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		power, length = min(10*power+int(text[at]-'0'), 1<<27), at+1
	}
	return sign * power, length
}

// convert returns mantissa × 10^exponent, which is the value of an unsigned text with so many digits,
// unless those overflowed the mantissa.
func convert(text []byte, digits int, mantissa uint64, exponent int) float64 {
	for k := 0; digits > maxDigits && (text[k] == '0' || text[k] == '.'); k++ {
		if text[k] == '0' {
			digits--
		}
	}
	switch {
	case digits > maxDigits:
	case mantissa == 0:
		return 0
	case mantissa < 1<<53 && uint(exponent) <= maxExactPower:
		return float64(mantissa) * exactPowers[exponent]
	case uint(-exponent) <= maxPowerOfFive:
		return divide(mantissa, -exponent)
	}
	value, _ := strconv.ParseFloat(String(text), 64) // The only error left is of range, with an infinite value.
	return value
}

// divide returns mantissa / 10^power = mantissa / 5^power / 2^power. The quotient has at least 63
// bits, and its lowest one is set if there is a remainder, so that it rounds as the exact one would.
func divide(mantissa uint64, power int) float64 {
	divisor := powersOfFive[power]
	up, down := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(divisor)
	quotient, remainder := bits.Div64(mantissa<<up>>1, mantissa<<up<<63, divisor<<down)
	sticky := quotient&1 | min(remainder, 1)
	return float64(int64(quotient>>1|sticky)) * math.Float64frombits(uint64(1023-62+down-up-power)<<52)
}

// Parse returns the value of a text that is one finite number and nothing else.
func Parse(text string) (value float64, ok bool) {
	value, length := Scan(unsafe.Slice(unsafe.StringData(text), len(text)))
	return value, length == len(text) && length > 0 && !math.IsInf(value, 0)
}

// String views bytes as a string, which is valid only while they do not change.
func String(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
