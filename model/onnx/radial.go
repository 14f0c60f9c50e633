package onnx

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/model"
)

// radialSpace holds the vectors of a radial kernel, each as (z − centre)·stretch. Centring keeps an offset from
// costing digits. Stretching makes γ ½, which spares the RBF kernel a multiplication for each value.
type radialSpace struct {
	kernel       kernels.Kernel
	count, width int
	vectors      []float64 // by row
	centre       []float64
	stretch      float64
}

func newRadialSpace(m *model.Model, width int) *radialSpace {
	s := &radialSpace{
		kernel: kernels.Kernel{Kind: m.Kernel.Kind, Gamma: 0.5}, count: m.Vectors.Rows(), width: width,
		vectors: denseValues(m.Vectors, width), centre: make([]float64, width), stretch: stretchOf(m.Kernel),
	}
	for i := range s.count {
		floats.AddScaled(s.centre, 1/float64(s.count), s.vector(i))
	}
	for i := range s.count {
		floats.Sub(s.vector(i), s.centre)
	}
	floats.Scale(s.stretch, s.vectors)
	return s
}

func (s *radialSpace) vector(i int) []float64 { return s.vectors[i*s.width:][:s.width] }

func (s *radialSpace) manhattan() bool { return s.kernel.Kind.Similarity() == kernels.Manhattan }

const (
	probes      = 32   // rows that are scored in both precisions
	noiseMargin = 4    // times the largest difference that they show
	bearable    = 1e-4 // of the deviation of their scores
)

// bearsFloat32 reports whether the scores stay accurate with kernel values in float32. It scores rows beside some
// of the vectors with the graph's own arithmetic, in both precisions.
func (s *radialSpace) bearsFloat32(ctx context.Context, m *model.Model, program *graph.Program) (bool, error) {
	// The root of the exponential kernel magnifies errors near 0. Many rows of a one-class model lie on its boundary.
	if s.kernel.Kind == kernels.Exponential || m.Task == dataset.OneClass {
		return false, nil
	}
	var scores, scratch []float64
	exact, rough, worst := make([]float64, s.count), make([]float64, s.count), 0.0
	for _, row := range s.probeRows() {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		kernelRow[float64](s, program, row, exact)
		kernelRow[float32](s, program, row, rough)
		for output, score := range m.Bias {
			vectors, weights := m.Weights.Row(output, &scratch)
			difference := 0.0
			for k, weight := range weights {
				score += weight * exact[vectors[k]]
				difference += weight * (rough[vectors[k]] - exact[vectors[k]])
			}
			scores, worst = append(scores, score), max(worst, math.Abs(difference))
		}
	}
	return noiseMargin*worst <= bearable*stat.StdDev(scores, nil), nil
}

// probeRows returns rows beside the longest vector, on which float32 loses the most, and beside others that are
// evenly spaced. At a vector itself, the rounding of the two would cancel.
func (s *radialSpace) probeRows() (rows [][]float64) {
	lengths := make([]float64, s.count)
	for i := range lengths {
		lengths[i] = floats.Dot(s.vector(i), s.vector(i))
	}
	for probe := range probes {
		vector := probe * s.count / probes
		if probe == 0 {
			vector = floats.MaxIdx(lengths)
		}
		row := append([]float64(nil), s.vector(vector)...)
		floats.AddConst(0.01*float64(1+probe)/float64(probes*s.width), row)
		rows = append(rows, row)
	}
	return rows
}

// kernelRow sets out to the kernel values of a row, with the similarities summed and the values rounded in T.
func kernelRow[T float32 | float64](s *radialSpace, program *graph.Program, row, out []float64) {
	values := make([]float64, len(program.Code))
	copy(values[1:], s.kernel.Parameters())
	halfNorm := T(floats.Dot(row, row) / 2)
	for i := range out {
		var sum T
		z := s.vector(i)
		if s.manhattan() {
			for column, v := range z {
				sum -= T(math.Abs(float64(T(row[column])-T(v)))) / 2
			}
		} else {
			for column, v := range z {
				sum += T(row[column]) * T(v)
			}
			sum = sum - halfNorm - T(floats.Dot(z, z)/2)
		}
		values[0] = float64(sum)
		program.Run(values)
		out[i] = float64(T(values[program.Outputs[0]]))
	}
}
