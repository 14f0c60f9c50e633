package plots

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"gputrain/internal/frontend/output"
	"gputrain/trainer/explain"
)

// Importances draws a bar for each of the most important columns.
func Importances(path string, result *explain.Result) output.File {
	return file(path, func() (*plot.Plot, error) { return drawImportances(result) })
}

func drawImportances(result *explain.Result) (*plot.Plot, error) {
	const mostBars = 25
	chart, shown := plot.New(), result.Columns[:min(len(result.Columns), mostBars)]
	chart.Title.Text = "Permutation importance"
	if len(shown) < len(result.Columns) {
		chart.Title.Text += fmt.Sprintf(": the first %d of %d columns", len(shown), len(result.Columns))
	}
	chart.X.Label.Text = fmt.Sprintf("how much worse the %s gets when the column is shuffled", result.Metric)

	var names []string
	var lengths plotter.Values
	var ends struct {
		plotter.XYs
		plotter.XErrors
	}
	for _, column := range slices.Backward(shown) {
		ends.XYs = append(ends.XYs, plotter.XY{X: column.Importance, Y: float64(len(names))})
		ends.XErrors = append(ends.XErrors, struct{ Low, High float64 }{column.Spread, column.Spread})
		names, lengths = append(names, label(column.Column)), append(lengths, column.Importance)
	}
	bars, err := plotter.NewBarChart(lengths, 7*vg.Centimeter/vg.Length(max(len(shown), 8)))
	if err != nil {
		return nil, err
	}
	bars.Horizontal, bars.Color, bars.LineStyle.Width = true, plotutil.SoftColors[2], 0
	spreads, err := plotter.NewXErrorBars(ends)
	if err != nil {
		return nil, err
	}
	grid := plotter.NewGrid()
	grid.Horizontal.Color = nil
	chart.Add(grid, bars, spreads)
	chart.NominalY(names...)
	return chart, nil
}
