package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/model/onnx/internal/tensors"
)

// widthOf returns the number of columns in a transformed row.
func widthOf(m *model.Model) int {
	width := m.Transform.Width()
	switch {
	case m.Vectors != nil:
		width = max(width, m.Vectors.Columns())
	case m.Polynomial == nil:
		width = max(width, m.Weights.Columns())
	case len(m.Polynomial.Columns) > 0:
		width = max(width, int(slices.Max(m.Polynomial.Columns))+1)
	}
	return max(width, 1)
}

// takesMatrix reports whether the features are numbers without names, which go in as one input.
func takesMatrix(schema *dataset.Schema) bool {
	encoded := func(c *dataset.Column) bool { return c.Role != dataset.Numeric }
	return schema == nil || !schema.Named && !slices.ContainsFunc(schema.Features(), encoded)
}

// inputsOf returns X, or an input for each feature of a table.
func inputsOf(m *model.Model, width int) (inputs []tensors.Port, err error) {
	if err := checkRoom(width, tensors.Double); err != nil { // Scaling and weights have a number for each column.
		return nil, err
	}
	schema := m.Transform.Schema()
	if takesMatrix(schema) {
		x := tensors.Port{Name: "X", Type: tensors.Double, Shape: []int{tensors.Rows, width}, Doc: "the features"}
		if m.Kernel.Kind == kernels.Precomputed {
			x.Doc = "kernel values, in the columns of the training rows"
		} else if m.Training.Format == dataset.FormatLIBSVM {
			x.Doc = "the features, with feature N in column N from 0"
		}
		return []tensors.Port{x}, nil
	}
	features := schema.Features()
	if len(features) == 0 {
		return nil, errors.New("the model has no features")
	}
	names := inputNames(dataset.Names(features))
	for j, feature := range features {
		input := tensors.Port{Name: value(names[j]), Type: tensors.Double, Shape: []int{tensors.Rows, 1}}
		switch feature.Role {
		case dataset.Text:
			return nil, fmt.Errorf("the column %q is free text, which ONNX's operators cannot split into the same words", feature.Name)
		case dataset.Categorical:
			input.Type, input.Doc = tensors.String, "a category"
		case dataset.Date:
			input.Doc = "seconds since 1970"
		case dataset.TimeOfDay:
			input.Doc = "seconds since midnight"
		default:
			input.Doc = "a number"
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// inputNames returns the names of the columns, changed where one is that of an output or of an earlier column.
func inputNames(columns []string) []string {
	taken := map[string]bool{"": true, labelOutput: true, scoresOutput: true, probabilitiesOutput: true}
	names := slices.Clone(columns)
	var clashing []int
	for j, name := range names {
		if taken[name] {
			clashing = append(clashing, j)
		}
		taken[name] = true
	}
	for _, j := range clashing {
		for taken[names[j]] {
			names[j] += "_input"
		}
		taken[names[j]] = true
	}
	return names
}

// transform does what the model's Transform does.
func (e *exporter) transform(inputs []value) value {
	x, schema := inputs[0], e.model.Transform.Schema()
	if !takesMatrix(schema) {
		x = e.encode(inputs)
	}
	if schema != nil {
		x = e.fill(x)
	}
	if e.model.Transform.Rescales() {
		x = e.scale(e.clip(x))
	}
	return x
}

// encode turns a table's cells into numbers. A missing number or date is NaN.
func (e *exporter) encode(inputs []value) value {
	var parts []value
	for j, encoding := range e.model.Transform.Encodings() {
		switch {
		case encoding.Width == 0:
		case encoding.Role == dataset.Categorical:
			codes := e.Lookup(inputs[j], encoding.Spellings, encoding.Codes)
			parts = append(parts, e.oneHot(codes, encoding.Width))
		case encoding.HoldsDates():
			parts = append(parts, e.dateFeatures(inputs[j], encoding.Calendar)...)
		default:
			parts = append(parts, inputs[j])
		}
	}
	if spare := e.width - e.model.Transform.Width(); spare > 0 { // As where no feature has a column.
		shape := e.Mul(e.Op("Shape", inputs[0]), e.Integers(1, spare))
		parts = append(parts, e.Op("Expand", e.Number(0), shape))
	}
	return e.Concat(1, parts...)
}

func (e *exporter) fill(x value) value {
	fill := make([]float64, 0, e.width)
	for _, encoding := range e.model.Transform.Encodings() {
		fill = append(fill, slices.Repeat([]float64{encoding.Fill}, encoding.Width)...)
	}
	return e.Where(e.Op("IsNaN", x), tensors.Constant(e.Graph, fill[:e.width]), x)
}

// oneHot turns a column of integers into so many columns of 0 and 1.
func (e *exporter) oneHot(codes value, count int) value {
	every := make([]int, count)
	for code := range every {
		every[code] = code
	}
	return e.Indicator("Equal", codes, e.Integers(every...))
}

func (e *exporter) clip(x value) value {
	clips := e.model.Transform.Scaling().Clips
	if len(clips) == 0 {
		return x
	}
	below, above := slices.Repeat([]float64{math.Inf(-1)}, e.width), slices.Repeat([]float64{math.Inf(1)}, e.width)
	low, high := make([]float64, e.width), make([]float64, e.width)
	for _, c := range clips {
		below[c.Column], low[c.Column], high[c.Column], above[c.Column] = c.Below, c.Low, c.High, c.Above
	}
	clipped := e.Where(e.Op("Less", x, tensors.Constant(e.Graph, below)), tensors.Constant(e.Graph, low), x)
	clipped = e.Where(e.Op("Greater", x, tensors.Constant(e.Graph, above)), tensors.Constant(e.Graph, high), clipped)
	return e.Add(clipped, e.Mul(x, e.Number(0))) // An infinity stays an error.
}

func (e *exporter) scale(x value) value {
	scaling := e.model.Transform.Scaling()
	centre, spread := make([]float64, e.width), make([]float64, e.width)
	for column := range centre {
		centre[column], spread[column] = scaling.Of(int32(column))
		if scaling.Drops(int32(column)) {
			spread[column] = math.Inf(1)
		}
	}
	if slices.ContainsFunc(centre, func(c float64) bool { return c != 0 }) {
		x = e.Sub(x, tensors.Constant(e.Graph, centre))
	}
	return e.Div(x, tensors.Constant(e.Graph, spread))
}
