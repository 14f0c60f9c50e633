package svm

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/cost"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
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

// pilot fits a share of the rows with the default solver, on one thread. It counts nothing if that gives no model.
func (p *plan) pilot(ctx context.Context, share, valueWork float64) (cost.Pilot, error) {
	quiet := *p.job
	quiet.Pool, quiet.Progress, quiet.Notice = parallel.NewPool(1), &job.Progress{}, nil
	sample := *p.allRows
	sample.Kept = nil
	sample.Classes, sample.Chunk = p.pilotRows(share)
	onSample := &plan{job: &quiet, solver: Solvers()[0].(solver), allRows: p.allRows, base: p.base}

	use, err := p.Footprint().Alone(p.job.Memory) // Its blocks and its cache must be those of the real fit.
	if err != nil {
		return cost.Pilot{}, err
	}
	started := time.Now()
	fitter, err := onSample.Open(ctx, func() (backend.Device, error) { return cpu.New(quiet.Pool), nil }, &sample, use)
	if err != nil {
		return cost.Pilot{}, err
	}
	fits, err := fitter.Fit(ctx, nil, []search.Point{{}})
	if err = cmp.Or(err, fitter.Close(), ctx.Err()); err != nil || fits[0].Model == nil {
		return cost.Pilot{}, err
	}
	report := &fits[0].Report
	pilot := cost.Pilot{Seconds: time.Since(started).Seconds(), SVM: cost.SVM{
		Problems: float64(len(report.Problems)), Stored: float64(sample.X.Stored()), ValueWork: valueWork,
		Floor: float64(report.FloorEntries), Values: float64(report.Entries),
	}}
	for _, problem := range report.Problems {
		pilot.Rows += float64(problem.Rows)
		pilot.Steps += float64(problem.Steps)
		pilot.Vectors += float64(problem.SupportVectors)
		pilot.Free += float64(problem.SupportVectors - problem.Bounded)
	}
	return pilot, nil
}

// pilotRows returns a random share of the rows. With classes, it is that share of each of a few.
func (p *plan) pilotRows(share float64) (dataset.Classes, prepare.Chunk) {
	data := p.allRows
	groups := [][]int32{buffer.Sequence(data.X.Rows())}
	if data.Task == dataset.Classify {
		groups = data.ByClass(groups[0])
	}
	random := rand.New(rand.NewPCG(p.job.Seed, 0))
	kept := min(len(groups), pilotClasses)
	var rows []int32
	var classes []float64
	for class := range kept {
		group := groups[class*len(groups)/kept]
		for i := range min(len(group), int(math.Ceil(share*float64(len(group))))) {
			other := i + random.IntN(len(group)-i)
			rows, classes = append(rows, group[other]), append(classes, float64(class))
			group[other] = group[i]
		}
	}
	chunk := data.Take(rows)
	if data.Task != dataset.Classify {
		return data.Classes, chunk
	}
	chunk.Targets = classes
	return dataset.Classes{Names: slices.Clone(data.Classes.Names[:kept])}, chunk
}
