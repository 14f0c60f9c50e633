package descent

import (
	"gputrain/dataset"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/solver/landmark"
	"gputrain/trainer/internal/solver/sgd"
)

// ClusterSettings returns the solver's settings for a job on a cluster, without λ and ε. It refuses what cannot be
// honoured where every step takes all rows, and where no machine sees all labels.
func ClusterSettings(j *job.Job) (none sgd.Settings, _ error) {
	s := solver(j.Solver)
	switch {
	case s != miniBatch && s != fullBatch:
		return none, option.Invalid(option.Solver, "a cluster needs %s", option.Solver.Is(miniBatch))
	case j.Resume == nil && (j.Task == "" || j.Task == dataset.Classify && j.Classes == nil):
		return none, option.Invalid(option.Task, "a cluster needs %s, and a classifier there %s", option.Task, option.Classes)
	case j.Balanced || len(j.ClassWeights) > 0:
		return none, option.Invalid(option.ClassWeights, "on a cluster, weigh the rows in place of %s", option.ClassWeights)
	case j.Schedule != "" || j.Rate != 0 || j.Decay != 0 || j.Power != 0 || j.Batch != 0 || j.Plain || j.Online:
		return none, option.Invalid(option.Schedule, "on a cluster every step takes all rows, and the solver chooses its length: leave %s and %s at their defaults",
			option.Schedule, option.Rate)
	case j.Degree != nil && !j.GivesNonlinearKernel():
		return none, option.Invalid(option.Degree, "on a cluster, %s needs a kernel", option.Degree)
	}
	classes := 0
	if j.Classes != nil {
		classes = j.Classes.Len()
	}
	return s.settings(j, j.Task, classes)
}

// ClusterSample returns the rows that a job on a cluster samples, if each has about so many values. For a kernel
// model they are those that one machine would draw.
func ClusterSample(j *job.Job, rows int, rowValues float64) []int32 {
	// A linear model needs a start and a Hessian. A transform also takes its vocabularies from the sample.
	const leastRows, mostRows, mostRowsToTransform, mostValues = 1 << 10, 1 << 14, 1 << 16, 1 << 23
	if j.GivesNonlinearKernel() {
		return landmark.DrawRows(landmark.SampleRows(rows, rowValues, j.Landmarks), rows, j.Seed)
	}
	most := mostRowsToTransform
	if j.Scale == dataset.ScaleNone {
		most = mostRows
	}
	return landmark.DrawRows(min(most, max(leastRows, int(mostValues/max(1, rowValues)))), rows, j.Seed)
}
