package landmark

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/trainer/internal/duplicates"
	"gputrain/trainer/internal/solver/sgd"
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
// build on those. Of them it prefers the ones whose weights would lower H fastest.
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
	if fewOfMany := 2*candidatesEach*count < s.rows; fewOfMany {
		candidates := d.draw(importances, candidatesEach*count)
		pulls, err := d.pulls(ctx, s, candidates)
		if err != nil {
			return err
		}
		clear(importances)
		for i, row := range candidates {
			importances[row] = pulls[i]
		}
	}
	landmarks, err := matrix.Stack(d.space.Rows, d.take(d.draw(importances, count)))
	if err != nil {
		return err
	}
	return d.setLandmarks(ctx, landmarks)
}

// pulls returns, for some rows of the sample, the squared gradient of H in the weights that they would have as
// landmarks. It is large where the present landmarks leave errors that agree with each other.
func (d *Descent) pulls(ctx context.Context, s *scored, candidates []int32) (_ []float64, err error) {
	all, err := matrix.Stack(d.space.Rows, d.sample.X.Take(candidates))
	if err != nil {
		return nil, err
	}
	space, err := backend.NewSpace(ctx, d.pool, all, d.Kernel)
	if err != nil {
		return nil, err
	}
	rows := NewRows(d.device, d.Problem, space, sgd.Data{Chunk: d.sample.Chunk}, d.sample.X.Rows())
	weights := d.paddedWeights(all.Rows())
	gradient := make([]float64, len(weights))
	_, err = rows.Sum(ctx, d.query(weights), gradient)
	if err = errors.Join(err, rows.Close()); err != nil {
		return nil, err
	}
	pulls, columns := make([]float64, len(candidates)), all.Rows()+1
	for i, row := range candidates {
		for output := 0; output < d.Outputs() && int(row) < s.rows; output++ {
			kernelSum := s.scores[int(row)*d.Outputs()+output] - weights[(output+1)*columns-1]
			slope := gradient[output*columns+d.columns()-1+i]/float64(rows.count) + 2*d.lambda*kernelSum
			pulls[i] += sizeOrZero(slope * slope)
		}
	}
	return pulls, nil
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
