package trainer

import (
	"context"
	"errors"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// CrossValidateLikeLIBSVM scores a model on the folds that svm-train -v draws on Linux, so that a
// script that picks parameters by that score picks the same ones. As there, defaults and scaling come
// from all rows: the score is free of leaks only with given parameters and no scaling.
func CrossValidateLikeLIBSVM(ctx context.Context, data *dataset.Dataset, options Options, count int) (e *model.Evaluation, err error) {
	err = perform(ctx, &options, false, func(ctx context.Context, r *run) error {
		if err := r.prepare(ctx, data); err != nil {
			return err
		}
		if data.Labels == nil || r.data.Kept != nil {
			return errors.New("cross-validation needs a label and a weight above 0 for every row")
		}
		if count < 2 {
			return option.Invalid(option.Folds, "cross-validation needs at least 2 folds, not %d", count)
		}
		folds := validate.DealLikeLIBSVM(r.data, min(count, data.Rows()))
		r.Progress.Fits = float64(len(folds))
		if err := r.openDevices(ctx); err != nil {
			return err
		}
		predictions, err := r.predictHeldOut(ctx, folds)
		if err != nil {
			return err
		}
		e = model.NewEvaluation(r.data.Classes)
		return e.Add(predictions, data.Labels)
	})
	return unlessFailed(e, err)
}

// predictHeldOut predicts each row by the fold that holds it out. Where probabilities are wanted, each
// fold's classifier is calibrated on its own training rows.
func (r *run) predictHeldOut(ctx context.Context, folds validate.Folds) (*model.Predictions, error) {
	all := &model.Predictions{Classes: make([]int32, r.data.X.Rows()), Values: make([]float64, r.data.X.Rows())}
	loop := r.loop(validate.Split{Folds: folds})
	err := loop.EachFold(ctx, search.Point{}, func(ctx context.Context, path *validate.Path) error {
		if m := path.Fits[0].Model; r.Probability && m.Task == dataset.Classify && m.Calibration == nil {
			if err := r.calibrate(ctx, m, search.Point{}, folds.Others(path.Fold)); err != nil {
				return err
			}
		}
		return path.Predict(ctx, model.PredictOptions{}, func(_ int, rows []int32, batch *model.Predictions) error {
			for i, class := range batch.Classes {
				all.Classes[rows[i]] = class
			}
			for i, value := range batch.Values {
				all.Values[rows[i]] = value
			}
			return nil
		})
	})
	return all, errors.Join(err, loop.Close())
}
