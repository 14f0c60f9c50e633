package choose

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/clock"
	"gputrain/kernels"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

const (
	// gpuSpeedup is a guess at a GPU's speed on a large exact fit, over that of one thread of the CPU.
	gpuSpeedup = 100
	// logisticCost is the C at which the logistic loss does best, over the hinge's.
	logisticCost = 4
)

// Final is how the winner of a search is fitted at last.
type Final struct {
	*Fitting // It gives notices and reports progress.
	Point    search.Point
	Data     *prepare.Data // all rows, or a sample of them
	// ExactTime is the estimate for the winner's exact fit to all rows, or 0 if none was needed.
	ExactTime time.Duration
}

// Final chooses how to fit the winner. That is as the search did, on all rows, unless the search was on samples
// and an exact fit is expected to take longer than allowed, or than the time limit leaves.
func (c *Chooser) Final(ctx context.Context, plan *search.Plan, winner *search.Candidate, allowed time.Duration) (_ *Final, err error) {
	exact := &Final{Point: winner.Point, Data: c.Data}
	if exact.Fitting, err = c.newFitting(ctx, c.jobOf(winner.Model, int(winner.Point[search.Degree])), c.Data); err != nil {
		return nil, err
	}
	if winner.Rows == 0 {
		return exact, nil
	}
	// The penalty weighs against a mean over the rows, so that more rows call for less of it.
	exact.Point[search.Lambda] *= float64(winner.Rows) / float64(c.Data.X.Rows())
	kernel := winner.Model.Kernel
	quadratic := winner.Model.Solver != descentSolver && kernel != kernels.Linear && kernel != kernels.Precomputed
	if !quadratic || c.SolverGiven {
		return exact, nil
	}
	if exact.ExactTime, err = c.exactTime(ctx, winner); err != nil {
		return nil, err
	}
	if deadline := c.Job.Deadline; !deadline.IsZero() {
		allowed = min(allowed, time.Until(deadline))
	}
	if exact.ExactTime <= allowed {
		return exact, nil
	}
	c.Job.Noticef("an exact fit to all rows would take about %s; %s insists on it", clock.Roughly(exact.ExactTime), option.Solver.Is(c.Job.Solver))
	if onLandmarks, err := c.onLandmarks(ctx, plan, winner); onLandmarks != nil || err != nil {
		return &Final{Fitting: onLandmarks, Data: c.Data, ExactTime: exact.ExactTime}, err
	}
	share := math.Sqrt(max(0, allowed.Seconds()) / exact.ExactTime.Seconds())
	return exact, c.narrow(ctx, exact, max(winner.Rows, int(share*float64(c.Data.X.Rows()))))
}

// exactTime estimates the winner's training on all rows. Learned weights change how hard that is, and those of the
// model in hand stand in for its own.
func (c *Chooser) exactTime(ctx context.Context, winner *search.Candidate) (_ time.Duration, err error) {
	j, data := silenced(c.jobAt(winner)), *c.Data
	if inHand := &c.standby; j.Scale == dataset.ScaleLearned && inHand.model != nil && inHand.candidate.Model.Scale == j.Scale {
		if data.X, _, err = inHand.model.Transform.Apply(ctx, data.Source, j.Pool.Threads()); err != nil {
			return 0, err
		}
	}
	f, err := c.newFitting(ctx, j, &data)
	if err != nil {
		return 0, err
	}
	seconds, err := f.Plan.Seconds(ctx, 0)
	if c.Devices[0].Name() != cpu.Name {
		seconds *= min(1, float64(j.Pool.Threads())/gpuSpeedup)
	}
	return clock.Seconds(seconds * j.TrainingFits(f.Plan.Traits().CalibratesOnFolds)), err
}

// onLandmarks returns the fitting of the landmark model that stands for the winner. It returns nil if there is none,
// or if that scores worse from all of the first fold's rows than the winner did from a sample of them.
func (c *Chooser) onLandmarks(ctx context.Context, plan *search.Plan, winner *search.Candidate) (*Fitting, error) {
	j := c.landmarkJob(winner)
	if _, err := c.SolverOf(j); err != nil {
		return nil, nil //nolint:nilerr,nilnil // It has an option that only an SVM takes, such as ν.
	}
	tried, err := c.newFitting(ctx, silenced(j), c.Data)
	if err != nil {
		return nil, err
	}
	var score search.Score
	err = c.For(tried.Job, tried.Plan, 0).Evaluate(ctx, []search.Trial{{}}, func(_ []search.Trial, scores []search.Score) error {
		score = scores[0]
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.Job.Noticef("on the first fold, landmarks have %s %s, and the exact fit to %d rows has %s",
		string(c.Metric), fmt.Sprintf("%.4g", score.Chosen), winner.Rows, fmt.Sprintf("%.4g", winner.Scores[0].Chosen))
	if !plan.Matches(score, winner) {
		return nil, nil //nolint:nilnil // as above
	}
	return c.newFitting(ctx, j, c.Data)
}

// narrow makes a final fit one to a sample of about so many rows.
func (c *Chooser) narrow(ctx context.Context, f *Final, rows int) (err error) {
	if f.Data, err = c.Data.Refit(ctx, f.Job, c.For(f.Job, f.Plan, rows).Sample()); err != nil {
		return err
	}
	f.Data.Training.Rows = f.Data.X.Rows()
	return nil
}

// jobAt returns the job that fits a candidate of an SVM, with its point among the options.
func (c *Chooser) jobAt(candidate *search.Candidate) *job.Job {
	point := candidate.Point
	j := c.jobOf(candidate.Model, int(point[search.Degree]))
	j.Cost, j.Gamma, j.Nu = cmp.Or(point[search.Cost], j.Cost), cmp.Or(point[search.Gamma], j.Gamma), cmp.Or(point[search.Nu], j.Nu)
	if epsilon := point[search.Epsilon]; epsilon != 0 {
		j.Epsilon = &epsilon
	}
	return j
}

// landmarkJob returns the job that minimises an SVM's objective on landmarks. Probabilities and many classes take
// the logistic or the softmax loss in place of the hinge.
func (c *Chooser) landmarkJob(winner *search.Candidate) *job.Job {
	j := c.jobAt(winner)
	lambda := 1 / (2 * j.Cost * float64(c.Data.X.Rows()))
	switch {
	case c.Data.Task == dataset.Regress:
		j.Loss = "epsilon"
	case j.Probability || c.Data.Classes.Len() > 2:
		lambda /= logisticCost
	default:
		j.Loss = "hinge"
	}
	j.Solver, j.Lambda, j.Cost, j.Tolerance = descentSolver, &lambda, 0, 0
	return j
}

// silenced returns a copy of a job that gives no notices and no progress.
func silenced(j *job.Job) *job.Job {
	silent := *j
	silent.Notice, silent.Progress = nil, &job.Progress{}
	return &silent
}
