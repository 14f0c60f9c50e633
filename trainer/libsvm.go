package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/model"
)

// CrossValidateLikeLIBSVM scores an SVM on the folds that svm-train -v draws on Linux, so that a
// script that picks parameters by that score picks the same ones. As there, defaults and scaling come
// from all rows: the score is free of leaks only with given parameters and no scaling.
func CrossValidateLikeLIBSVM(ctx context.Context, data *dataset.Dataset, options Options, count int) (_ *model.Evaluation, err error) {
	r, err := newRun(ctx, data, &options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	switch {
	case r.solver.program == nil:
		return nil, optionError("--solver %s does not train an SVM", r.solver.name)
	case data.Labels == nil || r.data.x.Rows() != data.Rows():
		return nil, errors.New("cross-validation needs a label and a weight above 0 for every row")
	case count < 2:
		return nil, optionError("cross-validation needs at least 2 folds, not %d", count)
	}
	folds := libsvmFolds(r.data, min(count, data.Rows()))
	p, err := chooseParameters(ctx, r.data, &options)
	if err != nil {
		return nil, err
	}
	m, err := r.openMachine(ctx, p.kernel, len(folds))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	ctx, cancel := r.withTimeLimit(ctx)
	defer cancel()

	evaluation := model.NewEvaluation(r.data.classes)
	err = m.eachFold(ctx, p, folds, func(f *fitted, heldOut []int32) (err error) {
		var calibration *model.Calibration
		if options.Probability && r.data.task == dataset.Classify {
			if calibration, err = m.calibrate(ctx, f, &options); err != nil {
				return err
			}
		}
		var failure error
		err = m.predict(ctx, f, calibration, heldOut, func(rows []int32, batch *model.Predictions) {
			failure = cmp.Or(failure, evaluation.Add(batch, data.Labels.Take(rows)))
		})
		return cmp.Or(err, failure)
	})
	if stop, ok := errors.AsType[unfinishedError](err); ok {
		r.stop(ctx, stop.error)
		err = fmt.Errorf("%w: %w", ErrStopped, r.stopped)
	}
	if err != nil {
		return nil, err
	}
	return evaluation, nil
}

// libsvmFolds shuffles each class, or all rows, and cuts it into equal runs. No fold is empty.
func libsvmFolds(data *prepared, count int) [][]int32 {
	groups := [][]int32{buffer.Sequence(data.x.Rows())}
	if data.task == dataset.Classify && count < data.x.Rows() {
		groups = data.byClass(groups[0])
	}
	folds, random := make([][]int32, count), glibcRand()
	for _, rows := range groups {
		for i := range rows {
			j := i + random()%(len(rows)-i)
			rows[i], rows[j] = rows[j], rows[i]
		}
		for k := range folds {
			folds[k] = append(folds[k], rows[k*len(rows)/count:(k+1)*len(rows)/count]...)
		}
	}
	return slices.DeleteFunc(folds, func(fold []int32) bool { return len(fold) == 0 })
}

// glibcRand returns the sequence of GNU C's rand without a seed: the lagged Fibonacci generator
// xₙ = xₙ₋₃ + xₙ₋₃₁ without its last bit, started from the powers of 16807 modulo 2³¹ − 1.
func glibcRand() func() int {
	var state [31]uint32
	for i, power := 0, uint64(1); i < len(state); i, power = i+1, power*16807%(1<<31-1) {
		state[i] = uint32(power)
	}
	n := 0
	next := func() int {
		x := &state[(n+3)%len(state)]
		*x += state[n]
		n = (n + 1) % len(state)
		return int(*x >> 1)
	}
	for range 10 * len(state) {
		next()
	}
	return next
}

// inLIBSVMOrder orders classes by their first rows, except that +1 always comes before −1.
func inLIBSVMOrder(classes dataset.Classes, labels *dataset.Labels) dataset.Classes {
	first := classes.Index(labels)
	if slices.Equal(classes.Values, []float64{-1, 1}) {
		first = []int32{1, 0}
	}
	var ordered dataset.Classes
	seen := make([]bool, classes.Len())
	for _, class := range first {
		if !seen[class] {
			seen[class], ordered.Names = true, append(ordered.Names, classes.Names[class])
			if classes.Values != nil {
				ordered.Values = append(ordered.Values, classes.Values[class])
			}
		}
	}
	return ordered
}
