package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gputrain/capi/internal/call"
	"gputrain/dataset"
	"gputrain/dataset/frame"
	"gputrain/internal/frontend/flagset"
	"gputrain/internal/frontend/job"
	"gputrain/kernels"
	"gputrain/model"
)

// PredictionRequest is the request of Predict.
type PredictionRequest struct {
	Request
	Model    call.Handle
	Evaluate bool // return every metric in the report, and no predictions
}

// PredictionResult holds the parts of model.Predictions, for all the rows.
type PredictionResult struct {
	Result
	Classes, Values, Scores, Probabilities call.Array
}

// Predict is the command predict.
func Predict(ctx context.Context, c *call.Call, request PredictionRequest) (_ *PredictionResult, err error) {
	p := job.Prediction{AllMetrics: request.Evaluate, Wanted: model.PredictOptions{Keep: true}}
	s := &session{Call: c, job: &p.Job}
	defer s.close()
	if p.Model, err = call.Find[*model.Model](c.Handles, request.Model); err != nil {
		return nil, err
	}
	err = s.start(&request.Request, func(command *cobra.Command) { flagset.AddPrediction(command, &p) })
	widthErr := cmp.Or(checkSparseWidth(p.Model, request.Data.Matrix), checkNumbering(p.Model, request.Data.Matrix))
	if err := cmp.Or(err, p.Settle(), p.Model.CheckThreshold(p.Wanted.Threshold), widthErr); err != nil {
		return nil, err
	}
	s.showTraining()
	ctx, cancel := p.WithTimeLimit(ctx)
	defer cancel()
	var all model.Predictions
	collect := func(batch *model.Predictions, _ []dataset.IDColumn) error {
		all.Classes, all.Values = append(all.Classes, batch.Classes...), append(all.Values, batch.Values...)
		all.Scores, all.Probabilities = append(all.Scores, batch.Scores...), append(all.Probabilities, batch.Probabilities...)
		return nil
	}
	if request.Evaluate {
		collect = nil
	}
	if err := p.Run(ctx, s.data, collect); err != nil {
		return nil, err
	}
	return &PredictionResult{
		Result:  s.result(p.Report()),
		Classes: call.Return(c, all.Classes), Values: call.Return(c, all.Values),
		Scores: call.Return(c, all.Scores), Probabilities: call.Return(c, all.Probabilities),
	}, nil
}

// checkSparseWidth refuses rows of another width than the sparse matrix of training. Their columns mean other
// things, as after a vectoriser was fitted anew.
func checkSparseWidth(m *model.Model, rows *call.Matrix) error {
	if rows != nil && m.Training.Format == frame.SparseFormat && rows.Columns != m.Training.Features {
		return fmt.Errorf("the rows have %d features, but the model has %d", rows.Columns, m.Training.Features)
	}
	return nil
}

// checkNumbering refuses an array that is too narrow for a model of LIBSVM text. scikit-learn's reader of that
// text moves feature 1 to column 0, which would give wrong predictions.
func checkNumbering(m *model.Model, rows *call.Matrix) error {
	if rows == nil || m.Training.Format != dataset.FormatLIBSVM || m.Kernel.Kind == kernels.Precomputed {
		return nil
	}
	width := cmp.Or(m.Vectors, m.Weights).Columns()
	if m.Polynomial != nil { // It has a weight for each term.
		width = 0
		for _, column := range m.Polynomial.Columns {
			width = max(width, int(column)+1)
		}
	}
	if rows.Columns < width {
		return fmt.Errorf("the model was trained on LIBSVM text, where feature N is column N from 0, so rows need %d columns, not %d: "+
			"give the file's path, or read it with load_svmlight_file(path, n_features=%[1]d, zero_based=True)", width, rows.Columns)
	}
	return nil
}
