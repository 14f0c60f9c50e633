package svm

import (
	"context"
	"time"

	"gputrain/dataset"
	"gputrain/internal/cost"
	"gputrain/internal/parallel"
)

const (
	pilotClasses  = 16              // A pilot takes the pairs of up to so many classes.
	pilotPatience = 2 * time.Second // for both pilots, on an ill-conditioned problem
	pilotGrowth   = 4               // from the small pilot to the large one
)

// Seconds fits two small samples. No count of rows or columns shows how many support vectors and steps a
// problem takes, and those decide its time.
func (p *plan) Seconds(ctx context.Context, ofInterest float64) (seconds float64, err error) {
	data, threads := p.allRows, p.job.Pool.Threads()
	size := cost.SVM{Problems: float64(problemCount(data)), Rows: float64(data.X.Rows()), Stored: float64(data.X.Stored())}
	if data.Task == dataset.Classify {
		size.Rows *= float64(data.Classes.Len() - 1)
	}
	if size.ValueWork, err = cost.ValueWork(ctx, data.X, p.base.kernel); err != nil {
		return 0, err
	}
	if rough := size.RoughSeconds(threads); rough < ofInterest || data.KernelColumns != nil {
		return rough, nil
	}
	share := size.PilotRows() * size.Problems / size.Rows
	limited, cancel := context.WithTimeout(ctx, pilotPatience)
	defer cancel()
	small, err := p.pilot(limited, share/pilotGrowth, size.ValueWork)
	var large cost.Pilot
	if err == nil {
		large, err = p.pilot(limited, share, size.ValueWork)
	}
	switch {
	case limited.Err() != nil: // If even a sample is that slow, all rows take longer.
		return max(size.RoughSeconds(threads), pilotPatience.Seconds()/share), ctx.Err()
	case err != nil || small.Rows == 0 || large.Rows == 0:
		return size.RoughSeconds(threads), err
	}
	return size.Seconds(small, large, threads), nil
}

// pilot fits a share of the rows of a few classes with the default solver, on one thread. It counts nothing if that
// gives no model.
func (p *plan) pilot(ctx context.Context, share, valueWork float64) (cost.Pilot, error) {
	use, err := p.Footprint().Alone(p.job.Memory) // Its blocks and its cache must be those of the real fit.
	if err != nil {
		return cost.Pilot{}, err
	}
	sample, _ := sampleOf(p.allRows, nil, share, pilotClasses, p.job.Seed)
	started := time.Now()
	_, counts, err := p.asPilot(Solvers()[0].(solver), p.base, parallel.NewPool(1)).fitSample(ctx, sample, use)
	counts.ValueWork = valueWork
	return cost.Pilot{SVM: counts, Seconds: time.Since(started).Seconds()}, err
}
