package dataset

import (
	"math"

	"gputrain/option"
)

// kernelPairs is how many values of a suspected kernel matrix are compared with their mirror images.
const kernelPairs = 1000

// RefuseKernelMatrix returns an error if d is LIBSVM text of a precomputed kernel, which must not be
// taken for features. Each row of such a file starts with 0:N, where N is its own number, and the values
// are symmetric.
func (d *Dataset) RefuseKernelMatrix() error {
	rows := d.Rows()
	if d.Format != FormatLIBSVM || rows < 3 || d.X.Columns() <= rows {
		return nil
	}
	numbers, taken := make([]int32, rows), map[float64]bool{}
	for i := range numbers {
		number := d.X.At(i, 0)
		if number < 1 || number >= float64(d.X.Columns()) || number != math.Trunc(number) || taken[number] {
			return nil
		}
		numbers[i], taken[number] = int32(number), true
	}
	anyValue := false
	for k := range min(kernelPairs, rows*rows) {
		i := k % rows
		j := (i + 1 + k/rows) % rows
		value, mirror := d.X.At(i, int(numbers[j])), d.X.At(j, int(numbers[i]))
		if math.Abs(value-mirror) > 1e-4*max(1, math.Abs(value)) { // Files round their values.
			return nil
		}
		anyValue = anyValue || d.X.At(i, int(numbers[i])) != 0
	}
	if !anyValue {
		return nil
	}
	return option.Errorf("the rows are a kernel matrix, each with its number as feature 0: give %v", option.Kernel.Is("precomputed"))
}
