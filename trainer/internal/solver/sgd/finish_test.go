package sgd_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

// correlated returns rows whose columns share most of their variance, on which first-order steps are slow.
func correlated(classes int) sgd.Data {
	const rows, columns = 1500, 12
	random, values := seeded(3), make([]float64, rows*columns)
	data := labelled(seeded(1), backendtest.DenseRows(seeded(2), rows, columns, 0), classes)
	for row := range rows {
		shared := 30 * random.NormFloat64()
		for column := range columns {
			values[row*columns+column] = shared + data.X.At(row, column)
		}
		data.Weights = append(data.Weights, 0.2+random.Float64())
	}
	data.X = must(matrix.FromValues(rows, columns, values))
	return data
}

func TestSecondOrderStepsReachTheOptimumOfSmallStepsSooner(t *testing.T) {
	for loss, classes := range map[string]int{"logistic": 3, "softmax": 4, "squared-hinge": 2, "squared": 0, "huber": 0} {
		data, s := correlated(classes), settings(loss, "l2", 1e-4)
		finished := solve(t, data, s)
		s.Schedule = sgd.Adaptive
		small := solve(t, data, s)
		assert.Positive(t, *finished.FinishSteps, loss)
		assert.Less(t, 3*finished.Epochs, small.Epochs, loss)
		assert.InEpsilon(t, objective(data, s, dense(finished.Models[0])), finished.Models[0].Objective, 1e-5, loss)
		assert.Less(t, finished.Models[0].Objective, (1+3e-5)*small.Models[0].Objective, loss)
	}
}

func TestGivenStepsAndKinksRuleOutTheFinish(t *testing.T) {
	data := labelled(seeded(1), backendtest.DenseRows(seeded(2), 300, 4, 0), 2)
	for name, change := range map[string]func(*sgd.Settings){
		"rate":     func(s *sgd.Settings) { s.Rate = 0.5 },
		"schedule": func(s *sgd.Settings) { s.Schedule = sgd.Adaptive },
		"batch":    func(s *sgd.Settings) { s.Batch = 8 },
		"epochs":   func(s *sgd.Settings) { s.Epochs = 50 },
	} {
		s := settings("logistic", "l2", 1e-3)
		change(&s)
		assert.Nil(t, solve(t, data, s).FinishSteps, name)
	}
	assert.Zero(t, *solve(t, data, settings("hinge", "l2", 1e-3)).FinishSteps)
	assert.Zero(t, *solve(t, data, settings("logistic", "l1", 1e-3)).FinishSteps)
}

func TestTheFinishTakesStreamsAndPaths(t *testing.T) {
	data, lambdas := correlated(3), []float64{1e-3, 1e-5, 0.1}
	stream := func(_ context.Context, _ uint64, use func(sgd.Chunk) error) error {
		for first := range int32(3) {
			var rows []int32
			var c sgd.Chunk
			for row := first; int(row) < data.X.Rows(); row += 3 {
				rows, c.Targets, c.Weights = append(rows, row), append(c.Targets, data.Targets[row]), append(c.Weights, data.Weights[row])
			}
			c.X = data.X.Take(rows)
			if err := use(c); err != nil {
				return err
			}
		}
		return nil
	}
	path := solve(t, sgd.Data{Stream: stream, Classes: 3}, settings("softmax", "l2", lambdas...))
	require.Positive(t, *path.FinishSteps)
	for i, m := range path.Models {
		s := settings("softmax", "l2", lambdas[i])
		assert.InEpsilon(t, objective(data, s, dense(m)), m.Objective, 1e-5)
		assert.InEpsilon(t, solve(t, data, s).Models[0].Objective, m.Objective, 5e-5)
	}
}

func TestACancelledFinishKeepsItsModelAndResumes(t *testing.T) {
	data, s := correlated(4), settings("softmax", "l2", 1e-4)
	s.History = true
	whole := solve(t, data, s)
	require.Len(t, whole.History, whole.Epochs+1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Progress = func(float64) { cancel() }
	stopped := must(solveOn(ctx, 1, data, s))
	require.ErrorIs(t, stopped.Unfinished, context.Canceled)
	require.Positive(t, *stopped.FinishSteps)
	require.Equal(t, whole.History[stopped.Epochs].Objectives[0], stopped.Models[0].Objective)
	require.InEpsilon(t, objective(data, s, dense(stopped.Models[0])), stopped.Models[0].Objective, 1e-5)

	s.Progress, s.Resume = nil, &stopped.State
	require.InEpsilon(t, whole.Models[0].Objective, solve(t, data, s).Models[0].Objective, 5e-5)
}

func TestTheFinishGivesTheSameModelOnAnyThreads(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.DenseRows(seeded(2), 9000, 40, 0), 5), settings("softmax", "l2", 1e-5)
	one, three := must(solveOn(t.Context(), 1, data, s)), must(solveOn(t.Context(), 3, data, s))
	require.Positive(t, *one.FinishSteps)
	require.Equal(t, dense(one.Models[0]), dense(three.Models[0]))
}

// With no penalty, H has no minimum, and the curvature vanishes on the way to 0.
func TestSeparableClassesEndNearZero(t *testing.T) {
	x := must(matrix.FromValues(6, 1, []float64{-3, -2, -1, 1, 2, 3}))
	for _, loss := range []string{"logistic", "softmax", "squared-hinge"} {
		result := solve(t, sgd.Data{Chunk: sgd.Chunk{X: x, Targets: []float64{0, 0, 0, 1, 1, 1}}, Classes: 2}, settings(loss, "none", 0))
		assert.Less(t, math.Abs(result.Models[0].Objective), 1e-5, loss)
	}
}

// A rare category of one class has no best weight, and its rows soon have too little curvature to be sampled.
func TestARareCategoryWithoutAPenaltyGetsNoWildWeight(t *testing.T) {
	const rows, common, rare = 4000, 4, 6
	const columns = 1 + common + rare
	random, values, classes := seeded(1), make([]float64, rows*columns), make([]float64, rows)
	for i := range classes {
		row, category := values[i*columns:], random.IntN(common)
		row[0] = random.NormFloat64()
		if i < rare {
			category = common + i
		} else if row[0]+random.NormFloat64() > 1.5 {
			classes[i] = 1
		}
		row[1+category] = 1
	}
	data := sgd.Data{Chunk: sgd.Chunk{X: must(matrix.FromValues(rows, columns, values)), Targets: classes}, Classes: 2}
	for _, weight := range dense(solve(t, data, settings("logistic", "none", 0)).Models[0])[0] {
		assert.Less(t, math.Abs(weight), 30.0)
	}
}

func TestWideRowsEndOnceTheGradientProvesTheOptimum(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.SparseRows(seeded(2), 2000, 50_000, 12), 2), settings("logistic", "l2", 2e-3)
	proven := solve(t, data, s)
	s.Schedule = sgd.Adaptive
	levelled := solve(t, data, s)
	assert.Zero(t, *proven.FinishSteps)
	assert.Less(t, proven.Epochs, levelled.Epochs)
	assert.InEpsilon(t, levelled.Models[0].Objective, proven.Models[0].Objective, 5e-5)
}

// The steps crawl as the weights grow, and no relative tolerance can be met on the way to 0.
func TestSeparatedClassesEndBeforeTheStepsStall(t *testing.T) {
	const rows, classes = 1500, 4
	x, targets := backendtest.DenseRows(seeded(2), rows, 2*classes, 0), make([]float64, rows)
	for row := range rows {
		for class := range classes {
			if x.At(row, class) > x.At(row, int(targets[row])) {
				targets[row] = float64(class)
			}
		}
	}
	result := solve(t, sgd.Data{Chunk: sgd.Chunk{X: x, Targets: targets}, Classes: classes}, settings("softmax", "none", 0))
	assert.Less(t, rows*result.Models[0].Objective, math.Ln2, "a misclassified row alone has more loss")
	assert.Equal(t, 2, result.Epochs-*result.FinishSteps, "epochs of small steps")
}

func TestAFinishThatTakesTheLastEpochIsJudgedByItsModels(t *testing.T) {
	data := labelled(seeded(1), backendtest.DenseRows(seeded(2), 300, 4, 0), 2)
	s := settings("logistic", "l2", 1e-2, 2e-2, 3e-2, 4e-2)
	s.MaxEpochs, s.Tolerance = 4, 0.1
	result := solve(t, data, s)
	require.Equal(t, s.MaxEpochs, result.Epochs)
	for i, m := range result.Models {
		assert.Equal(t, m.Objective, result.History[len(result.History)-1].Objectives[i])
	}

	s.Tolerance = 1e-6
	assert.ErrorContains(t, must(solveOn(t.Context(), 1, data, s)).Unfinished, "the epochs ran out")
}
