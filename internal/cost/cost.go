// Package cost estimates how long a job takes on the CPU. The choice of device and every estimate of time
// come from here.
//
// Work is counted in the multiply-adds of a dense float32 product. The constants were fitted to the times of
// `gputrain bench --suite estimate`, on two cores of an Ice Lake Xeon.
package cost

import (
	"context"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// threadRate is the work that one thread does in a second, where no pilot has measured that.
const threadRate = 5e10

// Seconds returns the time that one thread takes for so much work.
func Seconds(work float64) float64 { return work / threadRate }

// ValueWork returns the work of one kernel value between rows like these. It looks at a sample of them, for
// their share of non-zeros and for whether the processor can multiply them as bytes or bits.
func ValueWork(ctx context.Context, rows *matrix.Matrix, kernel kernels.Kernel) (float64, error) {
	const sampleRows = 256
	if kernel.Kind == kernels.Precomputed {
		return backend.KernelFunctionCost, nil
	}
	sample := make([]int32, min(sampleRows, rows.Rows()))
	for i := range sample {
		sample[i] = int32(i * rows.Rows() / len(sample))
	}
	pool := parallel.NewPool(1)
	space, err := backend.NewSpace(ctx, pool, rows.Take(sample), kernel)
	if err != nil {
		return 0, err
	}
	return cpu.ValueCost(ctx, pool, space)
}

// PredictionSeconds estimates the time that one thread takes for the kernel values between support vectors
// and so many rows.
func PredictionSeconds(ctx context.Context, vectors *matrix.Matrix, kernel kernels.Kernel, rows float64) (float64, error) {
	work, err := ValueWork(ctx, vectors, kernel)
	return rows * float64(vectors.Rows()) * work / threadRate, err
}

// DescentSeconds estimates the time that one thread takes for so many epochs over so many values.
func DescentSeconds(values, classes, epochs int) float64 {
	const valueWork, classWork = 10, 1.25 // to read a value and step on it; and more for each class
	return float64(values) * float64(epochs) * (valueWork + classWork*float64(classes)) / threadRate
}
