package learned

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
)

const (
	// smoothing is added to each squared distance. The kernel then has a slope at distance 0, and its root
	// does not magnify float32's errors.
	smoothing = 1e-4
	// leastPenalty keeps the system positive definite, however heavy a row is.
	leastPenalty = 1e-3
	// batchSums is about the most sums that the slopes hold at once.
	batchSums = 1 << 21
)

// smoothExponential is exp(−√(‖x − z‖² + smoothing)), from x·z, ‖x‖² and ‖z‖².
func smoothExponential(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	must := gorgonia.Must
	norms, products := must(gorgonia.Add(inputs[1], inputs[2])), must(gorgonia.Mul(inputs[0], graph.Number(2)))
	squared := must(gorgonia.Abs(must(gorgonia.Sub(norms, products)))) // Rounding may leave it below 0.
	distance := must(gorgonia.Sqrt(must(gorgonia.Add(squared, graph.Number(smoothing)))))
	return gorgonia.Exp(must(gorgonia.Neg(distance)))
}

// ridge fits kernel ridge regressions to a fixed number of rows.
type ridge struct {
	pool   *parallel.Pool
	device backend.Device
	// slope is the kernel's derivative in x·z. The kernel depends on the distance alone, so its gradient in x
	// is slope(x, z)·(z − x).
	kernel, slope kernels.Kernel
	system        *symmetric.Matrix
}

func newRidge(pool *parallel.Pool, device backend.Device, rows int) (*ridge, error) {
	program, err := graph.Differentiate(smoothExponential, "product", "squared_norm_x", "squared_norm_z")
	if err != nil {
		return nil, err
	}
	return &ridge{
		pool: pool, device: device, system: symmetric.New(pool, rows),
		kernel: kernels.Kernel{Kind: kernels.Own, Own: program.Only(0)},
		slope:  kernels.Kernel{Kind: kernels.Own, Own: program.Only(1)},
	}, nil
}

// fit is the function means[o] + Σᵢ coefficients[o][i]·K(x, row i), for each output o.
type fit struct {
	*examples
	means        []float64
	coefficients [][]float64
}

// sums evaluates weighted sums of a kernel at queries, as backend.Gram's Expand does.
type sums func(queries, weights *matrix.Matrix, out []float64) error

// withSums makes rows resident on the device while use runs.
func (r *ridge) withSums(ctx context.Context, e *examples, kernel kernels.Kernel, use func(sums) error) error {
	x, err := e.matrix()
	if err != nil {
		return err
	}
	space, err := backend.NewSpace(ctx, r.pool, x, kernel)
	if err != nil {
		return err
	}
	gram, err := r.device.Open(ctx, space, 1)
	if err != nil {
		return err
	}
	err = use(func(queries, weights *matrix.Matrix, out []float64) error {
		return gram.Expand(ctx, backend.Arithmetic{Kernel: kernel}, queries, weights, out)
	})
	return errors.Join(err, gram.Close())
}

// fit minimises Σᵢ weightᵢ·(f(rowᵢ) − targetᵢ)² + penalty·‖f‖². It also returns each held-out row's squared
// error, summed over the outputs.
func (r *ridge) fit(ctx context.Context, fitted, heldOut *examples) (f *fit, squaredErrors []float64, err error) {
	err = r.withSums(ctx, fitted, r.kernel, func(sum sums) (err error) {
		if err := r.factor(ctx, fitted, sum); err != nil {
			return err
		}
		f = r.solve(fitted)
		squaredErrors, err = f.squaredErrors(heldOut, sum)
		return err
	})
	return f, squaredErrors, err
}

// factor factors the kernel matrix of some rows, with the penalty on its diagonal.
func (r *ridge) factor(ctx context.Context, e *examples, sum sums) error {
	x, err := e.matrix()
	if err != nil {
		return err
	}
	identity, err := model.UnitRows(e.rows(), buffer.Sequence(e.rows()))
	if err != nil {
		return err
	}
	if err := sum(x, identity, r.system.Values); err != nil {
		return err
	}
	for i, weight := range e.weights {
		r.system.Row(i)[i] += max(leastPenalty, penalty/weight)
	}
	return r.system.Factor(ctx)
}

func (r *ridge) solve(e *examples) *fit {
	outputs := len(e.targets[0])
	f := &fit{examples: e, means: make([]float64, outputs), coefficients: make([][]float64, outputs)}
	r.pool.Do(outputs, 1, func(output, _ int) {
		targets := make([]float64, e.rows())
		for i := range targets {
			targets[i] = e.targets[i][output]
		}
		f.means[output] = floats.Dot(targets, e.weights) / floats.Sum(e.weights)
		floats.AddConst(-f.means[output], targets)
		r.system.Solve(targets)
		f.coefficients[output] = targets
	})
	return f
}

func (f *fit) squaredErrors(e *examples, sum sums) ([]float64, error) {
	outputs := len(f.means)
	x, err := e.matrix()
	if err != nil {
		return nil, err
	}
	coefficients, err := matrix.FromValues(outputs, f.rows(), slices.Concat(f.coefficients...))
	if err != nil {
		return nil, err
	}
	values := make([]float64, e.rows()*outputs)
	if err := sum(x, coefficients, values); err != nil {
		return nil, err
	}
	squares := make([]float64, e.rows())
	for i, targets := range e.targets {
		for output, target := range targets {
			miss := f.means[output] + values[i*outputs+output] - target
			squares[i] += miss * miss
		}
	}
	return squares, nil
}

// meanSquaredSlopes returns, for each column j, the weighted mean of (∂f/∂xⱼ)² over some rows, summed over
// the outputs. With sᵢ = coefficientᵢ·slope(x, zᵢ), that derivative is Σᵢ sᵢ·zᵢⱼ − xⱼ·Σᵢ sᵢ.
func (r *ridge) meanSquaredSlopes(ctx context.Context, f *fit, at *examples) ([]float64, error) {
	x, err := at.matrix()
	if err != nil {
		return nil, err
	}
	terms, err := f.slopeTerms()
	if err != nil {
		return nil, err
	}
	batchRows := min(at.rows(), max(1, batchSums/terms.Rows()))
	totals, squares := make([]float64, batchRows*terms.Rows()), make([]float64, f.columns)
	err = r.withSums(ctx, f.examples, r.slope, func(sum sums) error {
		for batch := range slices.Chunk(buffer.Sequence(at.rows()), batchRows) {
			if err := sum(x.Take(batch), terms, totals[:len(batch)*terms.Rows()]); err != nil {
				return err
			}
			for i, row := range batch {
				addSquaredSlopes(squares, totals[i*terms.Rows():][:terms.Rows()], at, int(row))
			}
		}
		return nil
	})
	floats.Scale(1/floats.Sum(at.weights), squares)
	return squares, err
}

// addSquaredSlopes adds those at one row, from its sums of the slopeTerms, which it overwrites.
func addSquaredSlopes(squares, totals []float64, at *examples, row int) {
	columns, values := at.x.Row(row)
	for ofOutput := range slices.Chunk(totals, at.columns+1) {
		slopes, total := ofOutput[:at.columns], ofOutput[at.columns]
		for k, value := range values {
			slopes[columns[k]] -= value * total
		}
		for column, slope := range slopes {
			squares[column] += at.weights[row] * slope * slope
		}
	}
}

// slopeTerms returns the weights of the kernel sums behind the slopes. Each output has a row of
// coefficientᵢ·zᵢⱼ for each column j, and then a row of the coefficients.
func (f *fit) slopeTerms() (*matrix.Matrix, error) {
	byColumn := f.transposedWithOnes()
	entries := len(f.coefficients) * len(byColumn.Values)
	terms := matrix.CSR{Start: []int{0}, Index: make([]int32, 0, entries), Values: make([]float64, 0, entries)}
	for _, coefficients := range f.coefficients {
		for _, end := range byColumn.Start[1:] {
			terms.Start = append(terms.Start, len(terms.Index)+end)
		}
		terms.Index = append(terms.Index, byColumn.Index...)
		for k, row := range byColumn.Index {
			terms.Values = append(terms.Values, coefficients[row]*byColumn.Values[k])
		}
	}
	return matrix.NewSparse(f.rows(), terms)
}

// transposedWithOnes returns the columns as rows, and after them a row of ones.
func (e *examples) transposedWithOnes() matrix.CSR {
	start := make([]int, e.columns+2)
	for column, count := range append(e.nonZeros(), float64(e.rows())) {
		start[column+1] = start[column] + int(count)
	}
	entries := start[e.columns+1]
	transposed := matrix.CSR{Start: start, Index: make([]int32, entries), Values: make([]float64, entries)}
	next := slices.Clone(start)
	add := func(column int32, row int, value float64) {
		transposed.Index[next[column]], transposed.Values[next[column]] = int32(row), value
		next[column]++
	}
	for row := range e.rows() {
		columns, values := e.x.Row(row)
		for k, value := range values {
			add(columns[k], row, value)
		}
		add(int32(e.columns), row, 1)
	}
	return transposed
}
