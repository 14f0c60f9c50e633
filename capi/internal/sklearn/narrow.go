package sklearn

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/internal/hugepage"
	"gputrain/matrix"
	"gputrain/model"
)

// Narrowing leaves the columns that some sparse rows do not use out of a partial_fit. Hashed text has a million
// columns, of which one call uses a few thousand.
//
// Only the penalty moves the weights of those columns, and an L2 penalty shrinks them all by one factor. So one
// empty column, the last, stands for them all. Its weight is their length, which also keeps the objective.
type Narrowing struct {
	used    []int32   // by narrow column: the user's
	idle    []float64 // the weights by output, with zeros in the used columns
	lengths []float64 // of each output's idle weights
}

// Narrow changes the rows, and the linear model to start from, into narrow ones. It returns nil if it does not apply.
func (s *SGD) Narrow(data *dataset.Dataset, start *model.Model) (n *Narrowing, err error) {
	rows, weights := data.X.Sparse(), start.Weights.Doubles()
	shrinksAlike := s.Penalty == "l2" || s.Penalty == ""
	if !s.Partial || !shrinksAlike || rows == nil || weights == nil || start.Weights.Columns() != data.X.Columns() {
		return nil, nil
	}
	width := data.X.Columns()
	n = &Narrowing{idle: hugepage.Make[float64](len(weights))}
	copy(n.idle, weights)
	index := n.renumber(rows.Index, width)

	var narrow []float64
	for output := range start.Weights.Rows() {
		idle := n.idle[output*width:][:width]
		for _, column := range n.used {
			narrow, idle[column] = append(narrow, idle[column]), 0
		}
		length := float64(float32(math.Sqrt(floats.Dot(idle, idle)))) // as the solver will hold it
		narrow, n.lengths = append(narrow, length), append(n.lengths, length)
	}
	if start.Weights, err = matrix.FromValues(len(n.lengths), len(n.used)+1, narrow); err != nil {
		return nil, err
	}
	data.X, err = matrix.NewSparse(len(n.used)+1, matrix.CSR{Start: rows.Start, Index: index, Values: rows.Values})
	return n, err
}

// renumber finds the used columns, and returns the place among them of each column of an index.
func (n *Narrowing) renumber(index []int32, width int) []int32 {
	places := make([]int32, width)
	for _, column := range index {
		places[column] = 1
	}
	for column, isUsed := range places {
		if isUsed == 1 {
			places[column], n.used = int32(len(n.used)), append(n.used, int32(column))
		}
	}
	renumbered := make([]int32, len(index))
	for k, column := range index {
		renumbered[k] = places[column]
	}
	return renumbered
}

// Widen gives a model of the narrow rows a weight for each of the user's columns.
func (n *Narrowing) Widen(m *model.Model) (err error) {
	width := len(n.idle) / len(n.lengths)
	var scratch []float64
	for output, length := range n.lengths {
		wide := n.idle[output*width:][:width]
		if length > 0 {
			floats.Scale(m.Weights.At(output, len(n.used))/length, wide)
		}
		places, weights := m.Weights.Row(output, &scratch)
		for k, place := range places {
			if int(place) < len(n.used) {
				wide[n.used[place]] = weights[k]
			}
		}
	}
	m.Weights, err = matrix.FromValues(len(n.lengths), width, n.idle)
	return err
}
