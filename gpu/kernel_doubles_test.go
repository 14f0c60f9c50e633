//go:build gpu

package gpu_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/matrix"
)

// everyTenth returns count rows from first on, of which no two follow each other.
func everyTenth(first, count int32) (rows []int32) {
	for i := range count {
		rows = append(rows, first+10*i)
	}
	return rows
}

func TestSumInFloat64UploadsOnlyItsOwnRowsOnce(t *testing.T) {
	gputest.Need(t)
	const n, overhead = 3000, 4 << 10
	for name, rows := range map[string]*matrix.Matrix{
		"dense":  backendtest.DenseRows(seeded(), n, 200, 0),
		"sparse": backendtest.SparseRows(seeded(), n, 1e6, 200),
	} {
		t.Run(name, func(t *testing.T) {
			space := newSpace(t, rows, rbf(0.003))
			gram := openGram(t, open(t, gpu.Options{}), space, 0)
			// check sums on a new lane, and expects to see the bytes of the fresh rows cross the bus.
			check := func(sources, fresh []int32) {
				sum := &backend.Sum{
					Arithmetic: backend.Arithmetic{Kernel: space.Kernel, Precision: backend.Double},
					Targets:    sources[:4], Sources: sources,
					Weights: slices.Repeat([]float64{1}, len(sources)), Out: make([]float64, 4),
				}
				lane := openLane(t, gram, gram.Plan(1, n))
				counts := gputest.Count(func() { require.NoError(t, lane.Sum(t.Context(), []*backend.Sum{sum})) })

				var valueBytes int64
				for _, row := range fresh {
					columns, _ := rows.Row(int(row), nil)
					valueBytes += 8 * int64(len(columns))
				}
				require.GreaterOrEqual(t, counts[gputest.UploadBytes], valueBytes)
				require.Less(t, counts[gputest.UploadBytes], valueBytes+64*int64(len(fresh))+overhead)
				for i, target := range sum.Targets {
					want := 0.0
					for _, source := range sources {
						want += backendtest.KernelValue(space.Kernel, rows, int(target), rows, int(source))
					}
					require.InEpsilon(t, want, sum.Out[i], 1e-12)
				}
			}
			first, second := everyTenth(0, 60), everyTenth(1, 40)
			check(first, first)
			check(first, nil)
			check(slices.Concat(second, first), second)
		})
	}
}
