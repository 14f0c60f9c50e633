package secondorder

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/lbfgs"
)

// rememberedSteps is how many steps a quadratic learns from.
const rememberedSteps = 12

// quadratic is an estimate B of the Hessian: a base, and the updates of BFGS from the last steps. The base is
// the preconditioner, or else a multiple of the identity.
type quadratic struct {
	columns, used int
	// roots has, by block and by column j, the first j + 1 values in that column of the block's Cholesky factor.
	roots    [][][]float64
	identity float64

	steps, changes [][]float64 // the oldest first, with the change of the gradient over each
	updates        []update
}

// update adds factor·vector·vectorᵀ.
type update struct {
	vector []float64
	factor float64
}

func newQuadratic(o *backend.Objective, factored []*symmetric.Matrix) *quadratic {
	q := &quadratic{columns: o.Columns, used: len(o.Units) + 1, identity: 1}
	for _, block := range factored {
		root := make([][]float64, block.Size)
		for j := range root {
			root[j] = make([]float64, j+1)
			for i := range root[j] {
				root[j][i] = block.Row(i)[j]
			}
		}
		q.roots = append(q.roots, root)
	}
	return q
}

// rootOf returns the column of the base's factor for one of the flat weights, and the first place of its output.
func (q *quadratic) rootOf(place int) (column []float64, first int) {
	output, j := place/q.columns, place%q.columns
	return q.roots[output%len(q.roots)][j], place - j
}

// places yields those of so many flat weights that are no padding.
func (q *quadratic) places(count int) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for first := 0; first < count; first += q.columns {
			for place := first; place < first+q.used; place++ {
				if !yield(place) {
					return
				}
			}
		}
	}
}

// product is B·v, for a vector v that changes one value at a time. It starts at v = 0.
type product struct {
	*quadratic
	half  []float64 // the base's factor times v; or, without one, v
	parts []float64 // by update: its factor times its vector·v
}

func (q *quadratic) newProduct(size int) *product {
	return &product{q, make([]float64, size), make([]float64, len(q.updates))}
}

// add adds to one value of v.
func (p *product) add(place int, change float64) {
	if p.roots == nil {
		p.half[place] += change
	} else {
		column, first := p.rootOf(place)
		floats.AddScaled(p.half[first:][:len(column)], change, column)
	}
	for k, u := range p.updates {
		p.parts[k] += u.factor * u.vector[place] * change
	}
}

// at returns one value of B·v.
func (p *product) at(place int) (value float64) {
	if p.roots == nil {
		value = p.identity * p.half[place]
	} else {
		column, first := p.rootOf(place)
		value = floats.Dot(column, p.half[first:][:len(column)])
	}
	for k, u := range p.updates {
		value += p.parts[k] * u.vector[place]
	}
	return value
}

func (q *quadratic) times(v []float64) []float64 {
	p, result := q.newProduct(len(v)), make([]float64, len(v))
	for place := range q.places(len(v)) {
		if v[place] != 0 {
			p.add(place, v[place])
		}
	}
	for place := range q.places(len(v)) {
		result[place] = p.at(place)
	}
	return result
}

func (q *quadratic) diagonal(place int) float64 {
	value := q.identity
	if q.roots != nil {
		column, _ := q.rootOf(place)
		value = floats.Dot(column, column)
	}
	for _, u := range q.updates {
		value += u.factor * u.vector[place] * u.vector[place]
	}
	return value
}

// learn takes in the curvature along a step.
func (q *quadratic) learn(from, to lbfgs.Point) {
	step := floats.SubTo(make([]float64, len(to.X)), to.X, from.X)
	change := floats.SubTo(make([]float64, len(to.X)), to.Gradient, from.Gradient)
	curvature := floats.Dot(step, change)
	if !(curvature > 0) {
		return
	}
	forgotten := max(0, len(q.steps)+1-rememberedSteps)
	q.steps, q.changes = append(q.steps[forgotten:], step), append(q.changes[forgotten:], change)
	q.identity, q.updates = curvature/floats.Dot(step, step), nil
	for i, step := range q.steps {
		expected, seen := q.times(step), q.changes[i]
		if bend := floats.Dot(step, expected); bend > 0 {
			q.updates = append(q.updates, update{expected, -1 / bend}, update{seen, 1 / floats.Dot(step, seen)})
		}
	}
}

// minimum minimises the model around a point plus Σ absolute(i)·|wᵢ|, by coordinate descent.
func (q *quadratic) minimum(ctx context.Context, around lbfgs.Point, absolute func(place int) float64) []float64 {
	const fewestSweeps, mostSweeps, mostWork, negligible = 10, 2000, 5e8, 1e-6
	weights, p := slices.Clone(around.X), q.newProduct(len(around.X))
	diagonal, work := make([]float64, len(weights)), len(weights)*(1+len(q.updates))
	if q.roots != nil {
		work += len(weights) * q.used / 4
	}
	for place := range q.places(len(weights)) {
		diagonal[place] = q.diagonal(place)
	}
	total := 0.0
	for range min(mostSweeps, max(fewestSweeps, mostWork/work)) {
		gain := 0.0
		for place := range q.places(len(weights)) {
			if !(diagonal[place] > 0) {
				continue
			}
			free := weights[place] - (around.Gradient[place]+p.at(place))/diagonal[place]
			shrunk := math.Copysign(max(0, math.Abs(free)-absolute(place)/diagonal[place]), free)
			if change := shrunk - weights[place]; change != 0 {
				p.add(place, change)
				weights[place] = shrunk
				gain += diagonal[place] * change * change
			}
		}
		if total += gain; gain <= negligible*total || ctx.Err() != nil {
			break
		}
	}
	return weights
}
