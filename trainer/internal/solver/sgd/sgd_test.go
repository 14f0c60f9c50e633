package sgd_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"
	"pgregory.net/rapid"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/graph"
	"gputrain/internal/proptest"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

var (
	losses    = []string{"logistic", "softmax", "hinge", "squared-hinge", "squared", "huber", "epsilon"}
	penalties = []string{"l2", "l1", "elastic", "norm", "none"}
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// problem draws a small problem.
func problem(t *rapid.T) (sgd.Data, sgd.Settings) {
	s := settings(rapid.SampledFrom(losses).Draw(t, "loss"), rapid.SampledFrom(penalties).Draw(t, "penalty"),
		rapid.SampledFrom([]float64{1e-3, 1e-2, 0.3}).Draw(t, "lambda"))
	random, classes := seeded(rapid.Uint64().Draw(t, "seed")), 0
	if s.Loss.Degree == 0 {
		classes = rapid.SampledFrom([]int{2, 2, 3, 5}).Draw(t, "classes")
	}
	x := backendtest.DenseRows(random, 160, 4, 0.2)
	if s.Penalty.Name != "none" && rapid.Bool().Draw(t, "sparse") { // Rare columns separate the classes, which needs a penalty.
		x = backendtest.SparseRows(random, 160, 30, 5)
	}
	data := labelled(random, x, classes)
	for weighted := rapid.Bool().Draw(t, "weighted"); weighted && len(data.Weights) < x.Rows(); {
		data.Weights = append(data.Weights, 0.2+random.Float64())
	}
	return data, s
}

func TestDefaultsReachTheOptimum(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		data, s := problem(t)
		s.FullBatch = rapid.Bool().Draw(t, "full batch")
		m, allowed := solve(t, data, s).Models[0], 1e-4
		if math.IsInf(s.Loss.Curvature, 1) {
			allowed = 1e-2
		}
		require.InEpsilon(t, objective(data, s, dense(m)), m.Objective, 1e-5)
		require.LessOrEqual(t, m.Objective, (1+allowed)*polished(data, s, dense(m)))
	})
}

func TestAGivenRateTakesTheTextbooksSteps(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		data, s := problem(t)
		if math.IsInf(s.Loss.Curvature, 1) {
			t.Skip("rounding decides on which side of a kink a row falls")
		}
		rows := data.X.Rows()
		s.Batch = rapid.SampledFrom([]int{1, 7, 64, rows}).Draw(t, "batch")
		s.Rate, s.Epochs, s.Sampling, s.Plain = 0.004, 2, backend.Cyclic, true
		s.FullBatch = s.Batch == rows && rapid.Bool().Draw(t, "full batch")
		decay, power := 0.0, 1.0
		switch s.Schedule = rapid.SampledFrom([]sgd.Schedule{sgd.Constant, sgd.Inverse, sgd.Power}).Draw(t, "schedule"); s.Schedule {
		case sgd.Power:
			s.Power, power = 0.6, 0.6
			fallthrough
		case sgd.Inverse:
			s.Decay, decay = 0.05, 0.05
		}
		result := solve(t, data, s)
		got := dense(result.Models[0])
		var want [][]float64
		for range got {
			want = append(want, make([]float64, len(got[0])))
		}
		require.Equal(t, 2*((rows+s.Batch-1)/s.Batch), result.Steps)
		for i := range result.Steps {
			var batch []int32
			for k := range s.Batch {
				batch = append(batch, int32((i*s.Batch+k)%rows))
			}
			step(data, s, want, batch, s.Rate/(1+decay*math.Pow(float64(i+1), power)))
		}
		require.InDeltaSlice(t, slices.Concat(want...), slices.Concat(got...), 1e-5)
	})
}

func TestEverySamplingAndScheduleConverges(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.DenseRows(seeded(2), 2000, 8, 1), 2), settings("logistic", "l2", 1e-3)
	optimum := solve(t, data, s).Models[0].Objective
	for _, s.Sampling = range sgd.Samplings() {
		for _, s.Schedule = range sgd.Schedules() {
			for _, s.Batch = range []int{1, 50} {
				assert.InEpsilon(t, optimum, solve(t, data, s).Models[0].Objective, 1e-2, "%s, %s, batch %d", s.Sampling, s.Schedule, s.Batch)
			}
		}
	}
}

func TestNesterovIsFasterThanPlainDescent(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.SparseRows(seeded(2), 500, 100, 10), 2), settings("logistic", "l2", 1e-4)
	s.FullBatch, s.Epochs = true, 40
	accelerated := solve(t, data, s).Models[0].Objective
	s.Plain = true
	require.Less(t, accelerated, 0.99*solve(t, data, s).Models[0].Objective)
}

// Wide rows put the penalty off, which must not move the optimum.
func TestALazyPenaltyReachesTheOptimumOfFullSteps(t *testing.T) {
	data := labelled(seeded(1), backendtest.SparseRows(seeded(2), 1000, 2_000_000_000, 4), 3)
	for _, penalty := range penalties[:4] {
		s := settings("softmax", penalty, 2e-3)
		lazy := solve(t, data, s).Models[0].Objective
		s.FullBatch = true
		assert.InEpsilon(t, solve(t, data, s).Models[0].Objective, lazy, 1e-4, penalty)
	}
}

// Words of very unequal frequency, and enough rows that the penalty waits for hundreds of steps.
func TestLongRoundsOverWideRowsSettleAtOnce(t *testing.T) {
	const rows, words, length = 100_000, 50_000, 20
	random, csr, classes := seeded(1), matrix.CSR{Start: []int{0}}, make([]float64, rows)
	for i := range classes {
		class, row := random.Int32N(2), make([]int32, length)
		for k := range row {
			if row[k] = int32(math.Pow(words, random.Float64())) - 1; k%4 == 0 {
				row[k] = row[k]&^1 | class
			}
		}
		slices.Sort(row)
		csr.Index, classes[i] = append(csr.Index, slices.Compact(row)...), float64(class)
		csr.Start = append(csr.Start, len(csr.Index))
	}
	csr.Values = slices.Repeat([]float64{1 / math.Sqrt(length)}, len(csr.Index))
	s := settings("logistic", "l2", 0.5/rows)
	s.History = true
	history := solve(t, sgd.Data{Chunk: sgd.Chunk{X: must(matrix.NewSparse(words, csr)), Targets: classes}, Classes: 2}, s).History
	for _, record := range history[6:] {
		assert.InEpsilon(t, history[len(history)-1].Objectives[0], record.Objectives[0], 1e-4, "epoch %d", record.Epoch)
	}
}

// A reader chooses the form of each chunk by itself, so one pass may list zeros that another left out.
func TestAStreamMayChangeItsForm(t *testing.T) {
	const rows, columns = 300, 40
	data, values := labelled(seeded(1), backendtest.SparseRows(seeded(2), rows, columns, 3), 2), make([]float64, rows*columns)
	for i := range values {
		values[i] = data.X.At(i/columns, i%columns)
	}
	forms, passes := []*matrix.Matrix{data.X, must(matrix.FromValues(rows, columns, values))}, 0
	stream := func(_ context.Context, _ uint64, use func(sgd.Chunk) error) error {
		defer func() { passes++ }()
		return use(sgd.Chunk{X: forms[passes%2], Targets: data.Targets, Weights: data.Weights})
	}
	s := settings("logistic", "l2", 1e-2)
	assert.InEpsilon(t, solve(t, data, s).Models[0].Objective, solve(t, sgd.Data{Stream: stream, Classes: 2}, s).Models[0].Objective, 1e-4)
}

func TestL1LeavesExactZeros(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.DenseRows(seeded(2), 3000, 12, 0), 0), settings("squared", "l1", 0.15)
	for _, s.Schedule = range []sgd.Schedule{sgd.Adaptive, sgd.Inverse} {
		for _, s.FullBatch = range []bool{false, true} {
			columns, _ := solve(t, data, s).Models[0].Weights.Row(0, nil)
			assert.Equal(t, []int32{1, 3, 5, 7, 9, 11}, columns, "only the odd columns count: %s, full batch %t", s.Schedule, s.FullBatch)
		}
	}
}

func TestSeveralLambdasGiveTheModelsOfEachAlone(t *testing.T) {
	data := labelled(seeded(1), backendtest.DenseRows(seeded(2), 800, 10, 0), 3)
	lambdas := []float64{1e-5, 1e-3, 0.1, 10}
	for i, m := range solve(t, data, settings("softmax", "l2", lambdas...)).Models {
		assert.InEpsilon(t, solve(t, data, settings("softmax", "l2", lambdas[i])).Models[0].Objective, m.Objective, 1e-4)
	}
}

func TestOwnGraphsGiveTheModelsOfTheBuiltInOnes(t *testing.T) {
	data, node := labelled(seeded(1), backendtest.DenseRows(seeded(2), 800, 6, 3), 2), gorgonia.Must
	for name, term := range map[string]func(margin *gorgonia.Node) *gorgonia.Node{
		"logistic": func(m *gorgonia.Node) *gorgonia.Node {
			return node(gorgonia.Neg(node(gorgonia.Log(node(gorgonia.Sigmoid(m))))))
		},
		"hinge": func(m *gorgonia.Node) *gorgonia.Node { return graph.Positive(node(gorgonia.Sub(graph.Number(1), m))) },
	} {
		s := settings(name, "norm", 0.01)
		want := solve(t, data, s).Models[0].Objective
		s.Loss = graph.Loss{Name: "own", Term: graph.Term(func(s, y, _ *gorgonia.Node) *gorgonia.Node { return term(node(gorgonia.Mul(s, y))) })}
		s.Penalty = graph.Penalty{Name: "own", Inner: graph.Unary(gorgonia.Square), Outer: graph.Unary(gorgonia.Sqrt)}
		assert.InEpsilon(t, want, solve(t, data, s).Models[0].Objective, 1e-3, name)
	}
}

func TestASeedGivesTheSameModelOnAnyThreads(t *testing.T) {
	data, s := labelled(seeded(1), backendtest.DenseRows(seeded(2), 6000, 60, 0), 5), settings("softmax", "l2", 1e-4)
	s.Epochs = 4
	for _, s.Batch = range []int{0, 3000} {
		s.Seed = 0
		first := dense(solve(t, data, s).Models[0])
		s.History = true
		again := must(solveOn(t.Context(), 3, data, s))
		require.Equal(t, first, dense(again.Models[0]))
		require.Len(t, again.History, 5)
		s.Seed, s.History = 1, false
		require.NotEqual(t, first, dense(solve(t, data, s).Models[0]))
	}
}

func TestDivergenceIsAnErrorThatNamesTheRate(t *testing.T) {
	for _, c := range []struct {
		loss            string
		classes, epochs int
		fullBatch       bool
	}{{"squared", 0, 0, false}, {"squared", 0, 3, true}, {"squared", 0, 0, true}, {"logistic", 2, 3, false}} {
		s := settings(c.loss, "l2", 1e-4)
		s.Rate, s.Schedule, s.Epochs, s.FullBatch = 750, sgd.Constant, c.epochs, c.fullBatch
		_, err := solveOn(t.Context(), 1, labelled(seeded(1), backendtest.DenseRows(seeded(2), 300, 5, 1), c.classes), s)
		require.ErrorIs(t, err, sgd.ErrDiverged, c)
		require.ErrorContains(t, err, "rate 750")
	}
}

func TestARateTooSmallToMoveIsNotConvergence(t *testing.T) {
	for _, rate := range []float64{1e-5, 1e-12} { // The second leaves H the same to the last bit.
		s := settings("logistic", "l2", 1e-4)
		s.Rate = rate
		result, err := solveOn(t.Context(), 1, labelled(seeded(1), backendtest.DenseRows(seeded(2), 40, 5, 1), 2), s)
		require.NoError(t, err)
		require.ErrorContains(t, result.Unfinished, "raise Rate")
	}
}

func TestACancelledDescentKeepsItsModelAndResumes(t *testing.T) {
	data := labelled(seeded(1), backendtest.SparseRows(seeded(2), 1000, 80, 10), 2)
	for _, method := range []string{"anchored", "plain", "full"} {
		s := settings("logistic", "l2", 1e-3)
		if s.FullBatch = method == "full"; method == "plain" {
			s.Schedule = sgd.Inverse
		}
		optimum := solve(t, data, s).Models[0].Objective
		ctx, cancel := context.WithCancel(t.Context())
		s.Epochs, s.Progress = 100, func(done float64) {
			if done >= 0.02 {
				cancel()
			}
		}
		stopped := must(solveOn(ctx, 1, data, s))
		cancel()
		require.ErrorIs(t, stopped.Unfinished, context.Canceled, method)
		require.Equal(t, 2, stopped.Epochs)
		require.Less(t, stopped.Models[0].Objective, 0.99*math.Ln2, method)
		require.InEpsilon(t, objective(data, s, dense(stopped.Models[0])), stopped.Models[0].Objective, 1e-5)

		s.Epochs, s.Progress, s.Resume = 0, nil, &stopped.State
		resumed := solve(t, data, s)
		require.InEpsilon(t, stopped.Models[0].Objective, resumed.History[0].Objectives[0], 1e-5)
		require.InEpsilon(t, optimum, resumed.Models[0].Objective, 1e-3, method)
	}
}

func TestDataOfAnyShapeIsFittedOrRefused(t *testing.T) {
	rows := func(values ...float64) *matrix.Matrix { return must(matrix.FromValues(len(values), 1, values)) }
	for name, c := range map[string]struct {
		x         *matrix.Matrix
		targets   []float64
		objective float64
		refusal   string
	}{
		"one row":            {x: rows(3), targets: []float64{5}},
		"no features":        {x: rows(0, 0), targets: []float64{1, 3}, objective: 1},
		"a constant feature": {x: rows(7, 7), targets: []float64{1, 3}, objective: 1},
		"large offsets":      {x: rows(1.7e9, 1.7e9+1, 1.7e9+2), targets: []float64{1e9, 1e9 + 3, 1e9 + 6}},
		"huge features":      {x: rows(1e100, -1e100), targets: []float64{1, 3}},
		"huge targets":       {x: rows(1, 2), targets: []float64{1e30, -1e30}, refusal: "rescale"},
		"too few targets":    {x: rows(1, 2), targets: []float64{1}, refusal: "one target"},
	} {
		for _, fullBatch := range []bool{false, true} {
			s := settings("squared", "none", 0)
			s.FullBatch = fullBatch
			result, err := solveOn(t.Context(), 1, sgd.Data{Chunk: sgd.Chunk{X: c.x, Targets: c.targets}}, s)
			if name := fmt.Sprint(name, ", full batch ", fullBatch); c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal, name)
			} else if assert.NoError(t, err, name) && assert.NoError(t, result.Unfinished, name) {
				assert.InDelta(t, c.objective, result.Models[0].Objective, 1e-4, name)
			}
		}
	}
}
