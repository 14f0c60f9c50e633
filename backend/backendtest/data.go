package backendtest

import (
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"

	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/matrix"
)

// DenseRows returns rows of normal values around the offset.
func DenseRows(random *rand.Rand, rows, columns int, offset float64) *matrix.Matrix {
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = offset + random.NormFloat64()
	}
	return must(matrix.FromValues(rows, columns, values))
}

// PixelRows returns rows whose values are low plus 0 to 255 steps, often 0.
func PixelRows(random *rand.Rand, rows, columns int, low, step float64) *matrix.Matrix {
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = low + step*float64(max(0, random.IntN(320)-64))
	}
	return must(matrix.FromValues(rows, columns, values))
}

// IndicatorRows returns rows of zeros and one other value, which a few columns have more often than not.
func IndicatorRows(random *rand.Rand, rows, columns int, value float64) *matrix.Matrix {
	values := make([]float64, rows*columns)
	for i := range values {
		if random.IntN(4+i%columns) < 3 {
			values[i] = value
		}
	}
	return must(matrix.FromValues(rows, columns, values))
}

// SparseRows returns rows with up to so many non-zeros, some with none. As in text, a few columns are
// common and most are rare; column 0 is nearly always there.
func SparseRows(random *rand.Rand, rows, columns, nonZeros int) *matrix.Matrix {
	c := matrix.CSR{Start: []int{0}}
	for range rows {
		var index []int32
		for k := range random.IntN(nonZeros + 1) {
			index = append(index, int32(math.Pow(float64(columns), random.Float64())*float64(min(k, 1))))
		}
		slices.Sort(index)
		for _, column := range slices.Compact(index) {
			c.Index, c.Values = append(c.Index, column), append(c.Values, 0.5+random.NormFloat64())
		}
		c.Start = append(c.Start, len(c.Index))
	}
	return must(matrix.NewSparse(columns, c))
}

// TableRows returns rows of three numbers and of so many categories, each as ten one-hot columns.
func TableRows(random *rand.Rand, rows, categories int) *matrix.Matrix {
	const numbers, levels = 3, 10
	columns := numbers + categories*levels
	values := make([]float64, rows*columns)
	for row := range slices.Chunk(values, columns) {
		for j := range numbers {
			row[j] = random.NormFloat64()
		}
		for category := range slices.Chunk(row[numbers:], levels) {
			category[random.IntN(levels)] = 1
		}
	}
	return must(matrix.FromValues(rows, columns, values))
}

// NearCopies returns rows that copy the first ten of m in turn, with so many more columns. Most have one value
// moved, which may have been a zero, by 10⁻¹ to 10⁻⁸.
func NearCopies(random *rand.Rand, m *matrix.Matrix, rows, moreColumns int) *matrix.Matrix {
	columns := m.Columns() + moreColumns
	values := make([]float64, rows*columns)
	for i := range rows {
		row := values[i*columns:][:columns]
		for j := range m.Columns() {
			row[j] = m.At(i%10, j)
		}
		if digits := random.IntN(9); digits > 0 {
			row[random.IntN(columns)] += math.Pow10(-digits)
		}
	}
	return must(matrix.FromValues(rows, columns, values))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OwnGraph is the cosine plus a rational quadratic kernel. It has no value for a zero row.
func OwnGraph(product, squaredNormX, squaredNormZ *gorgonia.Node) (*gorgonia.Node, error) {
	node, one := gorgonia.Must, graph.Number(1)
	cosine := node(gorgonia.Div(product, node(gorgonia.Sqrt(node(gorgonia.Mul(squaredNormX, squaredNormZ))))))
	distance := node(gorgonia.Sub(node(gorgonia.Add(squaredNormX, squaredNormZ)), node(gorgonia.Add(product, product))))
	fading := node(gorgonia.Inverse(node(gorgonia.Add(one, node(gorgonia.Mul(distance, graph.Number(0.1)))))))
	return gorgonia.Add(cosine, fading)
}

// OwnKernel returns the kernel of OwnGraph.
func OwnKernel() kernels.Kernel {
	return kernels.Kernel{Kind: kernels.Own, Own: must(kernels.Graph(OwnGraph).Lower())}
}

// KernelValue computes K(row i of a, row j of b) in float64, straight from the textbook formulas. It takes
// the kind Own for OwnKernel.
func KernelValue(k kernels.Kernel, a *matrix.Matrix, i int, b *matrix.Matrix, j int) float64 {
	var scratchA, scratchB []float64
	columnsA, x := a.Row(i, &scratchA)
	columnsB, z := b.Row(j, &scratchB)
	if k.Kind == kernels.Precomputed {
		return x[j]
	}
	var dot, distance, manhattan, normX, normZ float64
	for p, q := 0, 0; p < len(x) || q < len(z); {
		inA := p < len(x) && (q == len(z) || columnsA[p] <= columnsB[q])
		inB := q < len(z) && (p == len(x) || columnsB[q] <= columnsA[p])
		var u, v float64
		if inA {
			u, p = x[p], p+1
		}
		if inB {
			v, q = z[q], q+1
		}
		dot, distance, manhattan = dot+u*v, distance+(u-v)*(u-v), manhattan+math.Abs(u-v)
		normX, normZ = normX+u*u, normZ+v*v
	}
	switch k.Kind {
	case kernels.RBF:
		return math.Exp(-k.Gamma * distance)
	case kernels.Laplacian:
		return math.Exp(-k.Gamma * manhattan)
	case kernels.Exponential:
		return math.Exp(-k.Gamma * math.Sqrt(distance))
	case kernels.Tanimoto:
		if normX+normZ == 0 {
			return 1
		}
		return dot / (normX + normZ - dot)
	case kernels.Own:
		return dot/math.Sqrt(normX*normZ) + 1/(1+distance/10)
	case kernels.Polynomial:
		return math.Pow(k.Gamma*dot+k.Coef0, float64(k.Degree))
	case kernels.Sigmoid:
		return math.Tanh(k.Gamma*dot + k.Coef0)
	}
	return dot
}

// KernelTable returns K(a, b) as a dense matrix, as a precomputed kernel takes it.
func KernelTable(k kernels.Kernel, a, b *matrix.Matrix) *matrix.Matrix {
	values := make([]float64, 0, a.Rows()*b.Rows())
	for i := range a.Rows() {
		for j := range b.Rows() {
			values = append(values, KernelValue(k, a, i, b, j))
		}
	}
	return must(matrix.FromValues(a.Rows(), b.Rows(), values))
}
