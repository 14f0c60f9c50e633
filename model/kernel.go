package model

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

const (
	fewQueries  = 8       // rows that are quicker one by one than together
	probes      = 8       // support vectors that are scored in both precisions
	noiseMargin = 8       // times the largest difference that they show
	fewTerms    = 1 << 18 // terms of all sums together that are computed in float64 without asking
	singleReach = 1e30    // a squared length that is safely within float32
)

// kernelScorer computes scores as sums of kernel values, on a device.
type kernelScorer struct {
	pool    *parallel.Pool
	space   *backend.Space
	gram    backend.Gram
	weights *matrix.Matrix

	kept  bool                      // it stays on the CPU for many calls, which repay a second layout for single rows
	byRow atomic.Pointer[rowScorer] // that layout, once it is needed

	probing sync.Mutex
	probed  bool
	noise   []float64 // a bound on each score's error in float32; nil if there is none
	sample  []float64 // the exact scores of the probes
}

func (s *kernelScorer) expand(ctx context.Context, precision backend.Precision, queries *matrix.Matrix, out []float64) error {
	return s.gram.Expand(ctx, backend.Arithmetic{Kernel: s.space.Kernel, Precision: precision}, queries, s.weights, out)
}

func (s *kernelScorer) exact(ctx context.Context, queries *matrix.Matrix, out []float64) error {
	return s.expand(ctx, backend.Double, queries, out)
}

func (s *kernelScorer) estimate(ctx context.Context, queries *matrix.Matrix, out []float64, bearable errorBound) ([]float64, error) {
	if s.kept && queries.Rows() <= fewQueries {
		s.rowScorer().rows(queries, out)
		return nil, ctx.Err()
	}
	if queries.Rows() <= probes || queries.Rows()*s.weights.Stored() <= fewTerms {
		return nil, s.exact(ctx, queries, out)
	}
	if err := s.probeOnce(ctx); err != nil {
		return nil, err
	}
	if s.noise == nil || floats.Max(s.noise) > bearable(s.sample) {
		return nil, s.exact(ctx, queries, out)
	}
	if err := s.expand(ctx, backend.Single, queries, out); err != nil {
		return nil, err
	}

	// The probes say nothing of longer rows, except that a normalised kernel fades with distance.
	kind, reach := s.space.Kernel.Kind, s.space.MaxSquaredNorm*(1+1e-6)
	if kind.Normalised() {
		reach = singleReach
	}
	return s.noise, s.pool.For(ctx, queries.Rows(), rowsPerTask, func(from, to int) {
		var scratch []float64
		for row := from; row < to; row++ {
			_, values := queries.Row(row, &scratch)
			if length := floats.Dot(values, values); length > reach || s.tooShort(length) {
				out[row*len(s.noise)] = math.NaN()
			}
		}
	})
}

// tooShort reports whether the kernel uses norms, and float32 would lose a squared length to underflow.
func (s *kernelScorer) tooShort(length float64) bool {
	return length > 0 && length < 1/singleReach && s.space.Kernel.Kind.UsesNorms()
}

func (s *kernelScorer) probeOnce(ctx context.Context) (err error) {
	s.probing.Lock()
	defer s.probing.Unlock()
	if !s.probed && s.space.MaxSquaredNorm < singleReach && !s.tooShort(s.space.MinSquaredNorm) {
		err = s.probe(ctx)
	}
	s.probed = err == nil
	return err
}

// probe measures float32's error on a few support vectors. Rounding errors add up like a random walk,
// so what one score shows is carried to the others in proportion to the lengths of their weights.
func (s *kernelScorer) probe(ctx context.Context) error {
	vectors, outputs := s.space.Rows, s.weights.Rows()
	rows := []int32{s.farthest()}
	for i := 1; i < probes; i++ {
		rows = append(rows, int32(i*vectors.Rows()/probes))
	}
	queries, rough, exact := vectors.Take(rows), make([]float64, probes*outputs), make([]float64, probes*outputs)
	if err := s.expand(ctx, backend.Single, queries, rough); err != nil {
		return err
	}
	if err := s.exact(ctx, queries, exact); err != nil {
		return err
	}

	// Whole numbers can make every probe exact, but not a query between them.
	floor := 0x1p-22
	if s.space.Kernel.Kind.Radial() {
		floor *= 1 + s.space.Spread(s.space.Kernel)
	}
	var scratch []float64
	noise, lengths, level := make([]float64, outputs), make([]float64, outputs), 0.0
	for output := range outputs {
		_, weights := s.weights.Row(output, &scratch)
		lengths[output], noise[output] = floats.Norm(weights, 2), floor*floats.Norm(weights, math.Inf(1))
		for i := output; i < len(exact) && lengths[output] > 0; i += outputs {
			level = max(level, math.Abs(rough[i]-exact[i])/lengths[output])
		}
	}
	floats.AddScaled(noise, noiseMargin*level, lengths)
	if finite(noise) {
		s.noise, s.sample = noise, exact
	}
	return nil
}

// farthest returns the longest packed vector, on which float32 loses the most.
func (s *kernelScorer) farthest() int32 {
	norms := s.space.Singles.SquaredNorm
	return int32(slices.Index(norms, slices.Max(norms)))
}

func (s *kernelScorer) close() error { return s.gram.Close() }
