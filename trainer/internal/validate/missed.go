package validate

import (
	"context"
	"slices"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

const (
	rareRatio   = 4    // A class is rare if another has so many times its rows,
	missedShare = 0.05 // and missed if the model finds less than this share of it.
	checkedRows = 256  // over all rare classes
)

// NoticeMissedClasses tells the user if a new classifier all but ignores a rare class, even in its own
// training rows. Its accuracy would hide that.
func NoticeMissedClasses(ctx context.Context, j *job.Job, data *prepare.Data, m *model.Model) error {
	if data.Task != dataset.Classify || data.KernelColumns != nil { // The rows of a precomputed kernel are no queries.
		return nil
	}
	chunk, err := data.SomeRows(ctx, 0)
	if err != nil {
		return err
	}
	rows := rareRows(chunk, data.Classes.Len())
	if rows == nil {
		return nil
	}
	x := chunk.X.Take(rows)
	if m.Transform != data.Transform { // The model's own has learned weights.
		if x, err = prepare.ScaleColumns(x, m.Transform.Weights()); err != nil {
			return err
		}
	}
	predictions, err := m.PredictTransformed(ctx, x, j.Pool.Threads())
	if err != nil {
		return err
	}
	checked, found := make([]int, data.Classes.Len()), make([]int, data.Classes.Len())
	for i, row := range rows {
		class := chunk.Class(row)
		checked[class]++
		if int(predictions.Classes[i]) == class {
			found[class]++
		}
	}
	var missed []string
	for class, name := range data.Classes.Names {
		if float64(found[class]) < missedShare*float64(checked[class]) {
			missed = append(missed, name)
		}
	}
	if missed != nil {
		j.Noticef("the model hardly ever predicts the rare class %s, even for its training rows: "+
			"%s finds more of them, and %s scores that fairly", prepare.Abridged(missed), option.Balanced, option.Metric.Is(BalancedAccuracy))
	}
	return nil
}

// rareRows returns an even sample of each rare class.
func rareRows(chunk prepare.Chunk, classes int) (rows []int32) {
	const leastEach = 8
	counts, seen := make([]int, classes), make([]int, classes)
	for _, class := range chunk.Targets {
		counts[int(class)]++
	}
	largest, each := slices.Max(counts), max(leastEach, checkedRows/(classes-1))
	for row, target := range chunk.Targets {
		class := int(target)
		if rareRatio*counts[class] > largest {
			continue
		}
		if seen[class]%(1+counts[class]/each) == 0 {
			rows = append(rows, int32(row))
		}
		seen[class]++
	}
	return rows
}
