package backendtest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
)

// referenceDescent is what backend.Descent specifies, in plain float64.
type referenceDescent struct {
	*backend.Objective
	rows   *backend.Examples
	anchor []float64 // the weights that derivatives were kept at
}

func (r *referenceDescent) row(i int32) []backend.Entry {
	if r.rows.Dense == nil {
		return r.rows.Entries[r.rows.Start[i]:r.rows.Start[i+1]]
	}
	var entries []backend.Entry
	for j, v := range r.rows.Dense.Float32s()[int(i)*r.Columns:][:r.Columns] {
		entries = append(entries, backend.Entry{Column: int32(j), Value: v})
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
					scores[k] += float64(e.Value) * weights[first+k*r.Columns+int(e.Column)]
				}
			}
			loss, slopes := r.loss(scores, float64(r.rows.Targets[i]))
			losses[model] += factor * loss
			for k, slope := range slopes {
				for _, e := range row {
					gradient[first+k*r.Columns+int(e.Column)] += factor * slope * float64(e.Value)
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

// steps returns the last weights, and the sum of the averaged ones.
func (r *referenceDescent) steps(start, drift, trend []float64, s *backend.Steps) (weights, sum []float64) {
	weights, sum = slices.Clone(start), make([]float64, len(start))
	batch, waiting := make([]int32, s.Batch), 0.0
	for t := range s.Count {
		s.Order.Over(r.rows.Rows).Fill(batch, t*s.Batch)
		seen := slices.Clone(weights)
		if s.Anchored {
			floats.AddScaled(seen, -waiting, trend)
		}
		_, gradient := r.sum(seen, batch)
		if s.Anchored {
			_, kept := r.sum(r.anchor, batch)
			floats.Sub(gradient, kept)
		}
		rate := s.Schedule.First / (1 + s.Schedule.Decay*math.Pow(float64(s.Schedule.Done+t+1), s.Schedule.Power))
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
