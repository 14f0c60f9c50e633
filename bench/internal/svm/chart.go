package svm

import (
	"errors"
	"io"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// WriteChart draws the kernel SVM's training times as SVG: a line for each case, and on it a mark
// for each contender that finished, on a logarithmic scale.
func (f *Findings) WriteChart(w io.Writer) error {
	if f == nil || len(f.Cases) == 0 {
		return errors.New("there are no training times to draw")
	}
	cases := slices.Clone(f.Cases)
	slices.Reverse(cases) // The first goes on top.

	chart := plot.New()
	chart.X.Label.Text = "seconds to train"
	chart.X.Scale, chart.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	// On the left, the labels have room to grow where a viewer substitutes a wider font.
	chart.Legend.Top, chart.Legend.Left, chart.Legend.Padding = true, true, 2
	chart.Add(plotter.NewGrid())
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	chart.NominalY(names...)
	chart.Y.Padding = 12

	series := 0
	for i, first := range cases[0].Results {
		var points plotter.XYs
		for line, c := range cases {
			if result := c.Results[i]; result.Status.finished() && result.TrainSeconds > 0 {
				points = append(points, plotter.XY{X: result.TrainSeconds, Y: float64(line)})
			}
		}
		if len(points) == 0 {
			continue
		}
		marks, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		marks.GlyphStyle = draw.GlyphStyle{Color: plotutil.DarkColors[i%len(plotutil.DarkColors)], Radius: 4, Shape: draw.CircleGlyph{}}
		if first.Peer {
			marks.Shape = plotutil.Shape(i)
		}
		chart.Add(marks)
		chart.Legend.Add(first.Contender, marks)
		series++
	}
	if series == 0 {
		return errors.New("there are no training times to draw")
	}
	// The legend gets lines of its own above the cases.
	lines := float64(len(cases)) + 0.7*float64(series)
	chart.X.Min, chart.X.Max, chart.Y.Min, chart.Y.Max = chart.X.Min/3, chart.X.Max*3, -0.5, lines-0.5
	svg, err := chart.WriterTo(7*vg.Inch, vg.Points(50+20*lines), "svg")
	if err != nil {
		return err
	}
	_, err = svg.WriteTo(w)
	return err
}
