package onnx

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model/onnx/internal/tensors"
)

// kernelValues returns the kernel at each row of x and each of the model's vectors.
func (e *exporter) kernelValues(ctx context.Context, x value) (value, error) {
	kernel, vectors := e.model.Kernel, e.model.Vectors
	e.widest = max(e.widest, vectors.Rows())
	program, err := kernel.Program()
	if err != nil {
		return "", err
	}
	if kernel.Kind.Radial() && !staysSparse(vectors, e.width) {
		return e.radialValues(ctx, x, program)
	}
	if kernel.Kind.Similarity() == kernels.Manhattan {
		similarity, err := e.sparseManhattan(x)
		return e.run(program, []value{similarity}, kernel.Parameters()), err
	}
	product, err := e.products(x, vectors, e.width)
	if err != nil {
		return "", err
	}
	inputs := []value{product}
	if kernel.Kind.Similarity() != kernels.Product {
		inputs = append(inputs, e.squaredNorms(x), tensors.Constant(e.Graph, squaredNormsOf(vectors)))
	}
	if kernel.Kind.Similarity() == kernels.Euclidean {
		half := e.Number(0.5)
		inputs = []value{e.Sub(e.Sub(product, e.Mul(inputs[1], half)), e.Mul(inputs[2], half))}
	}
	return e.run(program, inputs, kernel.Parameters()), nil
}

func (e *exporter) squaredNorms(x value) value { return e.Sum(e.Mul(x, x), 1) }

func squaredNormsOf(m *matrix.Matrix) []float64 {
	norms := make([]float64, m.Rows())
	var scratch []float64
	for row := range norms {
		_, values := m.Row(row, &scratch)
		norms[row] = floats.Dot(values, values)
	}
	return norms
}

// sparseManhattan returns −‖x − z‖₁/2. The distance is ‖x‖₁, corrected in the columns where z has entries.
func (e *exporter) sparseManhattan(x value) (value, error) {
	corrections, err := e.overEntries(x, e.model.Vectors, func(cells, entries value) value {
		return e.Sum(e.Sub(e.Op("Abs", e.Sub(cells, entries)), e.Op("Abs", cells)), 1)
	})
	return e.Mul(e.Add(corrections, e.Sum(e.Op("Abs", x), 1)), e.Number(-0.5)), err
}

// run applies a kernel's program, whose inputs are some tensors and then some numbers. The result has the
// shape of the first tensor. What depends on the numbers alone is computed now.
func (e *exporter) run(program *graph.Program, inputs []value, numbers []float64) value {
	fixed := make([]float64, len(program.Code))
	copy(fixed[len(inputs):], numbers)
	program.Run(fixed)
	varying, values := program.Varying(len(inputs)), make([]value, len(program.Code))
	copy(values, inputs)
	operand := func(place int) value {
		if varying[place] {
			return values[place]
		}
		return e.NumberAs(e.precision, fixed[place])
	}
	for place, in := range program.Code {
		switch {
		case place < len(inputs) || !varying[place]:
		case in.Op == graph.Mul && !varying[in.A] && fixed[in.A] == 1:
			values[place] = values[in.B]
		case in.Op == graph.Mul && !varying[in.B] && fixed[in.B] == 1:
			values[place] = values[in.A]
		default:
			values[place] = e.primitive(in.Op, operand(in.A), operand(in.B))
		}
	}
	output := program.Outputs[0]
	if !program.Varying(1)[output] {
		return e.Op("Expand", operand(output), e.Op("Shape", inputs[0]))
	}
	return values[output]
}

// primitive applies one operation of a program. ONNX has each, and nearly all under the same name.
func (e *exporter) primitive(op graph.Op, a, b value) value {
	switch {
	case op == graph.GreaterEqual:
		return e.Cast(e.Op("GreaterOrEqual", a, b), e.precision)
	case op == graph.Greater || op == graph.Equal:
		return e.Cast(e.Op(op.String(), a, b), e.precision)
	case op.Operands() == 1:
		return e.Op(op.String(), a)
	}
	return e.Op(op.String(), a, b)
}

// radialValues is kernelValues for a kernel of the distance, with dense vectors.
func (e *exporter) radialValues(ctx context.Context, x value, program *graph.Program) (value, error) {
	if err := checkRoom(e.model.Vectors.Rows()*e.width, tensors.Float); err != nil {
		return "", err
	}
	space := newRadialSpace(e.model, e.width)
	single, err := space.bearsFloat32(ctx, e.model, program)
	if err != nil {
		return "", err
	}
	x = e.Mul(e.Sub(x, tensors.Constant(e.Graph, space.centre)), e.Number(space.stretch))
	if single {
		e.precision = tensors.Float
		x = e.Clip(x, -singleReach, singleReach)
	}
	if err := checkRoom(len(space.vectors), e.precision); err != nil {
		return "", err
	}
	var similarity value
	if space.manhattan() {
		similarity = e.manhattan(x, space)
	} else {
		similarity = e.euclidean(x, space)
	}
	return e.Cast(e.run(program, []value{similarity}, space.kernel.Parameters()), tensors.Double), nil
}

// euclidean returns −‖x − z‖²/2 as one product: that of (x, −‖x‖²/2, 1) and (z, 1, −‖z‖²/2).
func (e *exporter) euclidean(x value, space *radialSpace) value {
	extended := make([]float64, 0, space.count*(space.width+2))
	for i := range space.count {
		z := space.vector(i)
		extended = append(append(extended, z...), 1, -floats.Dot(z, z)/2)
	}
	x = e.Concat(1, x, e.Mul(e.squaredNorms(x), e.Number(-0.5)))
	x = e.Op("Pad", x, e.Integers(0, 0, 0, 1), e.Number(1))
	return e.Products(e.Cast(x, e.precision), e.NumbersAs(e.precision, extended, space.count, space.width+2))
}

// manhattan returns −‖x − z‖₁/2. That is no matrix product, so a row takes as many elements as all the vectors.
func (e *exporter) manhattan(x value, space *radialSpace) value {
	byColumn := make([]float64, len(space.vectors))
	for i := range space.count {
		for column, v := range space.vector(i) {
			byColumn[column*space.count+i] = v
		}
	}
	// No product gains from more rows, so this counts high enough to keep a block in the cache.
	e.widest = max(e.widest, len(byColumn)*(mostElements/cachedElements))
	differences := e.Sub(e.Unsqueeze(e.Cast(x, e.precision), 2), e.NumbersAs(e.precision, byColumn, space.width, space.count))
	return e.Mul(e.Squeeze(e.Sum(e.Op("Abs", differences), 1), 1), e.NumberAs(e.precision, -0.5))
}

// singleReach bounds the cells that are cast to float32, so that their squares are finite. In a radialSpace
// that bears float32, the kernel has faded to 0 long before.
const singleReach = 1e15

// stretchOf returns the factor for the rows under which a radial kernel has the same values with γ = ½.
func stretchOf(kernel kernels.Kernel) float64 {
	if kernel.Kind == kernels.RBF {
		return math.Sqrt(2 * kernel.Gamma)
	}
	return 2 * kernel.Gamma
}
