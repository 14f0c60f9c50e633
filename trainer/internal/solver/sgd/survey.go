package sgd

import (
	"context"
	"errors"
	"fmt"

	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// survey is what one pass learns of the rows.
type survey struct {
	columns.Statistics
	width, classes int
	targets        columns.Moments
}

// Survey is a survey in the form that travels, and that can be merged with those of other rows.
type Survey struct {
	Columns columns.Statistics
	Width   int
	Targets columns.Moments
}

// NewSurvey surveys some rows.
func NewSurvey(ctx context.Context, pool *parallel.Pool, data Data) (*Survey, error) {
	s, err := surveyRows(ctx, pool, data)
	return &Survey{s.Statistics, s.width, s.targets}, err
}

// Merge counts the rows of other too.
func (s *Survey) Merge(other *Survey) {
	s.Columns.Merge(&other.Columns)
	s.Width = max(s.Width, other.Width)
	s.Targets.Merge(other.Targets)
}

func surveyRows(ctx context.Context, pool *parallel.Pool, data Data) (s *survey, err error) {
	if all := data.Survey; all != nil {
		return &survey{Statistics: all.Columns, width: all.Width, classes: data.Classes, targets: all.Targets}, nil
	}
	s = &survey{classes: data.Classes}
	add := func(c Chunk) error { return s.add(ctx, pool, c) }
	if data.Stream == nil {
		err = add(data.Chunk)
	} else {
		err = data.Stream(ctx, 0, add)
	}
	if err == nil && s.Rows == 0 {
		err = errors.New("there are no rows to train on")
	}
	return s, err
}

func (s *survey) add(ctx context.Context, pool *parallel.Pool, c Chunk) error {
	x := c.X
	if x == nil || len(c.Targets) != x.Rows() || c.Weights != nil && len(c.Weights) != x.Rows() {
		return errors.New("each row needs one target, and one weight if any has")
	}
	if x.Rows() == 0 {
		return nil
	}
	s.width = max(s.width, x.Columns())
	if s.Rows+x.Rows() > matrix.MaxSize {
		return fmt.Errorf("there are more than %d rows, which is the limit", matrix.MaxSize)
	}
	for _, target := range c.Targets {
		if s.classes > 0 && !(target >= 0 && target < float64(s.classes)) {
			return fmt.Errorf("%v is not the number of one of %d classes", target, s.classes)
		}
		s.targets.Add(target)
	}
	return s.Add(ctx, pool, x)
}

// useColumnsOf counts the columns that have weights as used, though the rows may leave them empty.
func (s *survey) useColumnsOf(models []Model) {
	var scratch []float64
	for _, m := range models {
		s.width, s.Stored = max(s.width, m.Weights.Columns()), s.Stored+m.Weights.Stored()
		s.NonZeros.Cover(s.width, s.Stored)
		for output := range m.Weights.Rows() {
			used, weights := m.Weights.Row(output, &scratch)
			for k, column := range used {
				if weights[k] != 0 && s.NonZeros.At(column).Count == 0 {
					s.NonZeros.At(column).Add(0)
				}
			}
		}
	}
}

// common reports whether a column with these non-zeros has one in most rows.
func (s *survey) common(nonZeros *columns.Moments) bool { return 2*nonZeros.Count > s.Rows }

// targetScale returns the size of a score that matters: the margin, or the spread of the targets.
func (s *survey) targetScale() float64 {
	if _, deviation := s.targets.Summary(); s.classes == 0 && deviation > 0 {
		return deviation
	}
	return 1
}
