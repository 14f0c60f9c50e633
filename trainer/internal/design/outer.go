package design

import (
	"context"

	"gputrain/internal/symmetric"
)

// vectorGain is how many times faster a multiply-add is in a matrix product than in a loop over a row.
const vectorGain = 12

// Term is a row x, extended to a = (x, e): e is the unit vector of one of the model's biases.
type Term struct {
	Row    int32
	Bias   int32
	Weight float64
}

// OuterCost estimates the work of one term of AddOuter, in the multiply-adds of Dot.
func (r *Rows) OuterCost() float64 { return min(r.scatterCost(), r.productCost()) }

func (r *Rows) scatterCost() float64 { return (r.Cost + 2) * (r.Cost + 2) }
func (r *Rows) productCost() float64 {
	return float64(r.Columns) * (3 + float64(r.Columns)/2/vectorGain)
}

// FactorCost is OuterCost for the factorisation of a matrix.
func FactorCost(size int) float64 {
	return float64(size) * float64(size) * (8 + float64(size)/6/vectorGain)
}

// AddOuter adds Σ weight·aaᵀ to a matrix, which has a row for each column and then one for each bias.
func (r *Rows) AddOuter(ctx context.Context, m *symmetric.Matrix, terms []Term) error {
	scatter := !r.dense && r.scatterCost() < r.productCost()
	var batch, weights []float64
	if !scatter {
		batch = make([]float64, min(symmetric.Batch, len(terms))*m.Size)
	}
	for ; len(terms) > 0 && ctx.Err() == nil; terms = terms[min(symmetric.Batch, len(terms)):] {
		clear(batch)
		weights = weights[:0]
		for k, term := range terms[:min(symmetric.Batch, len(terms))] {
			if scatter {
				r.scatterOuter(m, term)
				continue
			}
			extended := batch[k*m.Size:][:m.Size]
			r.AddTo(extended, 1, term.Row)
			extended[r.Columns+int(term.Bias)], weights = 1, append(weights, term.Weight)
		}
		if err := m.AddOuter(ctx, batch, weights); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// scatterOuter adds a sparse term to the upper triangle, or to both if its columns are in no order.
func (r *Rows) scatterOuter(m *symmetric.Matrix, term Term) {
	bias := r.Columns + int(term.Bias)
	columns, values := r.Row(term.Row)
	values = values[:len(columns)]
	for k, column := range columns {
		row, weight := m.Row(int(column)), term.Weight*values[k]
		first := 0
		if r.rising {
			first = k
		}
		for j := first; j < len(columns); j++ {
			row[columns[j]] += weight * values[j]
		}
		row[bias] += weight
	}
	m.Row(bias)[bias] += term.Weight
}
