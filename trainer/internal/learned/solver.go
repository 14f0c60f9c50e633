package learned

import (
	"context"
	"hash/maphash"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/kerneldefault"
	"gputrain/trainer/internal/prepare"
)

// Solver is a solver that also takes dataset.ScaleLearned. Its plans learn the weights from the rows that
// they are opened on, so each fold gets its own. Under any other scale it changes nothing.
type Solver struct{ family.Solver }

// Check implements family.Solver.
func (s Solver) Check(j *job.Job, task dataset.Task) error {
	linear := j.Kernel == kernels.Linear || s.Streams() && j.Kernel == "" && j.LoweredKernel == nil
	if j.Scale == dataset.ScaleLearned && linear {
		return option.Invalid(option.Scale, "%s needs a kernel that is not linear: a linear model learns its own weight for each feature",
			option.Scale.Is(dataset.ScaleLearned))
	}
	return s.Solver.Check(j, task)
}

// Plan implements family.Solver.
func (s Solver) Plan(ctx context.Context, j *job.Job, data *prepare.Data) (family.Plan, error) {
	inner, err := s.Solver.Plan(ctx, j, data)
	if err != nil || j.Scale != dataset.ScaleLearned {
		return inner, err
	}
	if data.Task == dataset.OneClass {
		j.Noticef("every feature keeps the weight 1: one class gives no target to learn from, and an outlier may show in any feature")
		return inner, nil
	}
	return &plan{Plan: inner, job: j, allRows: data}, nil
}

// plan keeps the defaults of the rows without weights. The weights are scaled so that those stay right.
type plan struct {
	family.Plan
	job     *job.Job
	allRows *prepare.Data
}

func (p *plan) Footprint() family.Footprint {
	f := p.Plan.Footprint()
	if p.allRows.Stream != nil { // Its sample is a chunk or a few, whose size is bounded.
		return f
	}
	f.Fitter += family.MatrixBytes(p.allRows.X) + learningBytes(p.allRows)
	return f
}

func (p *plan) Open(ctx context.Context, device family.Device, data *prepare.Data, use family.Use) (family.Fitter, error) {
	inTime, cancel := p.job.WithTimeLimit(ctx, 0)
	defer cancel()
	weighted, err := p.weigh(inTime, device, data)
	if err != nil && inTime.Err() != nil && ctx.Err() == nil {
		weighted, err = data, nil // At the time limit, the solver still leaves a partial model.
		if use.Final {
			p.job.Noticef("the time ran out before the features' weights were learned, and %s will not learn them: train afresh", option.Resume)
		}
	}
	if err != nil {
		return nil, err
	}
	return p.Plan.Open(ctx, device, weighted, use)
}

// weigh returns the same rows under the weights that are learned from them.
func (p *plan) weigh(ctx context.Context, openDevice family.Device, data *prepare.Data) (*prepare.Data, error) {
	j := p.job
	sample, err := inMemory(ctx, j, data)
	if err != nil {
		return nil, err
	}
	found, err := j.FeatureWeights.Get(fingerprint(j, sample), func() (dataset.Weights, error) {
		device, err := openDevice()
		if err != nil {
			return dataset.Weights{}, err
		}
		columns, weights, err := learn(ctx, j, device, sample)
		return dataset.Weights{Columns: columns, Values: weights}, err
	})
	if err != nil {
		return nil, err
	}
	if j.Kernel == kernels.Laplacian {
		if found, err = keepManhattanDistance(ctx, j, sample.X, found); err != nil {
			return nil, err
		}
	}
	return under(ctx, j, data, found)
}

// keepManhattanDistance scales weights so that they keep the rows' mean Manhattan distance, in place of their
// variance. The Laplacian kernel's γ goes by that.
func keepManhattanDistance(ctx context.Context, j *job.Job, x *matrix.Matrix, weights dataset.Weights) (dataset.Weights, error) {
	weighted, err := prepare.ScaleColumns(x, weights)
	if err != nil {
		return weights, err
	}
	before, err := kerneldefault.Gamma(ctx, j.Pool, j.Kernel, x)
	if err != nil {
		return weights, err
	}
	after, err := kerneldefault.Gamma(ctx, j.Pool, j.Kernel, weighted)
	weights.Values = slices.Clone(weights.Values)
	floats.Scale(after/before, weights.Values)
	return weights, err
}

// under returns the data with weights folded into its transform.
func under(ctx context.Context, j *job.Job, data *prepare.Data, weights dataset.Weights) (_ *prepare.Data, err error) {
	weighted := *data
	if weighted.Transform, err = data.Transform.Weighted(weights); err != nil {
		return nil, err
	}
	if data.Stream != nil {
		weighted.Stream = weightedStream(data.Stream, weights)
		return &weighted, nil
	}
	weighted.X, _, err = weighted.Transform.Apply(ctx, data.Source, j.Pool.Threads())
	return &weighted, err
}

// fingerprint identifies all that weights depend on, so that a search learns them once for each fold.
func fingerprint(j *job.Job, data *prepare.Data) uint64 {
	seed := j.FeatureWeights.Seed
	var hash maphash.Hash
	hash.SetSeed(seed)
	maphash.WriteComparable(&hash, j.Seed)
	for row := range int32(data.X.Rows()) {
		maphash.WriteComparable(&hash, data.X.HashRow(seed, int(row)))
		maphash.WriteComparable(&hash, [2]float64{data.Targets[row], data.Weight(row)})
	}
	return hash.Sum64()
}
