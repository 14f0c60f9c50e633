//go:build gpu

package gpu

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu/internal/cuda"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// Offsets past 2³¹ need no large allocation to test: rows and lines get numbers near the limit, and
// their arrays get addresses that lie as far back.
func TestOffsetsPast32Bits(t *testing.T) {
	const n, far, farEntry = 40, maxSide - 40, 1 << 33
	random, rbf := rand.New(rand.NewPCG(1, 1)), kernels.Kernel{Kind: kernels.RBF, Gamma: 0.1}
	dense := backendtest.DenseRows(random, n, 10, 0)
	for name, c := range map[string]struct {
		rows   *matrix.Matrix
		kernel kernels.Kernel
		tuning Tuning
	}{
		"fused":       {dense, rbf, Tuning{}},
		"cuBLAS":      {dense, rbf, Tuning{WideColumns: 1, WideWork: 1}},
		"sparse":      {backendtest.SparseRows(random, n, 1000, 8), rbf, Tuning{}},
		"precomputed": {backendtest.KernelTable(rbf, dense, dense), kernels.Kernel{Kind: kernels.Precomputed}, Tuning{}},
	} {
		t.Run(name, func(t *testing.T) {
			device, err := OpenWith(t.Context(), 0, Options{Tuning: c.tuning})
			require.NoError(t, err)
			defer device.Close()
			space, err := backend.NewSpace(t.Context(), parallel.NewPool(1), c.rows, c.kernel)
			require.NoError(t, err)
			opened, err := device.Open(t.Context(), space, 0)
			require.NoError(t, err)
			defer opened.Close()
			g := opened.(*gram)
			s := g.device.cuda.Stream()
			defer func() { require.NoError(t, s.Release()) }()

			p, numbers := *g.points[backend.Single], buffer.Sequence(n)
			for i := range numbers {
				numbers[i] += far
			}
			list := cuda.Send(s, numbers)
			p.rows.Offset = p.advance(p.rows.Offset, -far)
			if p.Sparse {
				start, address := cuda.Reserve[int](&s.Inbox, n+1)
				for i := range start {
					start[i] = space.Singles.Start[i] + farEntry
				}
				p.rows.Start = cuda.Advance[int](address, -far)
				p.rows.Values, p.rows.Columns = p.advance(p.rows.Values, -farEntry), cuda.Advance[int32](p.rows.Columns, -farEntry)
			} else {
				p.rows.Values = p.advance(p.rows.Values, -far*g.stride)
			}
			task := g.newTask(&p, c.kernel, p.listed(list, n), buffer.Sequence(n), list)
			if task.Table != 0 {
				task.Table = p.advance(task.Table, -far)
			}
			values, out := cuda.Reserve[float32](&s.Outbox, n*n)
			task.Out, task.OutLines, task.OutStride = p.advance(out, -far*n), list, n
			b := &launchBatch{gram: g, stream: s}
			b.add(t.Context(), task)
			require.NoError(t, b.wait())
			for i, got := range values {
				require.InDelta(t, backendtest.KernelValue(c.kernel, c.rows, i%n, c.rows, i/n), got, 1e-5)
			}
		})
	}
}
