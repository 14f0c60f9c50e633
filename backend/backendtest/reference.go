package backendtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
)

// referenceDescent is what backend.Descent specifies, in plain float64.
type referenceDescent struct {
	*backend.Objective
	rows   *backend.Examples
	anchor []float64 // the weights that derivatives were kept at
	// features stands in for the values of the rows, unless it is nil.
	features [][]float64
}

// entry is a backend.Entry in float64.
type entry struct {
	Column int
	Value  float64
}

func (r *referenceDescent) row(i int32) (entries []entry) {
	switch {
	case r.features != nil:
		for j, v := range r.features[i] {
			entries = append(entries, entry{j, v})
		}
	case r.rows.Dense != nil:
		for j, v := range r.rows.Dense.Float32s()[int(i)*r.Columns:][:r.Columns] {
			entries = append(entries, entry{j, float64(v)})
		}
	default:
		for _, e := range r.rows.Entries[r.rows.Start[i]:r.rows.Start[i+1]] {
			entries = append(entries, entry{int(e.Column), float64(e.Value)})
		}
	}
	return entries
}

// sum returns each model's loss, and the gradient, summed over some rows.
func (r *referenceDescent) sum(weights []float64, rows []int32) (losses, gradient []float64) {
	losses, gradient = make([]float64, len(r.Lambdas)), make([]float64, len(weights))
	for _, i := range rows {
		row, factor := r.row(i), 1.0
		if r.rows.Weights != nil {
			factor = float64(r.rows.Weights[i])
		}
		for model := range losses {
			first, scores := model*r.Outputs*r.Columns, make([]float64, r.Outputs)
			for k := range scores {
				for _, e := range row {
					scores[k] += e.Value * weights[first+k*r.Columns+e.Column]
				}
			}
			loss, slopes := r.loss(scores, float64(r.rows.Targets[i]))
			losses[model] += factor * loss
			for k, slope := range slopes {
				for _, e := range row {
					gradient[first+k*r.Columns+e.Column] += factor * slope * e.Value
				}
			}
		}
	}
	return losses, gradient
}

func (r *referenceDescent) loss(scores []float64, target float64) (loss float64, slopes []float64) {
	slopes = make([]float64, len(scores))
	if r.Loss.Joint() {
		floats.AddConst(-floats.Max(scores), scores)
		sum := 0.0
		for k, score := range scores {
			mapped := r.Lowered.Map.Eval(score)
			sum, slopes[k] = sum+mapped[0], mapped[1]
		}
		finished := r.Lowered.Finish.Eval(sum)
		loss = finished[0]
		floats.Scale(finished[1], slopes)
	}
	for k, score := range scores {
		y := target
		if len(scores) > 1 {
			y = -1
			if k == int(target) {
				y = 1
			}
		}
		term := r.Lowered.Term.Eval(score, y, r.Epsilon)
		loss, slopes[k] = loss+term[0], slopes[k]+term[1]
	}
	return loss, slopes
}

func rateAt(s backend.Schedule, t int) float64 {
	return s.First / (1 + s.Decay*math.Pow(float64(s.Done+t+1), s.Power))
}

// batchGradient returns the sum of the gradients of step t's rows.
func (r *referenceDescent) batchGradient(weights []float64, s *backend.Steps, t int) []float64 {
	batch := make([]int32, s.Batch)
	s.Order.Over(r.rows.Rows).Fill(batch, t*s.Batch)
	_, gradient := r.sum(weights, batch)
	if s.Anchored {
		_, kept := r.sum(r.anchor, batch)
		floats.Sub(gradient, kept)
	}
	return gradient
}

// preconditionedSteps is steps for a backend.LandmarkDescent.
func (r *referenceDescent) preconditionedSteps(start, drift []float64, p *backend.Preconditioner, s *backend.Steps) (weights, sum []float64) {
	weights, sum = slices.Clone(start), make([]float64, len(start))
	n := r.Columns
	vector := func(flat []float64, output int) blas64.Vector {
		return blas64.Vector{N: n, Inc: 1, Data: flat[output*n:][:n]}
	}
	penalty := blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: p.Penalty}
	for t := range s.Count {
		direction := r.batchGradient(weights, s, t)
		floats.Scale(1/float64(s.Batch), direction)
		if drift != nil {
			floats.Add(direction, drift)
		}
		for output := range r.AllOutputs() {
			blas64.Symv(2*r.Lambdas[output/r.Outputs], penalty, vector(weights, output), 1, vector(direction, output))
			values := p.Factors[output/(r.AllOutputs()/len(p.Factors))]
			factor := blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: n, Stride: n, Data: values}
			blas64.Trsv(blas.Trans, factor, vector(direction, output))
			blas64.Trsv(blas.NoTrans, factor, vector(direction, output))
		}
		floats.AddScaled(weights, -rateAt(s.Schedule, t), direction)
		if t >= s.AverageFrom {
			floats.Add(sum, weights)
		}
	}
	return weights, sum
}

// steps returns the last weights, and the sum of the averaged ones.
func (r *referenceDescent) steps(start, drift, trend []float64, s *backend.Steps) (weights, sum []float64) {
	weights, sum = slices.Clone(start), make([]float64, len(start))
	waiting := 0.0
	for t := range s.Count {
		seen := slices.Clone(weights)
		if s.Anchored {
			floats.AddScaled(seen, -waiting, trend)
		}
		gradient := r.batchGradient(seen, s, t)
		rate := rateAt(s.Schedule, t)
		floats.AddScaled(weights, -rate/float64(s.Batch), gradient)
		waiting += rate
		if s.Settles(t) == 0 {
			continue
		}
		if drift != nil {
			floats.AddScaled(weights, -waiting, drift)
		}
		for output := range r.AllOutputs() {
			first := output * r.Columns
			r.penalise(weights[first:][:len(r.Units)], seen[first:][:len(r.Units)], waiting*r.Lambdas[output/r.Outputs])
		}
		waiting = 0
		if t >= s.AverageFrom {
			floats.AddScaled(sum, float64(s.Settles(t)), weights)
		}
	}
	return weights, sum
}

func (r *referenceDescent) penalise(weights, before []float64, size float64) {
	gradient := make([]float64, len(weights))
	r.Penalty.Gradient(gradient, floats.MulTo(before, before, r.Units))
	for j, unit := range r.Units {
		w := weights[j] - size*unit*gradient[j]
		weights[j] = math.Copysign(max(0, math.Abs(w)-size*unit*r.Penalty.Absolute), w)
	}
	floats.Scale(max(0, 1-size*r.Penalty.Norm*r.Units[0]/floats.Norm(weights, 2)), weights)
}
