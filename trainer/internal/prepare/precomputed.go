package prepare

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/job"
)

// takeKernel sets X to the square matrix of kernel values between the rows of source that were kept.
func (d *Data) takeKernel(ctx context.Context, j *job.Job, source *dataset.Dataset) (err error) {
	if d.Transform.Encodes() {
		return errors.New("a precomputed kernel can have no words and no missing cells")
	}
	kept := d.Kept
	if kept == nil {
		kept = buffer.Sequence(source.Rows())
	}
	if d.KernelColumns, err = kernelColumns(source, kept); err != nil {
		return err
	}
	d.X = source.X
	if len(kept) != source.X.Columns() || source.Format == dataset.FormatLIBSVM {
		if d.X, err = submatrix(ctx, j.Pool, source.X, kept, d.KernelColumns); err != nil {
			return err
		}
	}
	return checkSymmetry(d.X, kept)
}

// kernelColumns returns the column that holds the kernel values of each of the rows. LIBSVM text
// gives that as feature 0; any other matrix is square.
func kernelColumns(data *dataset.Dataset, rows []int32) ([]int32, error) {
	if data.Format != dataset.FormatLIBSVM {
		if data.Rows() != data.X.Columns() {
			return nil, fmt.Errorf("a precomputed kernel must be square, not %d rows of %d values", data.Rows(), data.X.Columns())
		}
		return rows, nil
	}
	columns := make([]int32, len(rows))
	for i, row := range rows {
		serial := data.X.At(int(row), 0)
		if serial < 1 || serial >= float64(data.X.Columns()) || serial != math.Trunc(serial) {
			return nil, fmt.Errorf("row %d: under a precomputed kernel a row starts with 0:N, where N is its number, from 1 to %d",
				row+1, data.X.Columns()-1)
		}
		columns[i] = int32(serial)
	}
	return columns, nil
}

// maxKernelRows bounds a precomputed kernel, whose square takes 8 bytes a value: 32 GB at the limit.
const maxKernelRows = 1 << 16

func submatrix(ctx context.Context, pool *parallel.Pool, m *matrix.Matrix, rows, columns []int32) (*matrix.Matrix, error) {
	n := len(rows)
	if n > maxKernelRows {
		return nil, fmt.Errorf("a precomputed kernel has at most %d rows, not %d", maxKernelRows, n)
	}
	square := make([]float64, n*n)
	err := pool.For(ctx, n, 1, func(from, to int) {
		for i := from; i < to; i++ {
			for j, column := range columns {
				square[i*n+j] = m.At(int(rows[i]), int(column))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return matrix.FromValues(n, n, square)
}

// checkSymmetry compares a few rows with their columns, which is enough to catch a matrix of features,
// or one whose rows were shuffled.
func checkSymmetry(square *matrix.Matrix, rows []int32) error {
	const sampled, slack = 8, 1e-3
	for i := 0; i < len(rows); i += 1 + len(rows)/sampled {
		for j := range rows {
			forth, back := square.At(i, j), square.At(j, i)
			size := math.Abs(forth) + math.Abs(square.At(i, i)) + math.Abs(square.At(j, j))
			if math.Abs(forth-back) > slack*size {
				return fmt.Errorf("the precomputed kernel is not symmetric: row %d has %v for row %d, which has %v for it",
					rows[i]+1, forth, rows[j]+1, back)
			}
		}
	}
	return nil
}
