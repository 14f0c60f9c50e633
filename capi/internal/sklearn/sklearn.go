// Package sklearn says what the parameters of scikit-learn's estimators mean to the trainer, and gives
// models the form of that library's attributes. Python has checked each parameter's type and range.
package sklearn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/option"
	"gputrain/trainer"
)

// Common holds what all estimators have.
type Common struct {
	Kernel kernels.Kind
	Gamma  any // "scale", "auto" or a number

	Device  string
	Threads int
	Seed    uint64
}

// options returns the options for some rows, with the kernel's degree and constant left open.
func (c *Common) options(ctx context.Context, x *matrix.Matrix) (o trainer.Options, err error) {
	o = c.withoutGamma()
	if c.Kernel.UsesGamma() {
		o.Gamma, err = c.gamma(ctx, x)
	}
	return o, err
}

func (c *Common) withoutGamma() trainer.Options {
	return trainer.Options{
		Scale: dataset.ScaleNone, Kernel: c.Kernel, Device: c.Device, Threads: c.Threads, Seed: c.Seed, Spelling: Spell,
	}
}

func (c *Common) gamma(ctx context.Context, x *matrix.Matrix) (float64, error) {
	switch c.Gamma {
	case "auto":
		return 1 / float64(x.Columns()), nil
	case "scale":
		return scaledGamma(ctx, parallel.NewPool(c.Threads), x)
	}
	gamma, _ := c.Gamma.(float64)
	if gamma <= 0 {
		return 0, fmt.Errorf("gamma must be above 0, not %v: at 0 the kernel is a constant", c.Gamma)
	}
	return gamma, nil
}

// scaledGamma is gamma="scale": 1 over the number of columns times the variance of all values together.
func scaledGamma(ctx context.Context, pool *parallel.Pool, x *matrix.Matrix) (float64, error) {
	var statistics columns.Statistics
	if err := statistics.Add(ctx, pool, x); err != nil {
		return 0, err
	}
	return gammaOfDeviation(x.Columns(), statistics.Deviation(x.Columns()))
}

func gammaOfDeviation(width int, deviation float64) (float64, error) {
	if deviation == 0 {
		return 1, nil
	}
	gamma := 1 / (float64(width) * deviation * deviation)
	if !(gamma > 0) || math.IsInf(gamma, 0) {
		// Programs know this failure by the last sentence.
		return 0, errors.New("the variance of X is out of range for gamma='scale', so scale X first. " +
			"The dual coefficients or intercepts are not finite otherwise")
	}
	return gamma, nil
}

// parameterNames has the parameter behind each option that an estimator sets.
var parameterNames = map[option.Field]string{
	option.Kernel: "kernel", option.Gamma: "gamma", option.Degree: "degree", option.Coef0: "coef0",
	option.Cost: "C", option.Nu: "nu", option.Epsilon: "epsilon", option.Tolerance: "tol",
	option.MaxSteps: "max_iter", option.MaxEpochs: "max_iter", option.Epochs: "max_iter with tol=None",
	option.Probability: "probability=True", option.Device: "device", option.Memory: "cache_size", option.Threads: "n_jobs",
	option.Loss: "loss", option.Penalty: "penalty", option.Lambda: "alpha", option.L1Ratio: "l1_ratio",
	option.Schedule: "learning_rate", option.Rate: "eta0", option.Power: "power_t", option.Landmarks: "landmarks",
	option.NoIntercept: "fit_intercept=False", option.Sampling: "shuffle=False", option.Resume: "warm_start",
	option.Stream: "partial_fit", option.Classes: "classes", option.Patience: "n_iter_no_change",
}

// Spell is the option.Speller of the estimators.
func Spell(choice option.Choice) string {
	switch choice.Field {
	case option.Solver:
		return "an SGD estimator"
	case option.Scale:
		return "a scaler such as StandardScaler"
	}
	name := cmp.Or(parameterNames[choice.Field], string(choice.Field))
	if choice.Value == nil {
		return name
	}
	return fmt.Sprintf("%s='%v'", name, choice.Value)
}
