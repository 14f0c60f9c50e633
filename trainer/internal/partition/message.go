// Package partition trains on rows that lie in partitions on other machines. It has both ends of the exchange, and
// no transport: the client's Ask delivers its bytes.
//
// A round is a setup, a query and the merged answers of all partitions. The setup says all that a partition must
// know, and stays the same over many rounds. So an answer depends on its setup and its query alone, and a
// partition that is lost can be made again anywhere.
package partition

import (
	"errors"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/internal/wire"
)

// setup has a Template, or else a Recipe. With that alone it asks for a survey, and with a model for sums.
type setup struct {
	Schema   *dataset.Schema // how to read a table
	Template *prepare.Template
	Recipe   *prepare.Recipe

	Epsilon   float64
	Linear    *linearSetup
	Landmarks *landmarkSetup
}

// linearSetup is all that the layout of a linear model's weights depends on, but for the loss and the penalty.
type linearSetup struct {
	Survey      *sgd.Survey
	Lambdas     []float64
	NoIntercept bool
	Epochs      int
}

type landmarkSetup struct {
	Landmarks rows
	Kernel    kernels.Kernel
	Centre    float64
}

// rows is a matrix in the form that travels.
type rows struct {
	Count, Columns int
	Singles        []float32
	Doubles        []float64
	Sparse         *matrix.CSR
}

func rowsOf(m *matrix.Matrix) rows {
	return rows{m.Rows(), m.Columns(), m.Singles(), m.Doubles(), m.Sparse()}
}

func (r rows) matrix() (*matrix.Matrix, error) {
	switch {
	case r.Sparse != nil:
		return matrix.NewSparse(r.Columns, *r.Sparse)
	case r.Singles != nil:
		return matrix.FromValues(r.Count, r.Columns, r.Singles)
	}
	return matrix.FromValues(r.Count, r.Columns, r.Doubles)
}

// query asks for the sum of the losses at some weights. It is empty for counts and for a survey.
type query struct {
	Weights   []float64
	Smoothing float64
	Precision backend.Precision
	Gradient  bool
}

// answer is about so many rows. It has the parts that its setup and its query ask for.
type answer struct {
	Rows     int
	Counts   *prepare.Counts
	Survey   *sgd.Survey
	Loss     float64
	Gradient []float64
}

// Merge returns one answer for several of the same round. Their order decides its rounding.
func Merge(encoded [][]byte) ([]byte, error) {
	var sum answer
	for i, bytes := range encoded {
		next, err := wire.Decode[answer](bytes)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			sum = next
		} else if err := sum.add(&next); err != nil {
			return nil, err
		}
	}
	return wire.Encode(sum)
}

func (a *answer) add(other *answer) error {
	if (a.Counts == nil) != (other.Counts == nil) || (a.Survey == nil) != (other.Survey == nil) || len(a.Gradient) != len(other.Gradient) {
		return errors.New("the answers are not those of one round")
	}
	a.Rows += other.Rows
	a.Loss += other.Loss
	floats.Add(a.Gradient, other.Gradient)
	if a.Counts != nil {
		a.Counts.Merge(other.Counts)
	}
	if a.Survey != nil {
		a.Survey.Merge(other.Survey)
	}
	return nil
}
