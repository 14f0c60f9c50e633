package sgd

import (
	"bufio"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"gputrain/bench/internal/generate"
	"gputrain/bench/internal/harness"
	"gputrain/bench/internal/peer"
	"gputrain/matrix"
	"gputrain/model"
)

// writeDivided copies a file with every value divided by a number, and rounded to four decimals.
func writeDivided(ctx context.Context, from, to string, divisor float64) error {
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	var line []byte
	err = harness.EachRow(ctx, from, func(label float64, columns []int32, values []float64) {
		line = generate.AppendDecimal(line[:0], label)
		for k, v := range values {
			if v != 0 {
				line = generate.AppendDecimal(append(strconv.AppendInt(append(line, ' '), int64(columns[k]), 10), ':'), v/divisor)
			}
		}
		_, _ = out.Write(append(line, '\n')) // Flush returns the failure.
	})
	return errors.Join(err, out.Flush(), file.Close())
}

// objective returns H from the textbook formulas, summed over the outputs.
func objective(ctx context.Context, w peer.LinearModel, path, loss string, lambda float64) (float64, error) {
	var sum, rows, penalty float64
	scores := make([]float64, len(w.Weights))
	err := harness.EachRow(ctx, path, func(label float64, columns []int32, values []float64) {
		rows++
		for output, weights := range w.Weights {
			scores[output] = w.Bias[output]
			for k, column := range columns {
				if int(column) < len(weights) {
					scores[output] += weights[column] * values[k]
				}
			}
		}
		sum += rowLoss(loss, scores, slices.Index(w.Labels, label))
	})
	for _, weights := range w.Weights {
		penalty += floats.Dot(weights, weights)
	}
	return sum/rows + lambda*penalty, err
}

// rowLoss returns the loss of a row, given the output that stands for its class, or −1 if none does.
func rowLoss(loss string, scores []float64, own int) (sum float64) {
	if loss == "softmax" {
		return floats.LogSumExp(scores) - scores[own]
	}
	for output, margin := range scores {
		if output != own {
			margin = -margin
		}
		if loss == "hinge" {
			sum += max(0, 1-margin)
		} else {
			sum += max(0, -margin) + math.Log1p(math.Exp(-math.Abs(margin)))
		}
	}
	return sum
}

// loadOwnWeights reads a linear model, or an SVM of two classes with a linear kernel.
func loadOwnWeights(path string) (w peer.LinearModel, err error) {
	m, err := model.Load(path)
	if err != nil {
		return w, err
	}
	w.Labels, w.Bias = m.Classes.Values[m.Classes.Len()-len(m.Bias):], m.Bias
	for output := range m.Bias {
		weights := make([]float64, m.Weights.Columns())
		columns, values := m.Weights.Row(output, new([]float64))
		for k, column := range columns {
			weights[column] = values[k]
		}
		if m.Vectors != nil {
			weights = combine(m.Vectors, weights)
		}
		w.Weights = append(w.Weights, weights)
	}
	return w, nil
}

// combine returns the sum of some vectors, each times its coefficient.
func combine(vectors *matrix.Matrix, coefficients []float64) []float64 {
	sum := make([]float64, vectors.Columns())
	var scratch []float64
	for row, coefficient := range coefficients {
		columns, values := vectors.Row(row, &scratch)
		for k, column := range columns {
			sum[column] += coefficient * values[k]
		}
	}
	return sum
}
