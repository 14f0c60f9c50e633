package trainer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/search"
)

const (
	// searchMemory is the default bound on the kernel caches of a search, on each device.
	searchMemory = 1 << 30
	// foldMemory bounds the copies of the data that folds in progress hold, beyond the first.
	foldMemory = 2 << 30
)

// paths splits trials into runs that differ in C or λ alone, with that rising, and orders those by fold. The
// dearest of a fold come first, so that the cheap ones fill the gaps at the end.
func paths(trials []search.Trial) [][]search.Trial {
	byRest := map[search.Trial][]search.Trial{}
	for _, trial := range trials {
		rest := trial
		rest.Point[search.Cost], rest.Point[search.Lambda] = 0, 0
		byRest[rest] = append(byRest[rest], trial)
	}
	all := slices.Collect(maps.Values(byRest))
	for _, path := range all {
		slices.SortFunc(path, func(a, b search.Trial) int { return slices.Compare(a.Point[:], b.Point[:]) })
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
	score := v.scorePath
	if v.solver.program == nil {
		score = v.scoreDescents
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers * len(v.devices) {
		group.Go(func() error {
			device := v.devices[worker%len(v.devices)]
			for i := int(next.Add(1)) - 1; i < len(all); i = int(next.Add(1)) - 1 {
				scores, err := score(ctx, device, all[i])
				if err = cmp.Or(err, ctx.Err(), v.seats.leave(all[i][0].Fold)); err == nil {
					err = report(all[i], scores)
				}
				if err != nil {
					return err
				}
				v.fits[worker%len(v.devices)].Add(int64(len(scores)))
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

// at returns the options with a point's values in place.
func (o Options) at(point search.Point) Options {
	o.Cost, o.Gamma, o.Nu = cmp.Or(point[search.Cost], o.Cost), cmp.Or(point[search.Gamma], o.Gamma), cmp.Or(point[search.Nu], o.Nu)
	if point[search.Epsilon] != 0 {
		o.Epsilon = &point[search.Epsilon]
	}
	if point[search.Lambda] != 0 {
		o.Lambda = &point[search.Lambda]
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
