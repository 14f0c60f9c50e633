package sgd_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func settings(loss, penalty string, lambdas ...float64) sgd.Settings {
	return sgd.Settings{Loss: must(graph.LossNamed(loss)), Epsilon: 0.3, Penalty: must(graph.PenaltyNamed(penalty, 0.5)), Lambdas: lambdas}
}

func solveOn(ctx context.Context, threads int, data sgd.Data, s sgd.Settings) (*sgd.Result, error) {
	pool := parallel.NewPool(threads)
	return sgd.Solve(ctx, cpu.New(pool).(backend.Descender), pool, data, s)
}

func solve(t require.TestingT, data sgd.Data, s sgd.Settings) *sgd.Result {
	result, err := solveOn(context.Background(), 1, data, s)
	require.NoError(t, err)
	require.NoError(t, result.Unfinished)
	return result
}

// labelled gives rows targets that are linear in them, plus noise. With classes, the highest score wins.
func labelled(random *rand.Rand, x *matrix.Matrix, classes int) sgd.Data {
	data := sgd.Data{Chunk: sgd.Chunk{X: x}, Classes: classes}
	for row := range x.Rows() {
		scores := make([]float64, max(1, classes))
		columns, values := x.Row(row, nil)
		for k := range scores {
			scores[k] = random.NormFloat64()
			for i, column := range columns {
				scores[k] += values[i] * math.Sin(float64((k+1)*(int(column%1000)+1))) * float64(column%2)
			}
		}
		if data.Targets = append(data.Targets, scores[0]); classes > 0 {
			data.Targets[row] = float64(floats.MaxIdx(scores))
		}
	}
	return data
}

// dense returns each output's weights, with the intercept last.
func dense(m sgd.Model) (weights [][]float64) {
	for output, bias := range m.Bias {
		row := make([]float64, m.Weights.Columns())
		columns, values := m.Weights.Row(output, nil)
		for k, column := range columns {
			row[column] = values[k]
		}
		weights = append(weights, append(row, bias))
	}
	return weights
}

// meanLoss returns the mean loss over some rows, and its gradient, from derivatives written out by hand.
func meanLoss(data sgd.Data, s sgd.Settings, weights [][]float64, rows []int32) (loss float64, gradient [][]float64) {
	for _, w := range weights {
		gradient = append(gradient, make([]float64, len(w)))
	}
	for _, row := range rows {
		columns, values := data.X.Row(int(row), nil)
		columns, values = append(slices.Clip(columns), int32(data.X.Columns())), append(slices.Clip(values), 1)
		scores, share := make([]float64, len(weights)), 1/float64(len(rows))
		if data.Weights != nil {
			share *= data.Weights[row]
		}
		for k, w := range weights {
			for i, column := range columns {
				scores[k] += w[column] * values[i]
			}
		}
		for k, score := range scores {
			y := data.Targets[row]
			if data.Classes > 0 {
				if y = -1; int(data.Targets[row]) == k+data.Classes-len(scores) {
					y = 1
				}
			}
			value, slope := textbookLoss(s, score, y, floats.LogSumExp(scores))
			loss += share * value
			for i, column := range columns {
				gradient[k][column] += share * slope * values[i]
			}
		}
	}
	return loss, gradient
}

func textbookLoss(s sgd.Settings, score, y, logSum float64) (value, slope float64) {
	r, short := score-y, max(0, 1-y*score)
	switch inner := max(-s.Epsilon, min(s.Epsilon, r)); s.Loss.Name {
	case "logistic":
		return math.Log1p(math.Exp(-y * score)), -y / (1 + math.Exp(y*score))
	case "softmax":
		return max(y, 0) * (logSum - score), math.Exp(score-logSum) - max(y, 0)
	case "hinge":
		return short, -y * math.Ceil(min(short, 1))
	case "squared-hinge":
		return short * short, -2 * y * short
	case "huber":
		return inner * (2*r - inner), 2 * inner
	case "epsilon":
		return math.Abs(r - inner), math.Copysign(math.Ceil(min(math.Abs(r-inner), 1)), r)
	}
	return r * r, 2 * r
}

// shares returns the multiples of ‖w‖², ‖w‖₁ and ‖w‖ in λ times the penalty.
func shares(s sgd.Settings) (squared, absolute, norm float64) {
	parts := map[string][3]float64{"l2": {1, 0, 0}, "l1": {0, 1, 0}, "elastic": {0.5, 0.5, 0}, "norm": {0, 0, 1}}[s.Penalty.Name]
	return s.Lambdas[0] * parts[0], s.Lambdas[0] * parts[1], s.Lambdas[0] * parts[2]
}

func objective(data sgd.Data, s sgd.Settings, weights [][]float64) float64 {
	h, _ := meanLoss(data, s, weights, buffer.Sequence(data.X.Rows()))
	squared, absolute, norm := shares(s)
	for _, w := range weights {
		w = w[:len(w)-1]
		h += squared*floats.Dot(w, w) + absolute*floats.Norm(w, 1) + norm*floats.Norm(w, 2)
	}
	return h
}

// step takes the textbook's step on some rows.
func step(data sgd.Data, s sgd.Settings, weights [][]float64, rows []int32, rate float64) {
	_, gradient := meanLoss(data, s, weights, rows)
	squared, absolute, norm := shares(s)
	for k, all := range weights {
		w := all[:len(all)-1]
		floats.Scale(1-2*rate*squared, w)
		floats.AddScaled(all, -rate, gradient[k])
		for j := range w {
			w[j] = math.Copysign(max(0, math.Abs(w[j])-rate*absolute), w[j])
		}
		if norm > 0 {
			floats.Scale(max(0, 1-rate*norm/floats.Norm(w, 2)), w)
		}
	}
}

// polished returns the lowest objective that full steps of several sizes reach from some weights.
func polished(data sgd.Data, s sgd.Settings, start [][]float64) float64 {
	lowest := math.Inf(1)
	for _, rate := range []float64{0.5, 0.05, 0.005} {
		var weights [][]float64
		for _, w := range start {
			weights = append(weights, slices.Clone(w))
		}
		for range 40 {
			step(data, s, weights, buffer.Sequence(data.X.Rows()), rate)
			if h := objective(data, s, weights); h < lowest {
				lowest = h
			}
		}
	}
	return lowest
}
