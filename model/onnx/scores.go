package onnx

import (
	"context"
	"slices"

	"gputrain/model"
	"gputrain/model/onnx/internal/tensors"
)

// scores returns Weights·φ(x) + Bias for transformed rows.
func (e *exporter) scores(ctx context.Context, x value) (value, error) {
	// This is 0, but NaN in a row that is not finite. Such a row then has no scores that look valid.
	zero := e.Mul(e.Sum(x, 1), e.Number(0))
	sums, err := e.weightedSums(ctx, x, zero)
	if err != nil {
		return "", err
	}
	return e.Add(e.Add(sums, zero), tensors.Constant(e.Graph, e.model.Bias)), nil
}

func (e *exporter) weightedSums(ctx context.Context, x, zero value) (value, error) {
	m := e.model
	if m.Polynomial != nil {
		return e.products(e.terms(x, e.Add(zero, e.Number(1))), m.Weights, m.Weights.Columns())
	}
	if m.Linear() {
		weights, err := m.LinearWeights(ctx)
		if err != nil {
			return "", err
		}
		if weights != nil {
			return e.products(x, weights, e.width)
		}
	}
	if m.Vectors == nil {
		return e.products(x, m.Weights, e.width)
	}
	kernel, err := e.kernelValues(ctx, x)
	if err != nil {
		return "", err
	}
	if len(m.ClassSizes) >= leastClassesApart && !slices.Contains(m.ClassSizes, 0) {
		if weights := weightsByClass(m); weights != nil {
			return e.sumsByClass(kernel, weights), nil
		}
	}
	return e.products(kernel, m.Weights, m.Vectors.Rows())
}

// terms returns the terms of the model's polynomial. ones is a column of them.
func (e *exporter) terms(x, ones value) value {
	p := e.model.Polynomial
	if len(p.Columns) == 0 {
		return ones
	}
	chosen := e.Gather(x, tensors.Constant(e.Graph, p.Columns), 1)
	unit := e.Div(e.Sub(chosen, tensors.Constant(e.Graph, p.Centre)), tensors.Constant(e.Graph, p.Reach))
	chebyshev, twice := []value{ones, unit}, e.Add(unit, unit)
	for degree := 2; degree <= p.Degree; degree++ {
		chebyshev = append(chebyshev, e.Sub(e.Mul(twice, chebyshev[degree-1]), chebyshev[degree-2]))
	}
	factors := e.Concat(1, chebyshev...)

	// places[i][t] is the column of factors that has the i-th factor of term t. Column 0 has the ones.
	exponents := p.Exponents()
	places := make([][]int, min(p.Degree, len(p.Columns)))
	for i := range places {
		places[i] = make([]int, len(exponents))
	}
	for t, term := range exponents {
		i := 0
		for column, degree := range term {
			if degree > 0 {
				places[i][t] = 1 + (degree-1)*len(p.Columns) + column
				i++
			}
		}
	}
	terms := e.Gather(factors, e.Integers(places[0]...), 1)
	for _, next := range places[1:] {
		terms = e.Mul(terms, e.Gather(factors, e.Integers(next...), 1))
	}
	e.widest = max(e.widest, len(exponents))
	return terms
}

// leastClassesApart is the number of classes from which sumsByClass is used. A support vector has weights in
// only k − 1 of the pairs of k classes, so that takes 2/k of the arithmetic.
const leastClassesApart = 5

// rivalPlace returns the place of a rival among the classes other than own.
func rivalPlace(own, rival int) int {
	if rival > own {
		return rival - 1
	}
	return rival
}

// weightsByClass returns, for each class, the weights of its vectors: a row for each rival. It returns nil if
// a pair has a weight on a vector of a third class.
func weightsByClass(m *model.Model) [][]float64 {
	classes := len(m.ClassSizes)
	weights, start := make([][]float64, classes), make([]int, classes+1)
	for class, size := range m.ClassSizes {
		weights[class], start[class+1] = make([]float64, (classes-1)*size), start[class]+size
	}
	var scratch []float64
	for number, pair := range model.Pairs(classes) {
		vectors, values := m.Weights.Row(number, &scratch)
		for k, weight := range values {
			vector, own, rival := int(vectors[k]), pair[0], pair[1]
			if vector >= start[rival] {
				own, rival = rival, own
			}
			if vector >= start[own] && vector < start[own+1] {
				weights[own][rivalPlace(own, rival)*m.ClassSizes[own]+vector-start[own]] = weight
			} else if weight != 0 {
				return nil
			}
		}
	}
	return weights
}

// sumsByClass sums the kernel values of each class against each rival, and adds the two sums of each pair.
func (e *exporter) sumsByClass(kernel value, weights [][]float64) value {
	sizes, rivals := e.model.ClassSizes, len(weights)-1
	parts := e.SplitColumns(kernel, sizes)
	for class, part := range parts {
		parts[class] = e.Products(part, tensors.Constant(e.Graph, weights[class], rivals, sizes[class]))
	}
	var earlier, later []int
	for _, pair := range model.Pairs(len(weights)) {
		earlier = append(earlier, pair[0]*rivals+rivalPlace(pair[0], pair[1]))
		later = append(later, pair[1]*rivals+rivalPlace(pair[1], pair[0]))
	}
	sums := e.Concat(1, parts...)
	return e.Add(e.Gather(sums, e.Integers(earlier...), 1), e.Gather(sums, e.Integers(later...), 1))
}
