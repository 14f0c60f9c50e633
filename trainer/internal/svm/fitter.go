package svm

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/decompose"
	"gputrain/trainer/internal/duplicates"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// fitter is rows made resident on a device. It fits SVMs with any parameters, on any of the rows,
// without another upload.
type fitter struct {
	*plan
	data *prepare.Data
	// space holds the distinct rows, or a table of their similarities.
	space *backend.Space
	gram  backend.Gram // nil if the solver needs no kernel values
	// place is each row's row in the space. Rows with the same features and target share one.
	place []int32
	// source is, for each row of the space, the row of the data that it is a copy of.
	source []int32

	use     family.Use
	watched atomic.Int32 // fits in progress that have a forecast
}

func (p *plan) Open(ctx context.Context, openDevice family.Device, data *prepare.Data, use family.Use) (_ family.Fitter, err error) {
	r := &fitter{plan: p, data: data, use: use, source: buffer.Sequence(data.X.Rows())}
	kernel := p.base.at(use.Highest).kernel // The layout must suit the largest γ.
	if kernel.Kind == kernels.Precomputed {
		r.place = r.source
	} else if r.place, err = duplicates.FirstCopies(ctx, p.job.Pool, data.X, data.Targets); err != nil {
		return nil, err
	}

	// Unless they are many enough to repay a copy, duplicates stay in the matrix, unused.
	rows := data.X
	distinct := slices.DeleteFunc(slices.Clone(r.source), func(row int32) bool { return r.place[row] != row })
	if 2*len(distinct) <= len(r.place) {
		renumber(r.place, distinct)
		rows, r.source = matrix.TakeInParallel(p.job.Pool, rows, distinct), distinct
	}
	device, err := openDevice()
	if err != nil {
		return nil, err
	}
	if p.solver.keepsWeights && kernel.Kind == kernels.Linear && p.job.Resume == nil { // A resumed model is judged by kernel values.
		r.space, err = backend.NewUnpackedSpace(ctx, p.job.Pool, rows)
		return r, err
	}
	if r.space, err = backend.NewSpace(ctx, p.job.Pool, rows, kernel); err != nil {
		return nil, err
	}
	if tablePays(r.space, use) {
		if r.space, err = tabulate(ctx, p.job.Pool, device, r.space); err != nil {
			return nil, err
		}
	}
	if device.Name() != cpu.Name { // It plans within its own memory.
		r.gram, err = device.Open(ctx, r.space, use.CacheBytes)
		return r, err
	}
	bounded, cacheBytes := r.divideWorkBytes(use)
	bounded.Gram, err = device.Open(ctx, r.space, cacheBytes)
	r.gram = bounded
	return r, err
}

// renumber turns each row's first copy into that copy's place among the distinct rows.
func renumber(first, distinct []int32) {
	places := make([]int32, len(first))
	for place, row := range distinct {
		places[row] = int32(place)
	}
	for row := range first {
		first[row] = places[first[row]]
	}
}

func (r *fitter) Close() error {
	if r.gram == nil {
		return nil
	}
	return r.gram.Close()
}

func (r *fitter) Fit(ctx context.Context, rows []int32, path []search.Point) ([]family.Fit, error) {
	ctx, cancel := r.job.WithTimeLimit(ctx, 0)
	defer cancel()
	settings := make([]parameters, len(path))
	for i, point := range path {
		settings[i] = r.base.at(point)
	}
	noModels := func(why error) []family.Fit { return slices.Repeat([]family.Fit{{Trouble: why}}, len(path)) }
	if err := settings[len(path)-1].checkAgainst(r.allRows); err != nil {
		return noModels(err), nil
	}
	solved, err := r.fitPath(ctx, rows, settings)
	if errors.Is(err, decompose.ErrOverflow) || errors.Is(err, decompose.ErrNoValue) {
		return noModels(err), nil
	} else if err != nil {
		return nil, err
	}

	// Models that share their vectors are predicted together, in one precision. Only the later fits, at a
	// large C, are likely to need float64.
	singles := slices.IndexFunc(solved, func(f *fitted) bool { return f.precision() == backend.Double })
	if singles < 0 {
		singles = len(solved)
	}
	fits := make([]family.Fit, len(path))
	if err := errors.Join(r.assemble(fits[:singles], solved[:singles]), r.assemble(fits[singles:], solved[singles:])); err != nil {
		return nil, err
	}
	for i := range fits {
		fits[i].Trouble = job.Cause(ctx, fits[i].Trouble)
		if rows == nil {
			fits[i].Report = r.report(solved[i])
		}
	}
	return fits, nil
}

// entries returns the number of kernel values that have been computed.
func (r *fitter) entries() int64 {
	if r.gram == nil {
		return 0
	}
	return r.gram.Entries()
}

// workCounter returns a qp.Job's Steps, which tells of those and of the kernel values that came with them.
func (r *fitter) workCounter(tell func(steps, values float64)) func(steps int64) {
	var counted atomic.Int64
	counted.Store(r.entries())
	return func(steps int64) {
		entries := r.entries()
		tell(float64(steps), float64(entries-counted.Swap(entries)))
	}
}
