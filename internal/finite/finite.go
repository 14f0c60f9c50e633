// Package finite reads numbers.
package finite

import (
	"errors"
	"math"
	"strconv"
)

// Parse reads a number, and refuses NaN and infinities.
func Parse(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, errors.New(strconv.Quote(text) + " is not a finite number")
	}
	return value, nil
}
