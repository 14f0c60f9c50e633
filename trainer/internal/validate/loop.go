// Package validate fits models on folds and scores them on the rows that they did not see. It serves
// cross-validation, tuning and calibration, for every family.
package validate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// Loop is the one loop over folds. Close it after its last run.
type Loop struct {
	Job     *job.Job
	Data    *prepare.Data
	Plan    family.Plan
	Devices []backend.Device
	Split
	// Refit fits the encoding and the scaling inside each fold. Without it, all folds use the data's own.
	Refit bool
	// SampleRows, if not 0, is about how many of its training rows each fold takes. It is then scored on a
	// sample of its held-out rows too.
	SampleRows int
	// Highest has the highest value that each searched parameter may take.
	Highest search.Point

	budget *budget // from the first run on
	cache  foldCache
	// samples, unless nil, has the rows by sampleKey. Drawing them takes a pass over all rows, and a race asks often.
	samples *sync.Map
}

// Path is the fits of one fold at points that differ in C or λ alone.
type Path struct {
	Trials []search.Trial
	Fits   []family.Fit // by trial
	Fold   int
	Device int // among the loop's

	loop *Loop
}

// Unfinished reports a fit that was needed whole, and stopped before convergence.
type Unfinished struct{ Cause error }

func (u Unfinished) Error() string { return u.Cause.Error() }

// Run fits the trials, and hands use each path as it is done. It calls use concurrently.
func (l *Loop) Run(ctx context.Context, trials []search.Trial, use func(context.Context, *Path) error) (err error) {
	if l.budget == nil {
		if l.budget, err = l.newBudget(); err != nil {
			return err
		}
	}
	paths := splitIntoPaths(trials, l.budget.LongestPath)
	plan := l.budget.schedule(l.workloadOf(paths), l.workersToFill())
	l.cache.expect(paths, plan.use)

	// The notices of a fit would come once for each fold, and concurrently.
	if notice := l.Job.Notice; notice != nil {
		l.Job.Notice = nil
		defer func() { l.Job.Notice = notice }()
	}
	ctx, cancel := l.Job.WithTimeLimit(ctx, 0)
	defer cancel()
	// Each worker begins with the path of its own number, so that every device has one however late it starts.
	workers := plan.workers * len(l.Devices)
	var next atomic.Int64
	next.Store(int64(workers))
	group, groupCtx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error {
			parallel.Disperse(workers)
			for i := worker; i < len(paths); i = int(next.Add(1)) - 1 {
				path := &Path{Trials: paths[i], Fold: paths[i][0].Fold, Device: worker % len(l.Devices), loop: l}
				if err := parallel.Guard(func() error { return l.runPath(groupCtx, path, use) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	if err != nil && ctx.Err() != nil {
		return Unfinished{context.Cause(ctx)}
	}
	return err
}

// EachFold is Run for one point on every fold, where each fit must converge.
func (l *Loop) EachFold(ctx context.Context, point search.Point, use func(context.Context, *Path) error) error {
	if len(l.Folds) < 2 && l.Lead == nil {
		return errors.New("cross-validation needs at least two rows")
	}
	var trials []search.Trial
	for fold := range l.Folds {
		trials = append(trials, search.Trial{Point: point, Fold: fold})
	}
	return l.Run(ctx, trials, func(ctx context.Context, path *Path) error {
		switch fit := path.Fits[0]; {
		case fit.Model == nil:
			return fit.Trouble
		case fit.Trouble != nil:
			return Unfinished{fit.Trouble}
		}
		return use(ctx, path)
	})
}

// Paths splits trials into those that Run fits together.
func (l *Loop) Paths(trials []search.Trial) [][]search.Trial {
	return splitIntoPaths(trials, l.Plan.Footprint().LongestPath)
}

// HeldOut returns the data whose rows the folds list.
func (l *Loop) HeldOut() *prepare.Data { return cmp.Or(l.Given, l.Data) }

// Close frees the rows that the loop holds on its devices.
func (l *Loop) Close() error { return l.cache.closeIf(func(cacheKey) bool { return true }) }

func (l *Loop) runPath(ctx context.Context, path *Path, use func(context.Context, *Path) error) error {
	fitter, rows, err := l.fitterFor(ctx, path.Device, path.Fold)
	if err != nil {
		return err
	}
	points := make([]search.Point, len(path.Trials))
	for i, trial := range path.Trials {
		points[i] = trial.Point
	}
	path.Fits, err = fitter.Fit(ctx, rows, points)
	if err = cmp.Or(err, ctx.Err(), l.cache.leave(path.Fold)); err != nil {
		return err
	}
	for _, fit := range path.Fits {
		if errors.Is(fit.Trouble, job.ErrTimeLimit) { // Its score would be kept as that of a finished fit.
			return Unfinished{fit.Trouble}
		}
	}
	return use(ctx, path)
}

// Predict hands use the predictions of each fit that has a model, for batches of the fold's held-out rows.
func (p *Path) Predict(ctx context.Context, options model.PredictOptions, use func(fit int, rows []int32, batch *model.Predictions) error) error {
	var models []*model.Model
	var fits []int
	for i, fit := range p.Fits {
		if fit.Model != nil {
			models, fits = append(models, fit.Model), append(fits, i)
		}
	}
	l, heldOut := p.loop, p.loop.heldOutRows(p.Fold)
	options.Device, options.Threads, options.Memory = l.Devices[p.Device], l.Job.Pool.Threads(), l.cache.use.WorkBytes
	return model.PredictEach(ctx, models, l.HeldOut().Source.Take(heldOut), options, func(i, first int, batch *model.Predictions) error {
		return use(fits[i], heldOut[first:][:batch.Rows()], batch)
	})
}

// splitIntoPaths splits trials into runs that differ in C or λ alone, with that rising, and that have at
// most so many points. It orders them by fold. The dearest of a fold come first, so that the cheap ones fill
// the gaps at the end.
func splitIntoPaths(trials []search.Trial, longest int) [][]search.Trial {
	byRest := map[search.Trial][]search.Trial{}
	for _, trial := range trials {
		rest := trial
		rest.Point[search.Cost], rest.Point[search.Lambda] = 0, 0
		byRest[rest] = append(byRest[rest], trial)
	}
	var all [][]search.Trial
	for _, path := range byRest {
		slices.SortFunc(path, func(a, b search.Trial) int { return slices.Compare(a.Point[:], b.Point[:]) })
		all = slices.AppendSeq(all, slices.Chunk(path, longest))
	}
	slices.SortStableFunc(all, func(a, b []search.Trial) int {
		return cmp.Or(cmp.Compare(a[0].Fold, b[0].Fold), slices.Compare(b[0].Point[search.Gamma:], a[0].Point[search.Gamma:]))
	})
	return all
}
