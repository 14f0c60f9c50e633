package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"

	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// scoreGrid is a plotter.GridXYZ over the values that were tried on a search's first two axes, for the
// best model. A cell shows the best candidate over any further axis, preferring those that saw more rows and folds.
type scoreGrid struct {
	values [2][]float64
	cells  map[[2]int]*search.Candidate
	sign   float64 // that makes a higher score better
}

func newScoreGrid(t *trainer.Tuning) *scoreGrid {
	g := &scoreGrid{values: [2][]float64{nil, {0}}, cells: map[[2]int]*search.Candidate{}, sign: t.Metric.Kind().Merit(1)}
	axes := t.Axes[:min(2, len(t.Axes))]
	candidates := slices.DeleteFunc(slices.Clone(t.Candidates), func(c *search.Candidate) bool { return c.Model != t.Best.Model })
	for k, axis := range axes {
		g.values[k] = nil
		for _, c := range candidates {
			g.values[k] = append(g.values[k], c.Point[axis.Parameter])
		}
		g.values[k] = slices.Compact(slices.Sorted(slices.Values(g.values[k])))
	}
	for _, c := range candidates {
		var cell [2]int
		for k, axis := range axes {
			cell[k] = slices.Index(g.values[k], c.Point[axis.Parameter])
		}
		if !math.IsNaN(c.Mean.Chosen) && (c == t.Best || g.outranks(c, g.cells[cell])) {
			g.cells[cell] = c
		}
	}
	return g
}

func (g *scoreGrid) outranks(c, shown *search.Candidate) bool {
	if shown == nil {
		return true
	}
	rows := func(c *search.Candidate) int { return cmp.Or(c.Rows, math.MaxInt) }
	return cmp.Or(
		cmp.Compare(rows(c), rows(shown)),
		cmp.Compare(len(c.Scores), len(shown.Scores)),
		cmp.Compare(g.sign*c.Mean.Chosen, g.sign*shown.Mean.Chosen),
	) > 0
}

func (g *scoreGrid) Dims() (columns, rows int) { return len(g.values[0]), len(g.values[1]) }
func (g *scoreGrid) X(column int) float64      { return float64(column) }
func (g *scoreGrid) Y(row int) float64         { return float64(row) }

// Z is the share of the cells that score no better, so that a few hopeless ones do not wash out the rest.
func (g *scoreGrid) Z(column, row int) float64 {
	c := g.cells[[2]int{column, row}]
	if c == nil {
		return math.NaN()
	}
	behind := 0
	for _, other := range g.cells {
		if g.sign*other.Mean.Chosen <= g.sign*c.Mean.Chosen {
			behind++
		}
	}
	return float64(behind) / float64(len(g.cells))
}

// HeatMap draws the scores of a search over its first two axes.
func HeatMap(path string, t *trainer.Tuning) output.File {
	return file(path, func() (*plot.Plot, error) { return drawHeatMap(t), nil })
}

func drawHeatMap(t *trainer.Tuning) *plot.Plot {
	g, p := newScoreGrid(t), plot.New()
	how := "Cross-validated"
	if len(t.Folds) == 1 {
		how = "Validation"
	}
	p.Title.Text = fmt.Sprintf("%s %s of %s\nbest: %s", how, t.Metric, label(targetName(t.Final.Model)), t.Best.Describe())

	heat := plotter.NewHeatMap(g, moreland.SmoothBlueRed().Palette(64))
	heat.Min, heat.Max, heat.NaN = -0.25, 1.25, color.White // The palette's ends are too dark to write on.
	p.Add(heat)

	const mostLabelled = 16 // cells along an axis
	var labels plotter.XYLabels
	dropped := false
	for column := range g.values[0] {
		for row := range g.values[1] {
			if c := g.cells[[2]int{column, row}]; c != nil && max(len(g.values[0]), len(g.values[1])) <= mostLabelled {
				label := report.FormatScore(t.Metric, c.Mean.Chosen)
				if c.Rows > 0 || len(c.Scores) < len(t.Folds) {
					label, dropped = "("+label+")", true
				}
				labels.XYs = append(labels.XYs, plotter.XY{X: g.X(column), Y: g.Y(row)})
				labels.Labels = append(labels.Labels, label)
			}
		}
	}
	if written, err := plotter.NewLabels(labels); err == nil && labels.Len() > 0 {
		for i := range written.TextStyle {
			style := &written.TextStyle[i]
			style.XAlign, style.YAlign, style.Font.Size = text.XCenter, text.YCenter, 8
		}
		p.Add(written)
	}
	if dropped {
		p.Title.Text += "\n(in brackets: dropped after a sample of the rows, or the first folds)"
	}

	for k, side := range []*plot.Axis{&p.X, &p.Y} {
		var ticks plot.ConstantTicks
		for i := 0; k < len(t.Axes) && i < len(g.values[k]); i += 1 + len(g.values[k])/mostLabelled {
			side.Label.Text = t.Axes[k].Parameter.String()
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: fmt.Sprintf("%.3g", g.values[k][i])})
		}
		side.Tick.Marker = ticks
	}
	return p
}
