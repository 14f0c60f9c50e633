package sklearn

import (
	"cmp"
	"errors"
	"fmt"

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
func (s *SGD) CheckFirstRows(rows int) error {
	needed := cmp.Or(s.Landmarks, leastFirstRows)
	if s.Partial && s.Kernel != kernels.Linear && rows < needed {
		return fmt.Errorf("the first call of partial_fit chooses the landmarks, so it needs at least %d rows, not %d", needed, rows)
	}
	return nil
}

// Blend makes a new kernel model the mean of itself, by a share, and of an earlier one on the same landmarks.
// One epoch fits a part of the rows almost fully, and would forget all earlier parts.
func Blend(m, earlier *model.Model, share float64) (err error) {
	outputs, landmarks := m.Weights.Rows(), m.Weights.Columns()
	if earlier.Weights.Rows() != outputs || earlier.Weights.Columns() != landmarks {
		return errors.New("partial_fit cannot change a kernel model's landmarks")
	}
	weights := make([]float64, 0, outputs*landmarks)
	for output := range outputs {
		for landmark := range landmarks {
			weights = append(weights, share*m.Weights.At(output, landmark)+(1-share)*earlier.Weights.At(output, landmark))
		}
		m.Bias[output] = share*m.Bias[output] + (1-share)*earlier.Bias[output]
	}
	m.Weights, err = matrix.FromValues(outputs, landmarks, weights)
	return err
}
