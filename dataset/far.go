package dataset

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gputrain/internal/columns"
)

// farSpreads is how far out a scaled value is far. Most training values are within three.
const farSpreads = 30

// FarCells counts, by the name of their column, cells that lie far from the usual training values.
// A wild cell and a wanted extrapolation look alike there. A model clips such a cell only if its column had
// wild cells in training.
type FarCells map[string]int

// Add counts the far cells of d. A Transform that does not scale knows of none.
func (f FarCells) Add(ctx context.Context, t *Transform, d *Dataset, threads int) error {
	if t.Scale() == ScaleNone {
		return nil
	}
	saved := t.saved
	saved.Scaling.Clips = nil
	unclipped, err := newTransform(saved)
	if err != nil {
		return err
	}
	x, _, err := unclipped.Apply(ctx, d, threads)
	if err != nil {
		return err
	}
	var tame columns.Table[[2]float64] // the scaled values that a column's clip leaves alone
	tame.Cover(x.Columns(), x.Stored())
	for _, clip := range t.saved.Scaling.Clips {
		scale := unclipped.scaler.at(clip.Column)
		*tame.At(clip.Column) = [2]float64{scale.of(clip.Below), scale.of(clip.Above)}
	}
	var scratch []float64
	for row := range x.Rows() {
		places, values := x.Row(row, &scratch)
		for k, value := range values {
			size, bounds := math.Abs(value), tame.Get(places[k])
			clipped := bounds[0] < bounds[1] && (value < bounds[0] || value > bounds[1])
			if clipped || size > farSpreads && size > farSpreads*t.saved.Weights.of(places[k]) {
				f[t.Name(places[k])]++
			}
		}
	}
	return nil
}

// Notices returns a line that names the columns, if there are any.
func (f FarCells) Notices() []string {
	var items []string
	for _, column := range slices.Sorted(maps.Keys(f)) {
		items = append(items, fmt.Sprintf("%s (%s)", column, counted(f[column], "cell")))
	}
	return appendList(nil, "far from the usual training values, so their rows' predictions are doubtful", items)
}
