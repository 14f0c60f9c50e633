package trainer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
)

// foldsAtOnce bounds the fits that are held in memory together.
const foldsAtOnce = 10

// unfinishedError reports a fit that was needed whole, and stopped before convergence.
type unfinishedError struct{ error }

// assignFolds deals rows into folds at random, with each class spread evenly. It returns the rows of
// each fold, rising.
func assignFolds(data *prepared, rows []int32, count int, seed uint64) [][]int32 {
	order := slices.Clone(rows)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if data.task == dataset.Classify {
		order = slices.Concat(data.byClass(order)...)
	}
	folds := make([][]int32, min(count, len(rows)))
	for i, row := range order {
		folds[i%len(folds)] = append(folds[i%len(folds)], row)
	}
	for _, fold := range folds {
		slices.Sort(fold)
	}
	return folds
}

// eachFold fits on all folds but one, for each in turn, and hands use the fit and the rows left out.
func (m *machine) eachFold(ctx context.Context, p parameters, folds [][]int32, use func(f *fitted, heldOut []int32) error) error {
	if len(folds) < 2 {
		return errors.New("cross-validation needs at least two rows")
	}
	for first := 0; first < len(folds); first += foldsAtOnce {
		var requests []request
		for k := first; k < min(first+foldsAtOnce, len(folds)); k++ {
			requests = append(requests, request{p, append(slices.Concat(folds[:k]...), slices.Concat(folds[k+1:]...)...)})
		}
		fits, err := m.fit(ctx, requests...)
		if err != nil {
			return err
		}
		for k, f := range fits {
			if reason := f.unfinished(); reason != nil {
				return unfinishedError{reason}
			}
			if err := use(f, folds[first+k]); err != nil {
				return err
			}
		}
	}
	return nil
}

// predict hands use a fit's predictions for some rows of the data, batch by batch.
func (m *machine) predict(ctx context.Context, f *fitted, calibration *model.Calibration, rows []int32,
	use func(rows []int32, batch *model.Predictions),
) (err error) {
	fold := &model.Model{Task: m.data.task, Classes: m.data.classes, Transform: dataset.Identity(), Calibration: calibration}
	var kernelColumns []int32
	if f.kernel.Kind == kernels.Precomputed { // The queries are rows of the square matrix, not of the user's.
		kernelColumns = m.place
	}
	if err := m.assemble(fold, f, kernelColumns); err != nil {
		return err
	}
	predictor, err := fold.NewPredictor(ctx, model.PredictOptions{Device: m.device, Threads: m.pool.Threads(), Scores: true})
	if err == nil {
		err = errors.Join(predictor.Each(ctx, &dataset.Dataset{X: m.data.x.Take(rows)}, func(first int, batch *model.Predictions) error {
			use(rows[first:][:batch.Rows()], batch)
			return nil
		}), predictor.Close())
	}
	if ctx.Err() != nil {
		return unfinishedError{ctx.Err()}
	}
	return err
}
