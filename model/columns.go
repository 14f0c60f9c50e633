package model

import (
	"errors"
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
)

// checkColumns refuses rows whose columns cannot be those that the model was trained on. The transform
// matches tables. That leaves arrays, whose columns start at 0, and LIBSVM text, whose features mostly
// start at 1 and whose width says little, since it leaves out zeros.
func (m *Model) checkColumns(data *dataset.Dataset) error {
	columns, precomputed := data.X.Columns(), m.Kernel.Kind == kernels.Precomputed
	if precomputed && m.Vectors.Rows() > 0 {
		if needed := int(slices.Max(m.Vectors.Sparse().Index)); columns <= needed {
			return fmt.Errorf("the model has a precomputed kernel and needs a value for each training row, "+
				"as far as column %d, but the rows end at column %d", needed, columns-1)
		}
	}
	if m.Transform.Schema() != nil || m.Training.Features == 0 {
		return nil
	}
	fromText, text, dense := m.Training.Format == dataset.FormatLIBSVM, data.Format == dataset.FormatLIBSVM, data.X.Sparse() == nil
	width := m.Weights.Columns()
	if m.Vectors != nil {
		width = m.Vectors.Columns()
	} else if p := m.Polynomial; p != nil { // Its weights are by term, and it knows only the columns that varied.
		width = columns
		if len(p.Columns) > 0 {
			width = max(width, int(slices.Max(p.Columns))+1)
		}
	}
	switch {
	case text && !fromText && (m.Training.Format != "" || columns > m.Training.Features):
		return errors.New("the model was trained on an array, whose columns cannot be matched with the feature numbers of LIBSVM text")
	case !text && dense && fromText && columns != width && !precomputed:
		return fmt.Errorf("the model was trained on LIBSVM text, where feature N is column N from 0, so rows need %d columns, not %d", width, columns)
	case !text && dense && !fromText && columns != m.Training.Features:
		return fmt.Errorf("the rows have %d features, but the model has %d", columns, m.Training.Features)
	}
	return nil
}
