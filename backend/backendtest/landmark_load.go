package backendtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// LandmarkLoad is work of any size for a device's landmarks: normal rows, the RBF kernel and the logistic loss.
type LandmarkLoad struct{ Rows, Columns, Landmarks, Outputs, Batch int }

func (l LandmarkLoad) String() string {
	return fmt.Sprintf("%dx%d,landmarks=%d,outputs=%d,batch=%d", l.Rows, l.Columns, l.Landmarks, l.Outputs, l.Batch)
}

// OpenLoad is a LandmarkLoad on a device.
type OpenLoad struct {
	LandmarkLoad
	tb        testing.TB
	examples  *backend.LandmarkExamples
	landmarks backend.Landmarks
	held      backend.Held
	descent   backend.LandmarkDescent
}

func (l LandmarkLoad) examples() *backend.LandmarkExamples {
	const partRows = 1 << 14
	values, targets := make([]float32, l.Rows*l.Columns), make([]float32, l.Rows)
	parallel.NewPool(0).Do(l.Rows, partRows, func(from, to int) {
		random := rand.New(rand.NewPCG(1, uint64(from)))
		for i := from * l.Columns; i < to*l.Columns; i++ {
			values[i] = float32(random.NormFloat64())
		}
		for i := from; i < to; i++ {
			targets[i] = randomTarget(random, l.Outputs)
		}
	})
	return &backend.LandmarkExamples{Rows: must(matrix.FromValues(l.Rows, l.Columns, values)), Targets: targets}
}

// Open makes the rows resident until the test ends.
func (l LandmarkLoad) Open(tb testing.TB, device backend.LandmarkDevice) *OpenLoad {
	ctx, o, n := tb.Context(), &OpenLoad{LandmarkLoad: l, tb: tb, examples: l.examples()}, l.Landmarks+1
	kernel, loss := kernels.Kernel{Kind: kernels.RBF, Gamma: 1 / float64(l.Columns)}, must(graph.LossNamed("logistic"))
	space := must(backend.NewSpace(ctx, parallel.NewPool(0), o.examples.Rows.Take(buffer.Sequence(l.Landmarks)), kernel))
	o.landmarks = must(device.OpenLandmarks(ctx, space, backend.Arithmetic{Kernel: kernel}))
	o.held = must(o.landmarks.Hold(ctx, o.examples))
	o.descent = must(o.landmarks.NewDescent(ctx, &backend.Objective{
		Loss: loss, Lowered: must(loss.Lower()), Lambdas: []float64{1e-3}, Outputs: l.Outputs, Columns: n,
	}))
	tb.Cleanup(func() {
		require.NoError(tb, o.descent.Close())
		require.NoError(tb, o.held.Close())
		require.NoError(tb, o.landmarks.Close())
	})

	identity := make([]float64, n*n)
	for i := range n {
		identity[i*n+i] = 1
	}
	require.NoError(tb, o.descent.Precondition(ctx, &backend.Preconditioner{Penalty: identity, Factors: [][]float64{identity}}))
	return o
}

// Epoch takes steps on all rows, in a shuffled order.
func (o *OpenLoad) Epoch() {
	require.NoError(o.tb, o.descent.Step(o.tb.Context(), o.held, &backend.Steps{
		Order: backend.Order{Sampling: backend.Shuffle}, Count: (o.Rows + o.Batch - 1) / o.Batch, Batch: o.Batch, Period: 1,
		Schedule: backend.Schedule{First: 1 / float64(o.Landmarks)},
	}))
}

// Weights returns the descent's weights, and so waits for its steps.
func (o *OpenLoad) Weights() []float64 {
	weights := make([]float64, o.Outputs*(o.Landmarks+1))
	require.NoError(o.tb, o.descent.Read(weights, slices.Clone(weights)))
	return weights
}

// Benchmark times each thing that a solver asks of landmarks.
func (l LandmarkLoad) Benchmark(b *testing.B, device backend.LandmarkDevice) {
	o, n := l.Open(b, device), l.Landmarks+1
	run := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
	run("Epoch", func() {
		o.Epoch()
		o.Weights()
	})
	m := &backend.Measure{Weights: o.Weights(), Losses: make([]float64, 1), Gradient: make([]float64, l.Outputs*n)}
	run("Measure", func() { require.NoError(b, o.descent.Measure(b.Context(), o.held, m)) })

	factors, sum := make([]float64, l.Rows), make([]float64, n*n)
	copy(factors, slices.Repeat([]float64{1}, 8*l.Landmarks))
	run("AddOuter", func() { require.NoError(b, o.landmarks.AddOuter(b.Context(), o.held, factors, sum)) })
	run("Hold", func() { require.NoError(b, must(o.landmarks.Hold(b.Context(), o.examples)).Close()) })
}
