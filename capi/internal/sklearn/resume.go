package sklearn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer"
)

// leastFirstRows is the fewest rows that partial_fit takes a kernel model's landmarks from, unless it is told how many.
const leastFirstRows = 100

// LinearStart returns a model to resume from: coef_ and intercept_, after so many steps on single rows.
func (s *SGD) LinearStart(classes dataset.Classes, weights *matrix.Matrix, bias []float64, steps int) *model.Model {
	return &model.Model{
		Task: s.Task, Classes: classes, Transform: dataset.Identity(), Weights: weights, Bias: bias, AgainstRest: len(bias) > 1,
		// The epochs only seed the order of the rows.
		Training: model.Training{Solver: "sgd", Settings: map[string]any{"schedule": "adaptive", "steps": steps, "epochs": float64(steps)}},
	}
}

// Resume makes the options continue from a model. That keeps its scaling, and any kernel and landmarks.
func (s *SGD) Resume(o *trainer.Options, m *model.Model) {
	o.Resume, o.Scale, o.Classes = m, "", nil
	if _, fromRows := s.Gamma.(string); fromRows {
		o.Gamma = 0
	}
	if s.Partial {
		o.Landmarks = 0
	}
}

// CheckFirstRows refuses to begin a kernel model on too small a part of the rows: its landmarks stay for good.
func (s *SGD) CheckFirstRows(part *dataset.Dataset, classes []string) error {
	if !s.Partial || s.Kernel == kernels.Linear {
		return nil
	}
	if rows, needed := part.Rows(), cmp.Or(s.Landmarks, leastFirstRows); rows < needed {
		return fmt.Errorf("the first call of partial_fit chooses the landmarks, so it needs at least %d rows, not %d", needed, rows)
	}
	for place, name := range classes {
		if !slices.Contains(part.Labels.Values, float64(place)) {
			return fmt.Errorf("the first call of partial_fit chooses the landmarks, so it needs rows of every class, and has none of %s", name)
		}
	}
	return nil
}

// Blend makes a new kernel model the mean of itself, by a share, and of an earlier one on the same landmarks.
// The new one is a fit to a part of the rows alone, and has forgotten all earlier parts.
//
// A class's score stays as it was unless the part has rows both in and outside that class: one side alone
// drives it without bound.
func Blend(m, earlier *model.Model, share float64, part *dataset.Dataset) (err error) {
	outputs, landmarks := m.Weights.Rows(), m.Weights.Columns()
	if earlier.Weights.Rows() != outputs || earlier.Weights.Columns() != landmarks {
		return errors.New("partial_fit cannot change a kernel model's landmarks")
	}
	weights := make([]float64, 0, outputs*landmarks)
	present := presentClasses(m, part)
	oneSided := m.Task == dataset.Classify && len(present) < 2
	if oneSided {
		m.Training.Partial = "a kernel model learns nothing from rows of one class, so shuffle the rows, or give more at a time"
	}
	for output := range outputs {
		share := share
		if oneSided || outputs > 1 && !present[output] {
			share = 0
		}
		for landmark := range landmarks {
			weights = append(weights, share*m.Weights.At(output, landmark)+(1-share)*earlier.Weights.At(output, landmark))
		}
		m.Bias[output] = share*m.Bias[output] + (1-share)*earlier.Bias[output]
	}
	m.Weights, err = matrix.FromValues(outputs, landmarks, weights)
	return err
}

// presentClasses returns the places of the classes that have a row with weight.
func presentClasses(m *model.Model, part *dataset.Dataset) map[int]bool {
	if m.Task != dataset.Classify {
		return nil
	}
	present := map[int]bool{}
	for row, place := range part.Labels.Values {
		if part.Weights == nil || part.Weights[row] > 0 {
			present[int(place)] = true
		}
	}
	return present
}
