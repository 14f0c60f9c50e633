package cpu_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// BenchmarkValues sums 192 × 192 RBF values on one thread. cpu/scripts/count-instructions runs it for arm64.
func BenchmarkValues(b *testing.B) {
	const rows = 192
	for name, draw := range map[string]func(*rand.Rand) *matrix.Matrix{
		"dense":      func(r *rand.Rand) *matrix.Matrix { return backendtest.DenseRows(r, rows, 22, 0) },
		"pixels":     func(r *rand.Rand) *matrix.Matrix { return backendtest.PixelRows(r, rows, 128, 0, 1.0/255) },
		"indicators": func(r *rand.Rand) *matrix.Matrix { return backendtest.IndicatorRows(r, rows, 128, 1) },
		"sparse":     func(r *rand.Rand) *matrix.Matrix { return backendtest.SparseRows(r, rows, 128, 16) },
	} {
		b.Run(name, func(b *testing.B) {
			pool, kernel := parallel.NewPool(1), kernels.Kernel{Kind: kernels.RBF, Gamma: 0.01}
			space, err := backend.NewSpace(b.Context(), pool, draw(rand.New(rand.NewPCG(1, 2))), kernel)
			require.NoError(b, err)
			gram, err := cpu.New(pool).Open(b.Context(), space, 0)
			require.NoError(b, err)
			lane, err := gram.NewLane(gram.Plan(1, rows))
			require.NoError(b, err)
			sums := []*backend.Sum{{
				Arithmetic: backend.Arithmetic{Kernel: kernel}, Targets: buffer.Sequence(rows), Sources: buffer.Sequence(rows),
				Weights: make([]float64, rows), Out: make([]float64, rows),
			}}
			for b.Loop() {
				require.NoError(b, lane.Sum(b.Context(), sums))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows*rows), "ns/value")
		})
	}
}
