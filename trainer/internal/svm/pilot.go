package svm

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/cost"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
)

// asPilot returns a plan for fits to samples, of which the user hears nothing.
func (p *plan) asPilot(s solver, base parameters, pool *parallel.Pool) *plan {
	silent := &job.Job{Settings: p.job.Settings, Pool: pool, Progress: &job.Progress{}}
	return &plan{job: silent, solver: s, allRows: p.allRows, base: base}
}

// fitSample fits a sample on the CPU. It returns the functions over the sample's rows, and the counts of the
// work. There are none of either if the sample admits no model.
func (p *plan) fitSample(ctx context.Context, sample *prepare.Data, use family.Use) (_ []expansion, counts cost.SVM, _ error) {
	opened, err := p.Open(ctx, func() (backend.Device, error) { return cpu.New(p.job.Pool), nil }, sample, use)
	if err != nil {
		return nil, counts, err
	}
	r := opened.(*fitter)
	f, err := r.fitOne(ctx, nil, p.base)
	values := r.entries()
	switch err = cmp.Or(err, r.Close(), ctx.Err()); {
	case errors.Is(err, decompose.ErrOverflow), errors.Is(err, decompose.ErrNoValue):
		return nil, counts, nil
	case err != nil || f.failure() != nil:
		return nil, counts, err
	}
	counts = cost.SVM{Problems: float64(len(f.expansions)), Stored: float64(sample.X.Stored()), Values: float64(values)}
	for i := range f.expansions {
		e := &f.expansions[i]
		counts.Rows += float64(e.Rows)
		counts.Steps += float64(e.Steps)
		counts.Vectors += float64(e.SupportVectors)
		counts.Free += float64(e.SupportVectors - e.Bounded)
		counts.Floor += float64(e.distinct) * float64(len(e.rows))
		for k, place := range e.rows {
			e.rows[k] = r.source[place]
		}
	}
	return f.expansions, counts, nil
}

// fitShare is fitSample for a share of the fit's rows. The functions are over the fitter's space.
func (w *forecast) fitShare(ctx context.Context, share float64) ([]expansion, cost.SVM, error) {
	r := w.fitter
	sample, taken := sampleOf(r.data, w.rows, share, math.MaxInt, r.job.Seed)
	// Its cache holds the same share of its kernel values as the fit's does.
	cacheBytes := cmp.Or(r.use.CacheBytes, cpu.DefaultCacheBytes(r.space))
	use := family.Use{Paths: 1, CacheBytes: 1 + int64(share*share*float64(cacheBytes)), WorkBytes: r.use.WorkBytes / 4}
	pilot := r.asPilot(r.solver, w.fit.parameters, r.job.Pool)
	pilot.onWork = w.countPilot
	functions, counts, err := pilot.fitSample(ctx, sample, use)
	for i := range functions {
		e := &functions[i]
		for k, row := range e.rows {
			e.rows[k] = r.place[taken[row]]
		}
		r.sortExpansion(e)
	}
	return functions, counts, err
}

// sampleOf returns a random share of some rows, or of all if that is nil, and their numbers. With classes, it is
// that share of each of up to so many.
func sampleOf(data *prepare.Data, rows []int32, share float64, mostClasses int, seed uint64) (_ *prepare.Data, taken []int32) {
	groups := [][]int32{slices.Clone(rows)}
	if rows == nil {
		groups[0] = buffer.Sequence(data.X.Rows())
	}
	if data.Task == dataset.Classify {
		groups = data.ByClass(groups[0])
	}
	random := rand.New(rand.NewPCG(seed, 0))
	kept := min(len(groups), mostClasses)
	var classes []float64
	for class := range kept {
		group := groups[class*len(groups)/kept]
		for i := range min(len(group), int(math.Ceil(share*float64(len(group))))) {
			other := i + random.IntN(len(group)-i)
			taken, classes = append(taken, group[other]), append(classes, float64(class))
			group[other] = group[i]
		}
	}
	sample := *data
	sample.Kept, sample.Chunk = nil, data.Take(taken)
	if data.Task == dataset.Classify {
		sample.Targets, sample.Classes = classes, dataset.Classes{Names: slices.Clone(data.Classes.Names[:kept])}
	}
	return &sample, taken
}
