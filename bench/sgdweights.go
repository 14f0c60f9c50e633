package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/model"
)

// eachRow passes over a file of LIBSVM text, in little memory.
func eachRow(ctx context.Context, path string, use func(label float64, columns []int32, values []float64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream := libsvm.NewStream(file, path, dataset.Options{ChunkBytes: 1 << 20})
	var scratch []float64
	for {
		chunk, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for row, label := range chunk.Labels.Values {
			columns, values := chunk.X.Row(row, &scratch)
			use(label, columns, values)
		}
	}
}

// writeDivided copies a file with every value divided by a number, and rounded to four decimals.
func writeDivided(ctx context.Context, from, to string, divisor float64) error {
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	var line []byte
	err = eachRow(ctx, from, func(label float64, columns []int32, values []float64) {
		line = appendDecimal(line[:0], label)
		for k, v := range values {
			if v != 0 {
				line = appendDecimal(append(strconv.AppendInt(append(line, ' '), int64(columns[k]), 10), ':'), v/divisor)
			}
		}
		_, _ = out.Write(append(line, '\n')) // Flush returns the failure.
	})
	return errors.Join(err, out.Flush(), file.Close())
}

// linearWeights is any contender's model: for each output, the label that it stands for, a weight for
// each index of the file, and an intercept.
type linearWeights struct {
	Labels  []float64   `json:"labels"`
	Weights [][]float64 `json:"weights"`
	Bias    []float64   `json:"bias"`
}

// objective returns H from the textbook formulas, summed over the outputs.
func (w linearWeights) objective(ctx context.Context, path, loss string, lambda float64) (float64, error) {
	var sum, rows, penalty float64
	err := eachRow(ctx, path, func(label float64, columns []int32, values []float64) {
		rows++
		for output, weights := range w.Weights {
			margin := w.Bias[output]
			for k, column := range columns {
				if int(column) < len(weights) {
					margin += weights[column] * values[k]
				}
			}
			if label != w.Labels[output] {
				margin = -margin
			}
			if loss == "hinge" {
				sum += max(0, 1-margin)
			} else {
				sum += max(0, -margin) + math.Log1p(math.Exp(-math.Abs(margin)))
			}
		}
	})
	for _, weights := range w.Weights {
		penalty += floats.Dot(weights, weights)
	}
	return sum/rows + lambda*penalty, err
}

func loadOwnWeights(path string) (w linearWeights, err error) {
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
		w.Weights = append(w.Weights, weights)
	}
	return w, nil
}

// loadLIBLINEARWeights reads a model with a bias term: a header, and then a line of weights for each index
// from 1 and one for the constant column. Two classes have one output, for the first label.
func loadLIBLINEARWeights(path string) (w linearWeights, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return w, err
	}
	numbers := func(fields string) (values []float64) {
		for field := range strings.FieldsSeq(fields) {
			value, bad := strconv.ParseFloat(field, 64)
			values, err = append(values, value), errors.Join(err, bad)
		}
		return values
	}
	header, body, _ := strings.Cut(string(text), "\nw\n")
	var constant []float64
	for line := range strings.Lines(header) {
		if key, rest, _ := strings.Cut(line, " "); key == "label" {
			w.Labels = numbers(rest)
		} else if key == "bias" {
			constant = numbers(rest)
		}
	}
	if len(w.Labels) == 2 {
		w.Labels = w.Labels[:1]
	}
	values := numbers(body)
	if err != nil || len(constant) != 1 || len(w.Labels) == 0 || len(values) == 0 || len(values)%len(w.Labels) != 0 {
		return w, fmt.Errorf("%s is not a model of LIBLINEAR", path)
	}
	lines := slices.Collect(slices.Chunk(values, len(w.Labels)))
	for output := range w.Labels {
		weights := []float64{0}
		for _, line := range lines[:len(lines)-1] {
			weights = append(weights, line[output])
		}
		w.Weights, w.Bias = append(w.Weights, weights), append(w.Bias, constant[0]*lines[len(lines)-1][output])
	}
	return w, nil
}
