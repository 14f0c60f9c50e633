package landmark

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/trainer/internal/duplicates"
)

// candidatesEach is the number of rows that are looked at closely for each new landmark.
const candidatesEach = 4

// findDuplicates numbers the distinct rows among the resumed landmarks and the sample.
func (d *Descent) findDuplicates(ctx context.Context) (err error) {
	rows, resumed := d.sample.X, 0
	if d.Resume != nil {
		resumed = d.Resume.Landmarks.Rows()
		if rows, err = matrix.Stack(d.Resume.Landmarks, rows); err != nil {
			return err
		}
	}
	firsts, err := duplicates.FirstCopies(ctx, d.pool, rows, make([]float64, rows.Rows()))
	if err != nil {
		return err
	}
	d.firsts, d.taken, d.distinct = firsts[resumed:], make([]bool, len(firsts)), resumed
	for row, first := range firsts {
		if row < resumed {
			d.taken[row] = true
		} else if int(first) == row {
			d.distinct++
		}
	}
	return nil
}

// addLandmarks adds rows of the sample. The candidates are rows on which the loss is steep, as an exact fit would
// build on those. Of them it takes the ones that add most to the landmarks.
func (d *Descent) addLandmarks(ctx context.Context, count int) error {
	s, err := d.score(ctx, d.columns())
	if err != nil {
		return err
	}
	slopes, _, err := s.derivatives(ctx, max(d.scale/16, 2*d.smoothing))
	if err != nil {
		return err
	}
	importances := make([]float64, d.sample.X.Rows())
	for row := range s.rows {
		ofRow := slopes[row*d.Outputs():][:d.Outputs()]
		importances[row] = floats.Dot(ofRow, ofRow)
	}
	var rows []int32
	if fewOfMany := 2*candidatesEach*count < s.rows; fewOfMany {
		if rows, err = d.bestOf(ctx, d.draw(importances, candidatesEach*count), count); err != nil {
			return err
		}
	} else {
		rows = d.draw(importances, count)
	}
	landmarks, err := matrix.Stack(d.space.Rows, d.take(rows))
	if err != nil {
		return err
	}
	return d.setLandmarks(ctx, landmarks)
}

// draw draws up to so many distinct rows of the sample that are no landmarks yet, in proportion to their
// importance. Rows of no importance come last.
func (d *Descent) draw(importances []float64, count int) (drawn []int32) {
	order, waits := buffer.Sequence(len(importances)), make([]float64, len(importances))
	important := 0
	for row, importance := range importances {
		if importance > 0 {
			waits[row] = d.random.ExpFloat64() / importance
			order[important], order[row] = order[row], order[important]
			important++
		}
	}
	slices.SortFunc(order[:important], func(a, b int32) int { return cmp.Compare(waits[a], waits[b]) })
	taken := slices.Clone(d.taken)
	for _, row := range order {
		if first := d.firsts[row]; len(drawn) < count && !taken[first] {
			drawn, taken[first] = append(drawn, row), true
		}
	}
	return drawn
}

// take marks rows of the sample as landmarks, and returns a copy of them.
func (d *Descent) take(rows []int32) *matrix.Matrix {
	for _, row := range rows {
		d.taken[d.firsts[row]] = true
	}
	return d.sample.X.Take(rows)
}
