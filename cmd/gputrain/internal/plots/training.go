package plots

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gputrain/cmd/gputrain/internal/console"
	"gputrain/cmd/gputrain/internal/output"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer"
)

// Training draws a polynomial regression in one variable over its rows, which points passes over,
// and the objective by epoch for any other model.
func Training(path string, result *trainer.Result, points func(use func(*dataset.Dataset) error) error) output.File {
	return file(path, func() (*plot.Plot, error) { return drawTraining(result, points) })
}

func drawTraining(result *trainer.Result, points func(use func(*dataset.Dataset) error) error) (*plot.Plot, error) {
	chart, m := plot.New(), result.Model
	chart.Add(plotter.NewGrid())
	var curve plotter.XYs
	if m.Task == dataset.Regress && m.Polynomial != nil && len(m.Polynomial.Columns) == 1 {
		marks, err := drawRows(m, points)
		if err != nil {
			return nil, err
		}
		chart.Add(marks)
		name := console.Printable(m.FeatureName(m.Polynomial.Columns[0])) // SVG cannot hold control characters.
		chart.X.Label.Text, chart.Y.Label.Text = name, "target"
		curve = fittedCurve(m)
	} else {
		chart.X.Label.Text, chart.Y.Label.Text = "epoch", "objective"
		for _, record := range result.History {
			if h := record.Objective; !math.IsNaN(h) && !math.IsInf(h, 0) {
				curve = append(curve, plotter.XY{X: float64(record.Epoch), Y: h})
			}
		}
	}
	line, err := plotter.NewLine(curve)
	if err != nil {
		return nil, err
	}
	line.Color, line.Width = plotutil.DarkColors[0], vg.Points(1.5)
	chart.Add(line)
	return chart, nil
}

// drawRows marks the rows, or evenly many of them, in the units that they were read in.
func drawRows(m *model.Model, points func(use func(*dataset.Dataset) error) error) (*plotter.Scatter, error) {
	const mostMarks = 5000
	column, stride, seen := m.Polynomial.Columns[0], 1+m.Training.Rows/mostMarks, 0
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
