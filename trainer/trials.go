package trainer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/search"
)

const (
	// searchMemory is the default bound on the kernel caches of a search, on each device.
	searchMemory = 1 << 30
	// foldMemory bounds the copies of the data that folds in progress hold, beyond the first.
	foldMemory = 2 << 30
	// scoresAtOnce bounds the decision values of one batch of held-out rows.
	scoresAtOnce = 1 << 22
)

// paths splits trials into runs that differ in C alone, with C rising, and orders those by fold. The
// dearest of a fold come first, so that the cheap ones fill the gaps at the end.
func paths(trials []search.Trial) [][]search.Trial {
	byRest := map[search.Trial][]search.Trial{}
	for _, trial := range trials {
		rest := trial
		rest.Point[search.Cost] = 0
		byRest[rest] = append(byRest[rest], trial)
	}
	all := slices.Collect(maps.Values(byRest))
	for _, path := range all {
		slices.SortFunc(path, func(a, b search.Trial) int { return cmp.Compare(a.Point[search.Cost], b.Point[search.Cost]) })
	}
	slices.SortFunc(all, func(a, b []search.Trial) int {
		return cmp.Or(cmp.Compare(a[0].Fold, b[0].Fold), slices.Compare(b[0].Point[search.Gamma:], a[0].Point[search.Gamma:]))
	})
	return all
}

// workers returns how many paths run at once on each device: enough for their problems to fill it.
func (v *validator) workers(perFold int) int {
	problems := max(1, model.PairCount(v.data.classes.Len()))
	folds := 1 + foldMemory/(16*max(1, v.data.x.Stored()))
	return min(folds*perFold, (v.pool.Threads()+problems-1)/problems+min(1, problems-1))
}

// evaluate is a search.Evaluate.
func (v *validator) evaluate(ctx context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	all := paths(trials)
	workers := v.workers((len(all) + len(v.folds) - 1) / len(v.folds))
	v.seats.expect(all, cmp.Or(v.options.Memory, searchMemory)/int64(workers)+1)
	advance := v.progress.add(len(trials))
	var next, done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers * len(v.devices) {
		group.Go(func() error {
			device := v.devices[worker%len(v.devices)]
			for i := int(next.Add(1)) - 1; i < len(all); i = int(next.Add(1)) - 1 {
				score := v.scorePath
				if v.solver.program == nil {
					score = v.scoreByTraining
				}
				scores, err := score(ctx, device, all[i])
				if err = cmp.Or(err, ctx.Err(), v.seats.leave(all[i][0].Fold)); err == nil {
					err = report(all[i], scores)
				}
				if err != nil {
					return err
				}
				v.fits.Add(int64(len(scores)))
				for k := 0; k < len(scores) && advance != nil; k++ {
					advance(int(done.Add(1))-1, 1)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// note counts a fit that failed or did not converge. A nil reason counts nothing.
func (v *validator) note(reason error) {
	if reason != nil {
		v.unsolved.Add(1)
		v.trouble.CompareAndSwap(nil, &reason)
	}
}

// at returns the parameters with a point's values in place.
func (p parameters) at(point search.Point) parameters {
	for parameter, field := range map[search.Parameter]*float64{
		search.Cost: &p.cost, search.Gamma: &p.kernel.Gamma, search.Epsilon: &p.epsilon, search.Nu: &p.nu,
	} {
		*field = cmp.Or(point[parameter], *field)
	}
	return p
}

// scorePath fits the SVMs of a path, each from the last one's solution, and scores them together.
func (v *validator) scorePath(ctx context.Context, device backend.Device, path []search.Trial) ([]search.Score, error) {
	fold, scores := path[0].Fold, slices.Repeat([]search.Score{failed()}, len(path))
	m, err := v.machineFor(ctx, device, fold)
	if err != nil {
		return nil, err
	}
	settings := make([]parameters, len(path))
	for i, trial := range path {
		settings[i] = v.base.at(trial.Point)
	}
	if err := settings[len(path)-1].checkAgainst(v.data); err != nil {
		v.note(err)
		return scores, nil
	}
	fits, err := m.fitPath(ctx, v.trainingRows(fold), settings)
	if errors.Is(err, decompose.ErrOverflow) {
		v.note(err)
		return scores, nil
	} else if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}

	// Only the later fits, at a large C, are likely to have needed float64.
	rough := slices.IndexFunc(fits, func(f *fitted) bool { return f.precision() == backend.Double })
	if rough < 0 {
		rough = len(fits)
	}
	if err := v.scoreFits(ctx, m, fold, fits[:rough], scores[:rough]); err != nil {
		return nil, err
	}
	return scores, v.scoreFits(ctx, m, fold, fits[rough:], scores[rough:])
}

// scoreFits sets the scores of those fits that gave a model, from one pass over the held-out rows.
func (v *validator) scoreFits(ctx context.Context, m *machine, fold int, fits []*fitted, scores []search.Score) error {
	if len(fits) == 0 {
		return nil
	}
	marks := make([]*marking, len(fits))
	for i := range marks {
		marks[i] = newMarking(v.metric, v.blank())
	}
	err := m.scoreRows(ctx, fits, v.folds[fold], func(rows []int32, values []float64) (err error) {
		labels := v.data.source.Labels.Take(rows)
		for i, k := range marks {
			err = cmp.Or(err, k.add(predictionsOf(k, fits[i], values[i*m.outputs():], len(rows), len(fits)*m.outputs()), labels))
		}
		return err
	})
	for i, f := range fits {
		if v.note(cmp.Or(f.failure(), f.unfinished())); f.failure() == nil {
			scores[i] = marks[i].score()
		}
	}
	return err
}

// predictionsOf adds a fit's biases to its values, whose rows are stride apart, and decides each row.
func predictionsOf(k *marking, f *fitted, values []float64, rows, stride int) *model.Predictions {
	p, classify, biases := &model.Predictions{}, k.model.Classifier(), make([]float64, len(f.expansions))
	for output := range biases {
		biases[output] = f.expansions[output].bias
	}
	for row := range rows {
		scores := values[row*stride:][:len(biases)]
		for output, bias := range biases {
			scores[output] += bias
		}
		if k.metric == AUC {
			p.Scores = append(p.Scores, scores...)
		}
		if k.metric == RMSE {
			p.Values = append(p.Values, scores[0])
		} else {
			p.Classes = append(p.Classes, int32(classify(scores)))
		}
	}
	return p
}

// scoreRows hands use, batch by batch, the scores of several fits of one kernel at some rows of the data,
// less their biases: by row, then by fit, then by output. The space's rows must be in order of class.
func (m *machine) scoreRows(ctx context.Context, fits []*fitted, rows []int32, use func(rows []int32, values []float64) error) error {
	arithmetic, terms := backend.Arithmetic{Kernel: fits[0].kernel}, backend.CSR{Start: []int{0}}
	stored := 0
	for _, f := range fits {
		for i := range f.expansions {
			stored += len(f.expansions[i].rows)
		}
	}
	terms.Index, terms.Values = make([]int32, 0, stored), make([]float64, 0, stored)
	for _, f := range fits {
		for _, e := range f.expansions {
			terms.Index, terms.Values = append(terms.Index, e.rows...), append(terms.Values, e.coefficients...)
			terms.Start = append(terms.Start, len(terms.Index))
		}
		arithmetic.Precision = max(arithmetic.Precision, f.precision())
	}
	weights, err := backend.NewSparse(m.space.Rows.Rows(), terms)
	if err != nil {
		return err
	}
	var values []float64
	for batch := range slices.Chunk(rows, max(256, scoresAtOnce/weights.Rows())) {
		places := make([]int32, len(batch))
		for i, row := range batch {
			places[i] = m.place[row]
		}
		values = backend.Resize(values, len(batch)*weights.Rows())
		if err := m.gram.Expand(ctx, arithmetic, m.space.Rows.Take(places), weights, values); err != nil {
			return err
		}
		if err := use(batch, values); err != nil {
			return err
		}
	}
	return nil
}

// at returns the options with a point's values in place.
func (o Options) at(point search.Point) Options {
	o.Cost, o.Gamma, o.Nu = cmp.Or(point[search.Cost], o.Cost), cmp.Or(point[search.Gamma], o.Gamma), cmp.Or(point[search.Nu], o.Nu)
	if point[search.Epsilon] != 0 {
		o.Epsilon = &point[search.Epsilon]
	}
	return o
}

// quietOptions returns the options of one of the search's own trainings.
func (v *validator) quietOptions(device backend.Device, point search.Point) Options {
	o := v.options.at(point)
	o.Task, o.Scale, o.Backend, o.Device = v.data.task, cmp.Or(o.Scale, dataset.ScaleAuto), device, ""
	o.Notice, o.Progress, o.TimeLimit = nil, nil, 0
	o.ClassWeights = maps.Clone(o.ClassWeights)
	maps.DeleteFunc(o.ClassWeights, func(_ string, weight float64) bool { return weight == 0 }) // Their rows are gone.
	return o
}

// scoreByTraining scores the trials of a solver that has no shorter way than Train.
func (v *validator) scoreByTraining(ctx context.Context, device backend.Device, path []search.Trial) ([]search.Score, error) {
	training, heldOut := v.data.source.Take(v.trainingRows(path[0].Fold)), v.data.source.Take(v.folds[path[0].Fold])
	var scores []search.Score
	for _, trial := range path {
		result, err := Train(ctx, training, v.quietOptions(device, trial.Point))
		if result == nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		v.note(err)
		predictor, err := result.Model.NewPredictor(ctx, model.PredictOptions{Device: device, Threads: v.options.Threads, Scores: true})
		if err != nil {
			return nil, err
		}
		predictions, err := predictor.Predict(ctx, heldOut)
		marks := newMarking(v.metric, result.Model)
		if err = errors.Join(err, predictor.Close()); err == nil {
			err = marks.add(predictions, heldOut.Labels)
		}
		if err != nil {
			return nil, err
		}
		scores = append(scores, marks.score())
	}
	return scores, nil
}
