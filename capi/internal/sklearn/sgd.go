package sklearn

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/trainer"
)

// Defaults of SGDRegressor.
const (
	usualPatience = 5
	usualEta0     = 0.01
	usualPowerT   = 0.25
)

// partialKernelEpochs is the passes of a kernel model over the rows of one partial_fit. A single one is a trial step,
// which is often rejected. Ten scored as well as full convergence.
const partialKernelEpochs = 10

// fewPartialValues is the size up to which a linear partial_fit is soonest done by one thread. Its steps cannot be shared.
const fewPartialValues = 1 << 18

// SGD holds the parameters of SGDClassifier and SGDRegressor.
type SGD struct {
	Common
	Task      dataset.Task
	Landmarks int

	Loss, Penalty  string // The penalty is empty for none.
	Alpha, Epsilon float64
	L1Ratio        float64 `json:"l1_ratio"`
	FitIntercept   bool    `json:"fit_intercept"`

	MaxIter          int     `json:"max_iter"`
	Tol              float64 // 0 runs all of MaxIter
	Patience         int     `json:"n_iter_no_change"`
	LearningRate     string  `json:"learning_rate"`
	Eta0             float64
	PowerT           float64 `json:"power_t"`
	Shuffle, Average bool

	// Partial asks for one call of partial_fit.
	Partial bool
}

// Options returns the trainer's options for some rows.
func (s *SGD) Options(ctx context.Context, data *dataset.Dataset) (trainer.Options, error) {
	o, err := s.options(ctx, data.X)
	if err != nil {
		return o, err
	}
	if s.Partial && s.Kernel == kernels.Linear && data.X.Stored() < fewPartialValues {
		o.Threads = 1
	}
	return s.complete(o, weightedShare(data))
}

// ClusterOptions returns the options for rows that lie elsewhere, of which some share has weight. Where γ is to come
// from the rows, it is left open, and the function of trainer.Cluster is returned too.
func (s *SGD) ClusterOptions(share float64) (o trainer.Options, gamma func(int, float64) (float64, error), err error) {
	o = s.withoutGamma()
	switch {
	case !s.Kernel.UsesGamma():
	case s.Gamma == "auto":
		gamma = func(columns int, _ float64) (float64, error) { return 1 / float64(columns), nil }
	case s.Gamma == "scale":
		gamma = gammaOfDeviation
	default:
		o.Gamma, _ = s.Gamma.(float64)
	}
	o, err = s.complete(o, share)
	return o, gamma, err
}

// complete adds to the common options, for rows of which some share has weight.
func (s *SGD) complete(o trainer.Options, share float64) (trainer.Options, error) {
	o.Solver, o.Task, o.NoIntercept = "sgd", s.Task, !s.FitIntercept
	if s.Kernel != kernels.Linear {
		o.Landmarks = s.Landmarks
	}
	factor, err := setLoss(&o, s.Loss, s.Epsilon)
	if err != nil {
		return o, err
	}
	s.setPenalty(&o, factor/share)
	switch {
	case s.Partial && s.Kernel == kernels.Linear:
		o.Epochs, o.Online = 1, true
	case s.Partial:
		o.Epochs = partialKernelEpochs
	case s.Tol == 0:
		o.Epochs = s.MaxIter
	default:
		o.MaxEpochs, o.Tolerance = s.MaxIter, s.Tol
		if s.Kernel == kernels.Linear || s.Patience != usualPatience { // A kernel model has no other.
			o.Patience = s.Patience
		}
	}
	if !s.Shuffle {
		o.Sampling = backend.Cyclic
	}
	return o, s.setSchedule(&o, factor)
}

// weightedShare returns the share of the rows that have weight. Our mean loss is over those alone.
func weightedShare(data *dataset.Dataset) float64 {
	weighted := data.Rows()
	for _, weight := range data.Weights {
		if weight == 0 {
			weighted--
		}
	}
	return float64(max(1, weighted)) / float64(data.Rows())
}

// setPenalty sets factor·α·(ρ‖w‖₁ + (1 − ρ)‖w‖²/2), where ρ is 0 for l2 and 1 for l1.
func (s *SGD) setPenalty(o *trainer.Options, factor float64) {
	ratio := 0.0
	switch o.Penalty = s.Penalty; s.Penalty {
	case "":
		o.Penalty = "none"
		return
	case "l1":
		ratio = 1
	case "elasticnet":
		ratio = s.L1Ratio
		o.Penalty, o.L1Ratio = "elastic", new(2*ratio/(1+ratio))
	}
	o.Lambda = new(factor * s.Alpha * (1 + ratio) / 2)
}

// choosesSteps reports whether the solver may choose its own steps to the optimum. It may unless the user
// has set a schedule, or the rows are only a part of those that a linear model will see.
func (s *SGD) choosesSteps() bool {
	usual := s.LearningRate == "invscaling" && s.Task == dataset.Regress && s.Eta0 == usualEta0 && s.PowerT == usualPowerT
	open := usual || s.LearningRate == "optimal" || s.LearningRate == "adaptive"
	online := s.Partial && s.Kernel == kernels.Linear
	return open && !online
}

// setSchedule sets scikit-learn's steps on single rows, for an objective that is factor times as large.
func (s *SGD) setSchedule(o *trainer.Options, factor float64) error {
	switch {
	case s.choosesSteps():
		return nil
	case s.Kernel != kernels.Linear:
		return fmt.Errorf("learning_rate='%s' and eta0 need kernel='linear': a kernel model chooses its own steps", s.LearningRate)
	case s.Partial && s.Average:
		return errors.New("average=True is not supported by partial_fit")
	case s.LearningRate == "invscaling" && (s.PowerT < 0 || s.PowerT > 1):
		return fmt.Errorf("power_t must be from 0 to 1, not %v", s.PowerT)
	case s.LearningRate == "optimal" && s.Alpha == 0:
		return errors.New("partial_fit with learning_rate='optimal' needs an alpha above 0")
	}
	o.Batch, o.Plain, o.Schedule, o.Rate = 1, !s.Average, "constant", s.Eta0/factor
	switch s.LearningRate {
	case "constant", "adaptive": // Within one epoch, an adaptive rate stays as it is.
	case "invscaling":
		const large = 1e9 // η·large / (1 + large·iᵖ) is η/iᵖ.
		if s.PowerT > 0 {
			o.Schedule, o.Rate, o.Decay, o.Power = "power", o.Rate*large, large, s.PowerT
		}
	case "optimal": // Bottou's 1/(α·(t₀ + i)), from a first rate that suits weights of a typical size.
		first := math.Pow(s.Alpha, -0.25)
		o.Schedule, o.Rate, o.Decay = "inverse", first/factor, first*s.Alpha
	default:
		return fmt.Errorf("learning_rate='%s' is not supported", s.LearningRate)
	}
	return nil
}
