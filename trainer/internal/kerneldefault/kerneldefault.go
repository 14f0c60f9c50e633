// Package kerneldefault settles the parameters of a job's kernel, for SVMs and for models on landmarks.
package kerneldefault

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/search"
)

// Given returns the kernel as given: its γ is 0 if that is left to the data.
func Given(j *job.Job) kernels.Kernel {
	kernel := kernels.Kernel{Kind: cmp.Or(j.Kernel, kernels.RBF), Gamma: j.Gamma, Coef0: job.ValueOr(j.Coef0, 0)}
	if j.LoweredKernel != nil {
		kernel.Kind, kernel.Own = cmp.Or(j.Kernel, kernels.Own), j.LoweredKernel
	}
	if kernel.Kind == kernels.Polynomial {
		kernel.Degree = job.ValueOr(j.Degree, 3)
	}
	return kernel
}

// Choose returns the kernel with its defaults filled in, from some transformed rows.
func Choose(ctx context.Context, j *job.Job, transform *dataset.Transform, rows *matrix.Matrix) (kernel kernels.Kernel, err error) {
	kernel = Given(j)
	if j.Coef0 == nil && needsCoef0(kernel, transform) {
		kernel.Coef0 = 1
	}
	if kernel.Kind.UsesGamma() && kernel.Gamma == 0 {
		kernel.Gamma, err = Gamma(ctx, j.Pool, kernel.Kind, rows)
	}
	return kernel, err
}

// needsCoef0 reports whether a polynomial kernel would be blind without its lower degrees. One of even
// degree cannot tell x from −x, and one of odd degree must give them opposite scores about its bias.
func needsCoef0(kernel kernels.Kernel, transform *dataset.Transform) bool {
	if kernel.Kind != kernels.Polynomial || kernel.Degree < 2 || transform.Scale() == dataset.ScaleNone {
		return false
	}
	shifted := slices.ContainsFunc(transform.Scaling().Centre, func(centre float64) bool { return centre != 0 })
	return shifted || kernel.Degree%2 == 0
}

// Axes returns the search axis of γ, if the kernel has one. costOpen says that C or λ is searched too.
func Axes(kernel kernels.Kernel, costOpen bool) []search.Axis {
	switch {
	case kernel.Kind == kernels.Polynomial && kernel.Coef0 == 0 && costOpen: // γ only multiplies the kernel, as C does.
		return []search.Axis{search.Given(search.Gamma, kernel.Gamma)}
	case kernel.Kind == kernels.Polynomial: // A step in γ is one of up to step^degree in C, and large C is slow.
		step := math.Pow(4, 1/float64(max(1, kernel.Degree)))
		return []search.Axis{search.Around(search.Gamma, kernel.Gamma, step, -2, 2, 2)}
	case kernel.Kind == kernels.Laplacian, kernel.Kind == kernels.Exponential:
		// γ multiplies a distance and not its square, so three values span the widths that five do for RBF.
		return []search.Axis{search.Around(search.Gamma, kernel.Gamma, 4, -1, 1, 4)}
	case kernel.Kind.UsesGamma():
		return []search.Axis{search.Around(search.Gamma, kernel.Gamma, 4, -2, 2, 5)}
	}
	return nil
}
