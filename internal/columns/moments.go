package columns

import (
	"math"
	"strconv"
)

// Moments sums up some values. The sums are of distances from the first value, so that a large offset
// costs no precision. The zero value holds none.
type Moments struct {
	Count               int
	Low, High           float64
	first, sum, squares float64
}

// Repeated returns the moments of so many copies of a value.
func Repeated(value float64, count int) Moments {
	return Moments{Count: count, Low: value, High: value, first: value}
}

// Add counts a value.
func (m *Moments) Add(value float64) {
	if m.Count == 0 {
		m.first, m.Low, m.High = value, value, value
	}
	distance := value - m.first
	m.Count++
	m.sum += distance
	m.squares += distance * distance
	if value < m.Low {
		m.Low = value
	}
	if value > m.High {
		m.High = value
	}
}

// Merge counts the values of other too.
func (m *Moments) Merge(other Moments) {
	switch {
	case other.Count == 0:
	case m.Count == 0:
		*m = other
	default:
		shift, count := other.first-m.first, float64(other.Count)
		m.Count += other.Count
		m.squares += other.squares + shift*(2*other.sum+count*shift)
		m.sum += other.sum + count*shift
		m.Low, m.High = min(m.Low, other.Low), max(m.High, other.High)
	}
}

// Padded returns the moments with as many zeros as bring the count to rows.
func (m Moments) Padded(rows int) Moments {
	all := Repeated(0, rows-m.Count)
	all.Merge(m)
	return all
}

// SumOfSquares returns that of the values themselves.
func (m *Moments) SumOfSquares() float64 {
	return m.squares + m.first*(2*m.sum+float64(m.Count)*m.first)
}

// Summary returns the mean and the standard deviation. Where the squares leave the range of float64, it
// falls back on the extremes.
func (m Moments) Summary() (mean, deviation float64) {
	if m.Low == m.High {
		return m.Low, 0
	}
	shift := m.sum / float64(m.Count)
	mean, deviation = m.first+shift, math.Sqrt(m.squares/float64(m.Count)-shift*shift)
	if !finite(mean) {
		mean = m.Low/2 + m.High/2
	}
	if !finite(deviation) || deviation == 0 {
		deviation = m.High/2 - m.Low/2
	}
	return mean, deviation
}

func finite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

// isSingle reports whether a value is a float32, exactly or as that is printed.
func isSingle(value float64) bool {
	printed, err := strconv.ParseFloat(strconv.FormatFloat(value, 'g', -1, 32), 64)
	return float64(float32(value)) == value || err == nil && printed == value
}
