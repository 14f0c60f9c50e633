package plots

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gputrain/dataset"
	"gputrain/internal/frontend/output"
	"gputrain/model"
	"gputrain/trainer"
)

// rowSource passes over the training rows.
type rowSource = func(use func(*dataset.Dataset) error) error

// Training draws a regression in one variable over its rows, and the objective by epoch for any other model.
func Training(path string, result *trainer.Result, points rowSource) output.File {
	return file(path, func() (*plot.Plot, error) {
		chart := plot.New()
		chart.Add(plotter.NewGrid())
		if column, found := onlyVariable(result.Model); found {
			return chart, drawFit(chart, result.Model, column, points)
		}
		return chart, drawObjective(chart, result)
	})
}

// onlyVariable returns the transformed column that a regression is a curve in, if there is just one.
func onlyVariable(m *model.Model) (column int32, found bool) {
	switch schema := m.Transform.Schema(); {
	case m.Task != dataset.Regress:
		return 0, false
	case m.Polynomial != nil && len(m.Polynomial.Columns) == 1:
		return m.Polynomial.Columns[0], true
	case m.Polynomial != nil || m.Training.Features != 1:
		return 0, false
	case schema != nil:
		return 0, schema.Features()[0].Role == dataset.Numeric && m.Weights.Columns() == 1
	}
	return int32(m.Weights.Columns() - 1), m.Weights.Columns() > 0 // LIBSVM text has an empty column 0.
}

// targetName returns the name of the column of labels, if the training table gave one.
func targetName(m *model.Model) string {
	if schema := m.Transform.Schema(); schema != nil && schema.Named {
		for _, column := range schema.Columns {
			if column.Role == dataset.Label {
				return column.Name
			}
		}
	}
	return "target"
}

func drawObjective(chart *plot.Plot, result *trainer.Result) error {
	chart.Title.Text = "Objective by epoch, under " + result.Model.Training.Solver
	chart.X.Label.Text, chart.Y.Label.Text = "epoch", "objective"
	var curve plotter.XYs
	for _, record := range result.History {
		if !math.IsNaN(record.Objective) && !math.IsInf(record.Objective, 0) {
			curve = append(curve, plotter.XY{X: float64(record.Epoch), Y: record.Objective})
		}
	}
	return addLine(chart, curve)
}

func drawFit(chart *plot.Plot, m *model.Model, column int32, points rowSource) error {
	marks, err := drawRows(m, column, points)
	if err != nil {
		return err
	}
	chart.Add(marks)
	chart.X.Label.Text, chart.Y.Label.Text = label(m.FeatureName(column)), label(targetName(m))
	chart.Title.Text = chart.Y.Label.Text + " by " + chart.X.Label.Text
	if m.Polynomial != nil {
		chart.Title.Text += fmt.Sprintf(", with a polynomial of degree %d", m.Polynomial.Degree)
		return addLine(chart, fittedCurve(m))
	}
	chart.Title.Text += ", with a straight line"
	if marks.Len() == 0 {
		return nil
	}
	centre, spread := m.Transform.Scaling().Of(column)
	at := func(x float64) plotter.XY {
		return plotter.XY{X: x, Y: m.Bias[0] + m.Weights.At(0, int(column))*(x-centre)/spread}
	}
	left, right, _, _ := marks.DataRange()
	return addLine(chart, plotter.XYs{at(left), at(right)})
}

func addLine(chart *plot.Plot, curve plotter.XYs) error {
	line, err := plotter.NewLine(curve)
	if err != nil {
		return err
	}
	line.Color, line.Width = plotutil.DarkColors[0], vg.Points(1.5)
	chart.Add(line)
	return nil
}

// drawRows marks the rows, or evenly many of them, in the units that they were read in.
func drawRows(m *model.Model, column int32, points rowSource) (*plotter.Scatter, error) {
	const mostMarks = 5000
	stride, seen := 1+m.Training.Rows/mostMarks, 0
	centre, spread := m.Transform.Scaling().Of(column)
	var marks plotter.XYs
	err := points(func(chunk *dataset.Dataset) error {
		x, _, err := m.Transform.Apply(context.Background(), chunk, 1)
		for row := 0; err == nil && row < chunk.Rows(); row, seen = row+1, seen+1 {
			if seen%stride == 0 {
				mark := plotter.XY{X: centre, Y: chunk.Labels.Values[row]}
				columns, values := x.Row(row, new([]float64))
				if k := slices.Index(columns, column); k >= 0 {
					mark.X += spread * values[k]
				}
				marks = append(marks, mark)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	scatter, err := plotter.NewScatter(marks)
	if err == nil {
		scatter.GlyphStyle = draw.GlyphStyle{Color: plotutil.DarkColors[2], Radius: 2, Shape: draw.CircleGlyph{}}
	}
	return scatter, err
}

// fittedCurve samples a polynomial in one variable over the range of its training rows.
func fittedCurve(m *model.Model) plotter.XYs {
	const samples = 400
	p := m.Polynomial
	centre, spread := m.Transform.Scaling().Of(p.Columns[0])
	expander, terms := p.NewExpander(), make([]float64, p.Terms())
	places, weights := m.Weights.Row(0, new([]float64))
	curve := make(plotter.XYs, samples+1)
	for i := range curve {
		x := p.Centre[0] + p.Reach[0]*(2*float64(i)/samples-1)
		expander.Expand(p.Columns, []float64{x}, terms)
		curve[i] = plotter.XY{X: centre + spread*x, Y: m.Bias[0]}
		for k, place := range places {
			curve[i].Y += weights[k] * terms[place]
		}
	}
	return curve
}
