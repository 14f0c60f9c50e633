// Package finite reads numbers.
package finite

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Parse reads a number, and refuses NaN and infinities.
func Parse(text string) (float64, error) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%q is not a finite number", text)
	}
	return value, nil
}
