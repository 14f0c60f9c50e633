package backend

import (
	"context"
	"slices"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/kernels"
	"gputrain/matrix"
)

// LandmarkDevice is a processor that landmark models train on. It is safe for concurrent use.
//
// A landmark model is linear in the features k(x) = (K(x, z₁), …, K(x, z_M), 1), so each of its outputs has
// M + 1 weights, with the intercept last. A device computes features a tile at a time, and never keeps them.
//
// The kernel matrix of the landmarks, and the scores of single rows, come from the Gram of the same space.
type LandmarkDevice interface {
	Device
	// OpenLandmarks makes the rows of a space the landmarks. The space is no table.
	//
	// Under Single, a score is off by about 10⁻⁷·(1 + Spread) times the length of its weights. Where weights
	// are large and cancel each other, that takes Double. Longer sums are in float64 under both.
	OpenLandmarks(ctx context.Context, space *Space, arithmetic Arithmetic) (Landmarks, error)
}

// Landmarks stands for resident landmarks. It is safe for concurrent use.
type Landmarks interface {
	// Hold packs examples and makes them resident, for any number of descents. It keeps their targets
	// and weights, which must not change until it is closed, but not their matrix unless that is Lent.
	Hold(ctx context.Context, examples *LandmarkExamples) (Held, error)
	// NewDescent starts a descent. The objective has M + 1 Columns. Its Penalty, Units and Sparse are not read.
	NewDescent(ctx context.Context, objective *Objective) (LandmarkDescent, error)
	// AddOuter adds Σᵢ factors[i]·k(xᵢ)k(xᵢ)ᵀ over all rows to sum, which has M + 1 rows of M + 1. Only its upper
	// triangle has a meaning. The products are in float64, and leave out the rows' weights.
	// A factor may be negative, and a row whose factor is 0 costs nothing.
	AddOuter(ctx context.Context, rows Held, factors, sum []float64) error
	// Close frees the landmarks. Descents and held rows must be closed first.
	Close() error
}

// LandmarkExamples are at least one row, with the columns of the matrix that the landmarks' space was made of.
type LandmarkExamples struct {
	Rows *matrix.Matrix
	// Targets holds each row's target, or its class where a model has several outputs.
	Targets []float32
	Weights []float32 // of the rows' losses; nil for all 1
	// Lent invites a device that shares the host's memory to keep no packed copy, and to pack the rows anew in each
	// pass. The results are the same.
	Lent bool
}

// LandmarkDescent is a Descent on the features of landmarks, which keeps its weights in float64.
//
// Measure sums the loss alone, as it does for a linear model. Step needs a Period of 1, and takes no trend.
// Each step sets the weights w of each output to
//
//	w − Rate(t)·P⁻¹(the mean gradient of the batch's losses + drift + 2λ·Penalty·w)
type LandmarkDescent interface {
	Descent
	// Precondition must come before the first Step. It copies what it needs, and leaves the weights alone.
	Precondition(ctx context.Context, p *Preconditioner) error
}

// Preconditioner holds the matrices of a step. Each has M + 1 rows of M + 1, of which the upper triangle is read.
type Preconditioner struct {
	// Penalty is the matrix of the penalty λ·wᵀ·Penalty·w: that of the landmarks, with zeros for the intercept.
	Penalty []float64
	// Factors holds Cholesky factors U, with P = UᵀU. Their number divides that of all outputs, and each serves
	// an equal run of those. So there may be one for all, one for each λ, or one for each output.
	Factors [][]float64
}

// KernelMatrix returns K(z, z) for the rows of a space in float64, in the form of a Preconditioner's Penalty.
// The gram is that of the space, and the kernel is as in an Arithmetic.
func KernelMatrix(ctx context.Context, gram Gram, space *Space, kernel kernels.Kernel) ([]float64, error) {
	size := space.Rows.Rows() + 1
	values := hugepage.Make[float64](size * size)
	return values, FillKernelMatrix(ctx, gram, space, kernel, values)
}

// FillKernelMatrix is KernelMatrix into so many values, which are zeros.
func FillKernelMatrix(ctx context.Context, gram Gram, space *Space, kernel kernels.Kernel, values []float64) error {
	n := space.Rows.Rows()
	// An output for each landmark picks out its kernel value. One more, with no weights, is the intercept's zeros.
	identity := matrix.CSR{Start: make([]int, n+2), Index: buffer.Sequence(n), Values: slices.Repeat([]float64{1}, n)}
	for i := range identity.Start {
		identity.Start[i] = min(i, n)
	}
	weights, err := matrix.NewSparse(n, identity)
	if err != nil {
		return err
	}
	return gram.Expand(ctx, Arithmetic{Kernel: kernel, Precision: Double}, space.Rows, weights, values[:n*(n+1)])
}
