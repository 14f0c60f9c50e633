// Package backendtest is the conformance suite that every backend.Device must pass. It checks each
// call against plain float64 loops over the original rows.
package backendtest

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// scenario is one shape of data under one kernel.
type scenario struct {
	name          string
	kernel        kernels.Kernel
	rows, queries *matrix.Matrix
	cacheBytes    int64
	doubleOnly    bool
	tabled        bool // the space is a table of the rows' similarities, and the queries are its rows
}

func scenarios() []scenario {
	r := rand.New(rand.NewPCG(1, 2))
	rbf := func(gamma float64) kernels.Kernel { return kernels.Kernel{Kind: kernels.RBF, Gamma: gamma} }
	poly := kernels.Kernel{Kind: kernels.Polynomial, Gamma: 0.05, Coef0: -0.5, Degree: 3}
	sigmoid := kernels.Kernel{Kind: kernels.Sigmoid, Gamma: 0.1, Coef0: 0.2}
	linear := kernels.Kernel{Kind: kernels.Linear}
	anchors := DenseRows(r, 150, 4, 0)
	return []scenario{
		{name: "narrow", kernel: rbf(0.4), rows: DenseRows(r, 1300, 3, 0), queries: DenseRows(r, 300, 3, 0)},
		{name: "offset", kernel: rbf(0.05), rows: DenseRows(r, 200, 13, 1.7e9), queries: DenseRows(r, 70, 13, 1.7e9)},
		{name: "far apart", kernel: rbf(1e15), rows: DenseRows(r, 90, 6, 0), queries: DenseRows(r, 5, 6, 0), doubleOnly: true},
		{name: "wide", kernel: rbf(0.004), rows: DenseRows(r, 200, 303, 1), queries: DenseRows(r, 67, 310, 1)},
		{name: "wide, small cache", kernel: rbf(0.004), rows: DenseRows(r, 300, 260, 0), queries: DenseRows(r, 1, 250, 0), cacheBytes: 400 << 10},
		{name: "pixels", kernel: rbf(0.1), rows: PixelRows(r, 260, 70, 0, 1.0/255), queries: PixelRows(r, 70, 70, 0, 1.0/255)},
		{name: "pixels, other queries", kernel: rbf(1e-7), rows: PixelRows(r, 150, 1101, -40, 1), queries: PixelRows(r, 70, 1101, -41, 1)},
		{name: "indicators", kernel: rbf(0.01), rows: IndicatorRows(r, 220, 70, 3), queries: IndicatorRows(r, 70, 70, 3)},
		{name: "indicators, other queries", kernel: rbf(0.05), rows: IndicatorRows(r, 90, 33, 1), queries: IndicatorRows(r, 70, 33, -1)},
		{name: "sparse", kernel: rbf(0.1), rows: SparseRows(r, 400, 120, 20), queries: DenseRows(r, 33, 125, 0)},
		{name: "very wide", kernel: rbf(0.02), rows: SparseRows(r, 300, 2_000_000_000, 60), queries: SparseRows(r, 290, 2_000_000_000, 60)},
		{name: "long sparse", kernel: linear, rows: SparseRows(r, 150, 50000, 900), queries: SparseRows(r, 40, 90000, 900)},
		{name: "polynomial", kernel: poly, rows: DenseRows(r, 170, 21, 0), queries: SparseRows(r, 50, 30, 10)},
		{name: "sigmoid", kernel: sigmoid, rows: SparseRows(r, 170, 60, 12), queries: SparseRows(r, 50, 60, 12)},
		{name: "table", kernel: rbf(0.3), rows: anchors, queries: anchors, tabled: true},
		{name: "polynomial table", kernel: poly, rows: anchors, queries: anchors, tabled: true},
		{name: "all zeros", kernel: rbf(0.3), rows: SparseRows(r, 9, 4, 0), queries: DenseRows(r, 3, 4, 0)},
		{
			name: "precomputed", kernel: kernels.Kernel{Kind: kernels.Precomputed},
			rows: KernelTable(rbf(0.3), anchors, anchors), queries: KernelTable(rbf(0.3), DenseRows(r, 70, 4, 0), anchors),
		},
	}
}

// otherSimilarities returns the scenarios of the kernels that take a root, the Manhattan distance or the norms.
// Their queries mostly have columns that the rows lack.
func otherSimilarities() (all []scenario) {
	r := rand.New(rand.NewPCG(5, 6))
	add := func(shape string, kernel kernels.Kernel, rows, queries *matrix.Matrix) {
		all = append(all, scenario{name: string(kernel.Kind) + ", " + shape, kernel: kernel, rows: rows, queries: queries})
	}
	for _, kind := range []kernels.Kind{kernels.Laplacian, kernels.Exponential, kernels.Tanimoto} {
		kernel := kernels.Kernel{Kind: kind, Gamma: 0.1}
		dense, table := DenseRows(r, 10, 13, 2), TableRows(r, 10, 6)
		add("dense", kernel, NearCopies(r, dense, 140, 0), NearCopies(r, dense, 40, 3))
		add("one-hot", kernel, NearCopies(r, table, 140, 0), NearCopies(r, table, 40, 30))
		add("very wide", kernel, SparseRows(r, 140, 2_000_000_000, 20), SparseRows(r, 40, 2_000_000_000, 20))
		add("indicators", kernel, IndicatorRows(r, 90, 70, 0.3), IndicatorRows(r, 40, 70, 0.3))
	}
	add("offset", kernels.Kernel{Kind: kernels.Laplacian, Gamma: 0.3}, DenseRows(r, 90, 3, 1.7e9), DenseRows(r, 9, 3, 1.7e9))
	wide := DenseRows(r, 10, 60, 2)
	add("wide", kernels.Kernel{Kind: kernels.Exponential, Gamma: 0.1}, NearCopies(r, wide, 90, 0), NearCopies(r, wide, 40, 30))
	add("pixels", kernels.Kernel{Kind: kernels.Exponential, Gamma: 0.3}, PixelRows(r, 90, 70, 0, 1.0/255), PixelRows(r, 9, 70, 0, 1.0/255))
	add("all zeros", kernels.Kernel{Kind: kernels.Tanimoto}, SparseRows(r, 9, 4, 0), SparseRows(r, 9, 4, 1))
	add("dense", OwnKernel(), DenseRows(r, 140, 9, 0), DenseRows(r, 41, 11, 0))
	add("one-hot", OwnKernel(), TableRows(r, 140, 4), TableRows(r, 41, 5))
	return all
}

// Run checks a device.
func Run(t *testing.T, device backend.Device) {
	for _, s := range append(scenarios(), otherSimilarities()...) {
		t.Run(s.name, func(t *testing.T) {
			space, err := backend.NewSpace(t.Context(), parallel.NewPool(0), s.rows, s.kernel)
			asked := s.queries
			if s.tabled {
				products := KernelTable(kernels.Kernel{Kind: kernels.Linear}, s.rows, s.rows).Dense().Float64s()
				space, err = backend.NewTableSpace(t.Context(), parallel.NewPool(0), s.rows.Rows(), products, s.kernel)
				asked = space.Rows
			}
			require.NoError(t, err)
			gram, err := device.Open(t.Context(), space, s.cacheBytes)
			require.NoError(t, err)
			defer func() { require.NoError(t, gram.Close()) }()

			c := &checker{T: t, scenario: s, asked: asked, gram: gram, random: rand.New(rand.NewPCG(3, 4)), tables: map[tableKey][]float64{}}
			other := s.kernel
			other.Gamma *= 1.5
			arithmetics := []backend.Arithmetic{{Kernel: other, Precision: backend.Double}, {Kernel: s.kernel}}
			if s.doubleOnly {
				arithmetics[1].Precision = backend.Double
			}
			for _, a := range arithmetics {
				c.expand(a)
			}
			c.lane(arithmetics)
			require.Positive(t, gram.Entries())
			c.cancelled()
		})
	}
}

type checker struct {
	*testing.T
	scenario
	asked  *matrix.Matrix // the queries as the device takes them
	gram   backend.Gram
	random *rand.Rand
	tables map[tableKey][]float64
}

type tableKey struct {
	kernel kernels.Kernel
	from   *matrix.Matrix
}

// value returns K(row i of from, row j of the space).
func (c *checker) value(kernel kernels.Kernel, from *matrix.Matrix, i, j int32) float64 {
	key := tableKey{kernel, from}
	if c.tables[key] == nil {
		c.tables[key] = KernelTable(kernel, from, c.rows).Dense().Float64s()
	}
	return c.tables[key][int(i)*c.rows.Rows()+int(j)]
}

// sum returns Σⱼ weights[j]·K(row i of from, sources[j]), and the error allowed in it.
func (c *checker) sum(a backend.Arithmetic, from *matrix.Matrix, i int32, sources []int32, weights []float64) (sum, slack float64) {
	for j, source := range sources {
		k := c.value(a.Kernel, from, i, source)
		sum += weights[j] * k
		slack += math.Abs(weights[j]) * (1 + math.Abs(k))
	}
	if a.Precision == backend.Double {
		return sum, 1e-13 * slack
	}
	return sum, 1e-5 * slack
}

func (c *checker) near(want, got, slack float64, what string) {
	if !(math.Abs(want-got) <= slack) {
		c.Fatalf("%s: got %v, want %v within %v", what, got, want, slack)
	}
}

// some returns count different numbers below n, in random order.
func (c *checker) some(count, n int) []int32 {
	numbers := buffer.Sequence(n)
	c.random.Shuffle(n, func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
	return numbers[:min(count, n)]
}

func (c *checker) normals(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = c.random.NormFloat64()
	}
	return values
}

func (c *checker) expand(a backend.Arithmetic) {
	n := c.rows.Rows()
	manyOutputs := SparseRows(c.random, n+1, n, 4) // as the class pairs of hundreds of classes
	for _, weights := range []*matrix.Matrix{DenseRows(c.random, 1, n, 0), SparseRows(c.random, 45, n, 40), manyOutputs} {
		out := c.normals(c.queries.Rows() * weights.Rows())
		require.NoError(c, c.gram.Expand(c.Context(), a, c.asked, weights, out))
		for k, got := range out {
			sources, values := weights.Row(k%weights.Rows(), nil)
			want, slack := c.sum(a, c.queries, int32(k/weights.Rows()), sources, values)
			c.near(want, got, slack, "Expand")
		}
	}
}

func (c *checker) cancelled() {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	weights := DenseRows(c.random, 1, c.rows.Rows(), 0)
	err := c.gram.Expand(ctx, backend.Arithmetic{Kernel: c.kernel}, c.asked, weights, make([]float64, c.queries.Rows()))
	require.ErrorIs(c, err, context.Canceled)
}
