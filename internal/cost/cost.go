// Package cost estimates how long a job takes on the CPU.
package cost

import "gputrain/matrix"

// A CPU thread does about threadRate multiply-adds a second, and a kernel function costs as much as
// kernelCost of them.
const (
	threadRate = 4e10
	kernelCost = 16
)

// KernelSeconds estimates the time that one CPU thread needs for the kernel values between each of
// the rows and so many others.
func KernelSeconds(rows *matrix.Matrix, others int) float64 {
	return float64(others) * float64(rows.Stored()+kernelCost*rows.Rows()) / threadRate
}

// DescentSeconds estimates the time that one CPU thread needs for so many epochs over so many values.
func DescentSeconds(values, classes, epochs int) float64 {
	const perValue = 2e-10
	return perValue * float64(values) * float64(epochs) * (1 + float64(classes)/8)
}
