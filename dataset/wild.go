package dataset

import (
	"context"
	"slices"

	"gputrain/internal/columns"
	"gputrain/internal/parallel"
)

// Clip bounds a column that had wild cells in training: a few values far from all the others. It applies
// before the column is scaled.
type Clip struct {
	Column int32 `json:"column"`
	// A value under Below becomes Low, and one over Above becomes High.
	Below float64 `json:"below"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	Above float64 `json:"above"`

	Cells   int     `json:"cells"`   // how many were wild in training
	Example float64 `json:"example"` // the furthest of them
}

func (c *Clip) of(value float64) float64 {
	switch {
	case !finite(value): // It stays an error.
	case value < c.Below:
		return c.Low
	case value > c.Above:
		return c.High
	}
	return value
}

func newClip(split columns.Split, keepOutliers bool) Clip {
	tame, wild := split.Tame, split.Wild()
	c := Clip{Below: tame.Low - split.Gap, Low: tame.Low, High: tame.High, Above: tame.High + split.Gap}
	if keepOutliers {
		c.Low, c.High = c.Below, c.Above
	}
	c.Cells, c.Example = wild.Count, wild.High
	if tame.Low-wild.Low > wild.High-tame.High {
		c.Example = wild.Low
	}
	return c
}

// withClips returns d with some of its features clipped. Missing cells stay 0.
func withClips(ctx context.Context, pool *parallel.Pool, d *Dataset, clips []Clip) (_ *Dataset, err error) {
	if len(clips) == 0 {
		return d, nil
	}
	clipper, clipped := newScaler(Scaling{Clips: clips}), *d
	shape := outputShape{d.Rows(), d.X.Columns(), d.X.Stored() + d.Rows()*len(clipper.zero.columns)}
	clipped.X, err = shape.build(ctx, pool, func(i int, buffer *RowBuffer) *entries {
		features, values := d.X.Row(i, &buffer.cells)
		row := &buffer.scaled
		clipper.row(features, values, row)
		if d.Missing != nil {
			missing, _ := d.Missing.Sparse().Row(i)
			for _, feature := range missing {
				if k, found := slices.BinarySearch(row.columns, feature); found {
					row.values[k] = 0
				}
			}
		}
		return row
	})
	return &clipped, err
}

// watch adds the non-zeros of d to the histograms of the features that may have wild cells. If d is all
// of the rows, their moments rule out most features.
func (f *Fitter) watch(ctx context.Context, d *Dataset, allRows bool) error {
	var watched columns.Table[*columns.Histogram]
	watched.Cover(d.X.Columns(), d.X.Stored())
	wanted := false
	for feature, nonZeros := range f.watchable {
		if allRows && !f.judged(feature, nonZeros).MayBeWild() {
			continue
		}
		if f.histograms[feature] == nil {
			f.histograms[feature] = &columns.Histogram{}
		}
		*watched.At(feature), wanted = f.histograms[feature], true
	}
	if !wanted {
		return ctx.Err()
	}
	classes := f.numberClasses(d.Labels)
	var scratch []float64
	for row := 0; row < d.Rows() && (row%1024 != 0 || ctx.Err() == nil); row++ {
		var label columns.Label
		if d.Labels != nil && d.Labels.Numeric() {
			label.Target = d.Labels.Values[row]
		}
		if classes != nil {
			label.Class = int(classes[row])
		}
		features, values := d.X.Row(row, &scratch)
		for k, value := range values {
			if histogram := watched.Get(features[k]); histogram != nil && value != 0 {
				histogram.Add(value, label)
			}
		}
	}
	return ctx.Err()
}

// numberClasses returns each row's class, by numbers that hold for all chunks, or nil if the labels are no classes.
func (f *Fitter) numberClasses(labels *Labels) []int32 {
	if labels == nil || len(f.classes) > MaxClasses || f.template != nil && len(f.classes) == 0 {
		return nil
	}
	classes, err := labels.Classes()
	if err != nil {
		return nil
	}
	for _, name := range classes.Names {
		if _, known := f.classes[name]; !known {
			f.classes[name] = int32(len(f.classes))
		}
	}
	numbers := classes.Index(labels)
	for row, class := range numbers {
		numbers[row] = f.classes[classes.Names[class]]
	}
	return numbers
}

// watchable yields the numeric features, with the moments of their non-zeros. It leaves out the
// mostly-zero features of wide data, such as words.
func (f *Fitter) watchable(yield func(int32, *columns.Moments) bool) {
	used := 0
	for range f.statistics.Used {
		used++
	}
	for feature, nonZeros := range f.statistics.Used {
		holdsPlaces := f.schema != nil && (f.categories[feature] != nil || f.terms[int(feature)] != nil)
		sparse := used > wideColumns && f.zeros(feature) > nonZeros.Count
		if !holdsPlaces && !sparse && !yield(feature, nonZeros) {
			return
		}
	}
}

// zeros returns how many of a feature's cells are 0, as opposed to missing.
func (f *Fitter) zeros(feature int32) int {
	zeros := f.statistics.Rows - f.statistics.NonZeros.Get(feature).Count
	if f.schema != nil {
		zeros -= f.missing[feature]
	}
	return zeros
}

// judged returns the moments of the cells among which wild ones must be few.
func (f *Fitter) judged(feature int32, nonZeros *columns.Moments) columns.Moments {
	if zeros := f.zeros(feature); zeros <= nonZeros.Count {
		return nonZeros.Padded(nonZeros.Count + zeros)
	}
	return *nonZeros
}

// findWild returns the features that have wild cells, and whether any had far cells that the labels explain.
func (f *Fitter) findWild() (wild map[int32]columns.Split, explained bool) {
	wild = map[int32]columns.Split{}
	for feature, histogram := range f.histograms {
		zeros := f.zeros(feature)
		split, found := histogram.Split(zeros)
		// A feature of wide data may have been watched in some chunks only.
		whole := split.Tame.Count+split.Wild().Count == f.statistics.NonZeros.Get(feature).Count+zeros
		if !found || !whole {
			continue
		}
		switch {
		case split.Explained && (split.Varied() || !f.rule.Local):
			explained = true
		case split.Shifted && split.Varied() && split.MarkedShare == 0: // They are real too.
		default:
			wild[feature] = split
		}
	}
	return wild, explained
}

// keepsApart reports whether wild cells are to stay far from the others, since a model can learn from that.
func (r Rule) keepsApart(split columns.Split) bool {
	// A linear model pays for each far row that is on the wrong side, so a code must mark much of a class.
	const leastShare = 0.25
	marked := split.MarkedShare > 0 && (split.Varied() || r.Local) || split.MarkedShare >= leastShare
	return r.KeepOutliers || marked || r.Local && (split.Explained || split.Shifted)
}
