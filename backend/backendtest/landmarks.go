package backendtest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// landmarkCase is one shape of data under one kernel and one objective.
type landmarkCase struct {
	name      string
	kernel    kernels.Kernel
	data      *matrix.Matrix // Its first rows are the landmarks.
	landmarks int
	loss      graph.Loss
	outputs   int
	lambdas   int
	factors   int // of the preconditioner
	weighted  bool
}

// landmarkCases lists cases that between them take every route through a device.
func landmarkCases() []landmarkCase {
	r := rand.New(rand.NewPCG(7, 8))
	loss := func(name string) graph.Loss { return must(graph.LossNamed(name)) }
	kernel := func(kind kernels.Kind, gamma float64) kernels.Kernel { return kernels.Kernel{Kind: kind, Gamma: gamma} }
	poly := kernels.Kernel{Kind: kernels.Polynomial, Gamma: 0.05, Coef0: -0.5, Degree: 3}
	sigmoid := kernels.Kernel{Kind: kernels.Sigmoid, Gamma: 0.1, Coef0: 0.2}
	nearCopies := func(m *matrix.Matrix) *matrix.Matrix { return NearCopies(r, m, 130, 3) }
	return []landmarkCase{
		{"narrow", kernel(kernels.RBF, 0.4), DenseRows(r, 1500, 3, 0), 130, loss("logistic"), 1, 1, 1, false},
		{"many landmarks", kernel(kernels.RBF, 0.05), DenseRows(r, 1100, 20, 1.7e9), 1090, loss("squared"), 1, 1, 1, true},
		{"one landmark", kernel(kernels.RBF, 0.1), DenseRows(r, 70, 5, 0), 1, loss("epsilon"), 1, 2, 2, false},
		{"wide", kernel(kernels.RBF, 0.004), DenseRows(r, 200, 303, 1), 64, loss("softmax"), 3, 1, 3, true},
		{"many classes", kernel(kernels.RBF, 0.1), DenseRows(r, 150, 9, 0), 70, loss("softmax"), 13, 3, 3, true},
		{"pixels", kernel(kernels.RBF, 0.1), withStrays(PixelRows(r, 150, 70, 0, 1.0/255)), 75, loss("hinge"), 4, 1, 1, false},
		{"indicators", kernel(kernels.RBF, 0.02), withStrays(IndicatorRows(r, 150, 70, 1)), 75, loss("huber"), 1, 3, 1, true},
		{"sparse", kernel(kernels.RBF, 0.1), SparseRows(r, 300, 120, 20), 67, loss("squared-hinge"), 1, 1, 1, false},
		{"very wide", kernel(kernels.RBF, 0.02), SparseRows(r, 300, 2_000_000_000, 60), 140, loss("softmax"), 3, 1, 1, false},
		{"linear", kernel(kernels.Linear, 0), SparseRows(r, 150, 5000, 9), 90, loss("logistic"), 1, 1, 1, false},
		{"polynomial", poly, DenseRows(r, 170, 21, 0), 33, loss("squared"), 1, 1, 1, false},
		{"sigmoid", sigmoid, SparseRows(r, 170, 60, 12), 33, loss("logistic"), 2, 1, 2, false},
		{"laplacian, dense", kernel(kernels.Laplacian, 0.1), DenseRows(r, 150, 13, 2), 40, loss("logistic"), 1, 1, 1, false},
		{"laplacian, one-hot", kernel(kernels.Laplacian, 0.1), TableRows(r, 150, 6), 20, loss("logistic"), 1, 1, 1, false},
		{"exponential, narrow", kernel(kernels.Exponential, 0.1), nearCopies(DenseRows(r, 10, 13, 2)), 40, loss("squared"), 1, 1, 1, false},
		{"exponential, wide", kernel(kernels.Exponential, 0.1), nearCopies(DenseRows(r, 10, 60, 2)), 40, loss("squared"), 1, 1, 1, false},
		{"exponential, one-hot", kernel(kernels.Exponential, 0.1), nearCopies(TableRows(r, 10, 6)), 40, loss("squared"), 1, 1, 1, false},
		{"tanimoto", kernel(kernels.Tanimoto, 0), withStrays(IndicatorRows(r, 150, 70, 0.3)), 75, loss("logistic"), 1, 1, 1, false},
		{"own graphs", OwnKernel(), DenseRows(r, 140, 9, 0), 37, ownLoss(), 1, 2, 1, true},
	}
}

// lentCases are run with lent rows too, on the CPU. They have each use of a packed row's lengths, and rows on a grid.
var lentCases = []string{"many classes", "pixels", "laplacian, dense", "exponential, wide", "own graphs"}

// withStrays moves a value in some of the last rows off the levels that the others keep to.
func withStrays(m *matrix.Matrix) *matrix.Matrix {
	values := slices.Clone(m.Doubles())
	for i := m.Rows() / 2; i < m.Rows(); i += 7 {
		values[i*m.Columns()+i%m.Columns()] += 0.123
	}
	return must(matrix.FromValues(m.Rows(), m.Columns(), values))
}

// RunLandmarks checks a device's landmarks against plain float64 loops: on the named cases, or else on all.
func RunLandmarks(t *testing.T, device backend.LandmarkDevice, names ...string) {
	cases := landmarkCases()
	for _, c := range cases {
		if len(names) > 0 && !slices.Contains(names, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			k := newLandmarkChecker(t, c)
			k.run(device, backend.Single)
			k.run(device, backend.Double)
			if device.Name() == "cpu" && slices.Contains(lentCases, c.name) {
				k.examples.Lent = true
				k.run(device, backend.Single)
			}
		})
	}
	t.Run("weights that cancel", func(t *testing.T) {
		// The kernel is so flat that only large differences of weights give the rows different scores.
		c := cases[0]
		c.kernel.Gamma, c.landmarks = 1e-7, 30
		k := newLandmarkChecker(t, c)
		k.cancelling = 1e6
		k.run(device, backend.Double)
	})
}

// These keep the reference, and a simulated device, quick.
const (
	mostLandmarkProducts = 200_000 // rows × landmarks
	manyLandmarks        = 1000    // From here on, little is asked that takes time with their square.
)

type landmarkChecker struct {
	*testing.T
	landmarkCase
	random    *rand.Rand
	space     *backend.Space
	examples  *backend.LandmarkExamples
	reference *referenceDescent
	size      int // of the flat weights
	// cancelling is added to the first landmark's weight, and taken from the second's.
	cancelling float64
}

func newLandmarkChecker(t *testing.T, c landmarkCase) *landmarkChecker {
	space, err := backend.NewSpace(t.Context(), parallel.NewPool(0), c.data.Take(buffer.Sequence(c.landmarks)), c.kernel)
	require.NoError(t, err)
	k := &landmarkChecker{T: t, landmarkCase: c, space: space, random: rand.New(rand.NewPCG(9, 10))}
	rows, kept := c.data.Rows(), min(c.data.Rows(), mostLandmarkProducts/c.landmarks)
	e := &backend.LandmarkExamples{Rows: c.data.Take(buffer.Sequence(rows)[rows-kept:])}
	o := &backend.Objective{
		Loss: c.loss, Lowered: must(c.loss.Lower()), Epsilon: 0.4,
		Lambdas: []float64{0.05, 0, 0.005}[:c.lambdas], Outputs: c.outputs, Columns: c.landmarks + 1,
	}
	k.reference = &referenceDescent{Objective: o}
	for values := range slices.Chunk(KernelTable(c.kernel, e.Rows, space.Rows).Doubles(), c.landmarks) {
		k.reference.features = append(k.reference.features, append(values, 1))
		e.Targets = append(e.Targets, randomTarget(k.random, c.outputs))
		if c.weighted {
			e.Weights = append(e.Weights, 0.25+k.random.Float32())
		}
	}
	k.reference.rows = &backend.Examples{Rows: kept, Targets: e.Targets, Weights: e.Weights}
	k.examples, k.size = e, o.AllOutputs()*o.Columns
	return k
}

// normals returns n numbers whose length is about the given one.
func (k *landmarkChecker) normals(n int, length float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = length * k.random.NormFloat64() / math.Sqrt(float64(k.landmarks+1))
	}
	return values
}

func (k *landmarkChecker) cancelled() context.Context {
	ctx, cancel := context.WithCancel(k.Context())
	cancel()
	return ctx
}

func (k *landmarkChecker) run(device backend.LandmarkDevice, precision backend.Precision) {
	landmarks, err := device.OpenLandmarks(k.Context(), k.space, backend.Arithmetic{Kernel: k.kernel, Precision: precision})
	require.NoError(k, err)
	defer func() { require.NoError(k, landmarks.Close()) }()
	held, err := landmarks.Hold(k.Context(), k.examples)
	require.NoError(k, err)
	defer func() { require.NoError(k, held.Close()) }()
	descent, err := landmarks.NewDescent(k.Context(), k.reference.Objective)
	require.NoError(k, err)
	defer func() { require.NoError(k, descent.Close()) }()

	k.measure(descent, held)
	if k.landmarks < manyLandmarks {
		k.step(descent, held)
		k.measure(descent, held)
	}
	k.addOuter(landmarks, held, precision)
}

func (k *landmarkChecker) measure(descent backend.Descent, held backend.Held) {
	r := k.reference
	r.anchor = k.normals(k.size, 1)
	r.anchor[0] += k.cancelling
	r.anchor[1] -= k.cancelling
	losses, gradient := r.sum(r.anchor, buffer.Sequence(r.rows.Rows))
	m := &backend.Measure{Weights: r.anchor, Losses: make([]float64, k.lambdas), Gradient: make([]float64, k.size), Anchor: true}
	require.ErrorIs(k, descent.Measure(k.cancelled(), held, m), context.Canceled)
	for times := 1.0; times <= 2; times++ { // Sums are added to what is there.
		require.NoError(k, descent.Measure(k.Context(), held, m))
		requireNear(k.T, floats.ScaleTo(make([]float64, k.lambdas), times, losses), m.Losses, "losses")
		requireNear(k.T, floats.ScaleTo(make([]float64, k.size), times, gradient), m.Gradient, "gradient")
	}
}

// triangle returns a matrix whose rows have about the given length off the diagonal. What lies below that must
// not be read.
func (k *landmarkChecker) triangle(diagonal, length float64) []float64 {
	n := k.landmarks + 1
	values := k.normals(n*n, length)
	for i := range n {
		for j := range i {
			values[i*n+j] = math.NaN()
		}
		values[i*n+i] = diagonal * (1 + k.random.Float64())
	}
	return values
}

func (k *landmarkChecker) step(descent backend.LandmarkDescent, held backend.Held) {
	r, rows := k.reference, k.reference.rows.Rows
	scale := floats.Norm(r.features[0], 2) // so that the steps are stable
	for _, s := range []backend.Steps{
		{Order: backend.Order{Sampling: backend.Random}, Count: 5, Batch: 1, AverageFrom: 2},
		{Order: backend.Order{Sampling: backend.Cyclic, First: rows - 50}, Count: 3, Batch: 37, Anchored: true, AverageFrom: 9},
		{Order: backend.Order{Sampling: backend.Shuffle}, Count: 2, Batch: rows - 9, Anchored: true},
	} {
		s.Period, s.Order.Seed = 1, k.random.Uint64()
		s.Schedule = backend.Schedule{First: 0.5, Decay: 0.1, Power: []float64{1, 0.6}[s.Count%2], Done: 3}
		p := &backend.Preconditioner{Penalty: k.triangle(scale, 10*scale)}
		for range k.factors {
			p.Factors = append(p.Factors, k.triangle(scale, scale/2))
		}
		start, drift := k.normals(k.size, 1), k.normals(k.size, 1)
		if !s.Anchored {
			drift = nil
		}
		wantLast, wantSum := r.preconditionedSteps(start, drift, p, &s)
		require.NoError(k, descent.Start(start, drift, nil))
		require.NoError(k, descent.Precondition(k.Context(), p))
		clear(p.Penalty)
		clear(p.Factors[0])

		var runs [2][]float64
		for i := range runs {
			require.ErrorIs(k, descent.Step(k.cancelled(), held, &s), context.Canceled)
			require.NoError(k, descent.Step(k.Context(), held, &s))
			// A measure must disturb neither the weights nor the anchors.
			require.NoError(k, descent.Measure(k.Context(), held, &backend.Measure{Weights: start, Losses: make([]float64, k.lambdas)}))
			last, sum := make([]float64, k.size), make([]float64, k.size)
			require.NoError(k, descent.Read(last, sum))
			require.NoError(k, descent.Read(nil, sum), "a second Read adds nothing")
			runs[i] = slices.Concat(last, sum)
			requireNear(k.T, wantSum, sum, "sum of the averaged weights")
			floats.Sub(last, start)
			requireNear(k.T, floats.SubTo(make([]float64, k.size), wantLast, start), last, "change of the weights")
			k.interrupt(descent, held, &s)
			require.NoError(k, descent.Start(start, drift, nil))
		}
		require.True(k, slices.Equal(runs[0], runs[1]), "two runs differ")
	}
}

// fading is a context that ends after it has been asked so many times.
type fading struct {
	context.Context
	left atomic.Int32
}

func (f *fading) Err() error {
	if f.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// interrupt cancels calls in the middle. Nothing of their sums may show in later ones.
func (k *landmarkChecker) interrupt(descent backend.Descent, held backend.Held, s *backend.Steps) {
	m := &backend.Measure{Weights: k.reference.anchor, Losses: make([]float64, k.lambdas), Gradient: make([]float64, k.size)}
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { return descent.Step(ctx, held, s) },
		func(ctx context.Context) error { return descent.Measure(ctx, held, m) },
	} {
		ctx := &fading{Context: k.Context()}
		ctx.left.Store(2)
		if err := call(ctx); err != nil {
			require.ErrorIs(k, err, context.Canceled)
		}
	}
}

func (k *landmarkChecker) addOuter(landmarks backend.Landmarks, held backend.Held, precision backend.Precision) {
	n, features := k.landmarks+1, k.reference.features
	factors := k.normals(len(features), 1)
	for i := range factors {
		if i%3 == 1 || n > manyLandmarks && i > 20 {
			factors[i] = 0
		}
	}
	got := k.triangle(1, 1)
	want := slices.Clone(got)
	require.ErrorIs(k, landmarks.AddOuter(k.cancelled(), held, factors, slices.Clone(got)), context.Canceled)
	require.NoError(k, landmarks.AddOuter(k.Context(), held, make([]float64, len(factors)), got))
	require.NoError(k, landmarks.AddOuter(k.Context(), held, factors, got))
	for row, factor := range factors {
		for i := 0; i < n && factor != 0; i++ {
			floats.AddScaled(want[i*n+i:][:n-i], factor*features[row][i], features[row][i:])
		}
	}
	for i := range n {
		clear(want[i*n:][:i])
		clear(got[i*n:][:i])
	}
	requireNear(k.T, want, got, "outer products")
	if precision == backend.Double {
		require.LessOrEqual(k, floats.Distance(want, got, math.Inf(1)), 1e-12*floats.Norm(want, math.Inf(1)))
	}
}
