package trainer_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gorgonia.org/gorgonia"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// waves returns LIBSVM text with so many columns, of which two matter. With 0 classes the label is a positive
// number, and otherwise that number is cut into classes.
func waves(seed uint64, rows, columns, classes int, noise float64) string {
	random := rand.New(rand.NewPCG(seed, 7))
	var text strings.Builder
	x := make([]float64, columns)
	for range rows {
		for j := range x {
			x[j] = random.NormFloat64()
		}
		label := max(0.01, 2+math.Sin(2*x[0])+x[0]*x[1]/2+noise*random.NormFloat64())
		if classes > 0 {
			label = min(math.Floor(label*float64(classes)/4), float64(classes-1))
		}
		fmt.Fprintf(&text, "%.6g", label)
		for j, value := range x {
			fmt.Fprintf(&text, " %d:%.5f", j+1, value)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func inOrder(text string) trainer.File {
	return trainer.File{Open: func(_ context.Context, chunkBytes int) (dataset.Stream, error) {
		return libsvm.NewStream(strings.NewReader(text), "text", dataset.Options{ChunkBytes: chunkBytes}), nil
	}}
}

// textbookLoss returns a row's loss, and sets the derivative in each of its scores.
type textbookLoss func(scores []float64, label float64, slopes []float64) float64

func againstRest(loss func(score, sign float64) (value, slope float64)) textbookLoss {
	return func(scores []float64, class float64, slopes []float64) (total float64) {
		for k, score := range scores {
			sign := -1.0
			if len(scores) == 1 && class == 1 || len(scores) > 1 && k == int(class) {
				sign = 1
			}
			var value float64
			value, slopes[k] = loss(score, sign)
			total += value
		}
		return total
	}
}

var textbookLosses = map[string]textbookLoss{
	"logistic": againstRest(func(s, y float64) (float64, float64) {
		return floats.LogSumExp([]float64{0, -y * s}), -y / (1 + math.Exp(y*s))
	}),
	"squared-hinge": againstRest(func(s, y float64) (float64, float64) {
		short := max(0, 1-y*s)
		return short * short, -2 * y * short
	}),
	"softmax": func(scores []float64, class float64, slopes []float64) float64 {
		total := floats.LogSumExp(scores)
		for k, score := range scores {
			slopes[k] = math.Exp(score - total)
		}
		slopes[int(class)]--
		return total - scores[int(class)]
	},
	"squared": func(s []float64, y float64, slopes []float64) float64 {
		slopes[0] = 2 * (s[0] - y)
		return (s[0] - y) * (s[0] - y)
	},
	"poisson": func(s []float64, y float64, slopes []float64) float64 {
		slopes[0] = math.Exp(s[0]) - y
		return math.Exp(s[0]) - y*s[0] + 2
	},
}

func rbfValues(gamma float64, a, b *matrix.Matrix) *mat.Dense {
	values := mat.NewDense(a.Rows(), b.Rows(), nil)
	values.Apply(func(i, j int, _ float64) float64 {
		squares := 0.0
		for column := range a.Columns() {
			difference := a.At(i, column) - b.At(j, column)
			squares += difference * difference
		}
		return math.Exp(-gamma * squares)
	}, values)
	return values
}

// landmarkObjectives returns H at the weights of an RBF model of unscaled rows, and the least H on its landmarks.
// Both are computed in float64, on features in which the penalty is the squared length of the weights.
func landmarkObjectives(t *testing.T, m *model.Model, data *dataset.Dataset) (own, least float64) {
	size, outputs, rows := m.Vectors.Rows(), len(m.Bias), data.Rows()
	loss, lambda := textbookLosses[m.Training.Settings["loss"].(string)], m.Training.Settings["lambda"].(float64)
	var factor mat.Cholesky
	require.True(t, factor.Factorize(mat.NewSymDense(size, rbfValues(m.Kernel.Gamma, m.Vectors, m.Vectors).RawMatrix().Data)))
	var upper, inverse mat.TriDense
	factor.UTo(&upper)
	require.NoError(t, inverse.InverseTri(&upper))
	var features mat.Dense
	features.Mul(rbfValues(m.Kernel.Gamma, data.X, m.Vectors), &inverse)

	evaluate := func(gradient, w []float64) (h float64) {
		clear(gradient)
		scores, slopes := make([]float64, outputs), make([]float64, outputs)
		for row := range rows {
			share := 1 / float64(rows)
			if data.Weights != nil {
				share *= data.Weights[row]
			}
			for k := range scores {
				scores[k] = floats.Dot(features.RawRowView(row), w[k*size:][:size]) + w[outputs*size+k]
			}
			h += share * loss(scores, data.Labels.Values[row], slopes)
			for k, slope := range slopes {
				floats.AddScaled(gradient[k*size:][:size], share*slope, features.RawRowView(row))
				gradient[outputs*size+k] += share * slope
			}
		}
		floats.AddScaled(gradient[:outputs*size], 2*lambda, w[:outputs*size])
		return h + lambda*floats.Dot(w[:outputs*size], w[:outputs*size])
	}
	start := append(make([]float64, outputs*size), m.Bias...)
	for k := range outputs {
		weights := mat.NewVecDense(size, nil)
		for j := range size {
			weights.SetVec(j, m.Weights.At(k, j))
		}
		mat.NewVecDense(size, start[k*size:][:size]).MulVec(&upper, weights)
	}
	scratch := make([]float64, len(start))
	result, err := optimize.Minimize(optimize.Problem{
		Func: func(w []float64) float64 { return evaluate(scratch, w) },
		Grad: func(gradient, w []float64) { evaluate(gradient, w) },
	}, start, &optimize.Settings{GradientThreshold: 1e-6}, &optimize.BFGS{})
	require.NoError(t, err)
	return evaluate(scratch, start), result.F
}

func onLandmarks(landmarks int) trainer.Options {
	return trainer.Options{
		Solver: "sgd", Kernel: kernels.RBF, Gamma: 0.5, Scale: dataset.ScaleNone, Descent: trainer.Descent{Landmarks: landmarks},
	}
}

func TestEveryLossReachesItsOptimumOnTheLandmarks(t *testing.T) {
	poisson := graph.Loss{Name: "poisson", Term: graph.Term(func(score, count, _ *gorgonia.Node) *gorgonia.Node {
		must := gorgonia.Must
		return must(gorgonia.Add(must(gorgonia.Sub(must(gorgonia.Exp(score)), must(gorgonia.Mul(count, score)))), graph.Number(2)))
	})}
	for _, c := range []struct {
		loss    string
		classes int
	}{{"logistic", 2}, {"logistic", 3}, {"softmax", 2}, {"softmax", 3}, {"squared-hinge", 2}, {"squared", 0}, {"poisson", 0}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			data := fromText(t, waves(1, 800, 3, c.classes, 0.3))
			for row := range data.Rows() {
				data.Weights = append(data.Weights, float64(1+row%3))
			}
			options := onLandmarks(40)
			if options.Loss = c.loss; c.loss == "poisson" {
				options.Loss, options.OwnLoss = "", &poisson
			}
			for _, tolerance := range []float64{1e-3, 1e-6} {
				options.Tolerance = tolerance
				m := descend(t, data, options)
				own, least := landmarkObjectives(t, m, data)
				assert.InEpsilon(t, own, m.Training.Objective, 1e-5, "the objective that is reported")
				assert.InEpsilon(t, least, own, tolerance)
			}
		})
	}
}

func TestKinkedLossesOnAllRowsReachTheObjectiveOfTheSVM(t *testing.T) {
	const rows = 300
	for loss, classes := range map[string]int{"hinge": 2, "epsilon": 0} {
		for seed, cost := range []float64{256, 32, 4, 0.5} {
			data := fromText(t, waves(uint64(seed), rows, 3, classes, 0.3))
			exact, err := trainer.Train(t.Context(), data, trainer.Options{Gamma: 0.5, Scale: dataset.ScaleNone, Cost: cost, Tolerance: 1e-6})
			require.NoError(t, err)
			options := onLandmarks(rows)
			options.Loss, options.Lambda = loss, new(1/(2*cost*rows))
			want := -exact.Problems[0].Objective / (cost * rows)
			assert.InEpsilon(t, want, descend(t, data, options).Training.Objective, 1e-3, "%s, C = %v", loss, cost)
		}
	}
}

// On so few columns, the landmarks lie so close together that their weights cancel each other.
func TestRoundingIsNotFitted(t *testing.T) {
	data, options := fromText(t, waves(15, 1000, 3, 0, 0.3)), onLandmarks(300)
	const lambda = 1e-6
	options.Lambda = new(lambda)
	m := descend(t, data, options)
	weights := mat.NewVecDense(m.Vectors.Rows(), nil)
	for j := range weights.Len() {
		weights.SetVec(j, m.Weights.At(0, j))
	}
	var scores mat.VecDense
	scores.MulVec(rbfValues(0.5, data.X, m.Vectors), weights)
	h := lambda * mat.Inner(weights, rbfValues(0.5, m.Vectors, m.Vectors), weights)
	for row, label := range data.Labels.Values {
		h += math.Pow(scores.AtVec(row)+m.Bias[0]-label, 2) / float64(data.Rows())
	}
	assert.InEpsilon(t, h, m.Training.Objective, 1e-4)
	assert.Less(t, m.Training.Settings["epochs"], 20.0)
}

func TestChosenLandmarksBeatMoreRandomOnes(t *testing.T) {
	data, options := fromText(t, waves(16, 4000, 5, 0, 0.05)), onLandmarks(160)
	options.Lambda, options.Gamma = new(1e-6), 0.2
	chosen := descend(t, data, options)

	const count = 200
	rows := make([]int32, count)
	for i := range rows {
		rows[i] = int32(i)
	}
	zeros, err := matrix.FromValues(1, count, make([]float64, count))
	require.NoError(t, err)
	start := descend(t, data, options)
	start.Vectors, start.Weights = data.X.Take(rows), zeros
	random := descend(t, data, trainer.Options{Descent: trainer.Descent{Resume: start}})
	assert.Less(t, chosen.Training.Objective, random.Training.Objective)
}

func TestMemoryBoundsTheLandmarks(t *testing.T) {
	text := waves(17, 1500, 4, 3, 0)
	data, options := fromText(t, text), onLandmarks(0)
	require.GreaterOrEqual(t, descend(t, data, options).Vectors.Rows(), 256)

	var notices string
	options.Notice = func(line string) { notices += line }
	options.Memory = 32 * 130 * 130
	assert.Equal(t, 128, descend(t, data, options).Vectors.Rows())
	assert.Contains(t, notices, "the memory holds no more than 128 landmarks")
	streamed, err := trainer.TrainStream(t.Context(), inOrder(text), options)
	require.NoError(t, err)
	assert.Equal(t, 64, streamed.Model.Vectors.Rows(), "the chunks take half")

	options.Landmarks = 1000
	_, err = trainer.Train(t.Context(), data, options)
	assert.ErrorContains(t, err, "1000 landmarks need 32 MB")
	assert.Equal(t, 100, descend(t, fromText(t, waves(17, 100, 4, 3, 0)), options).Vectors.Rows(), "there are no more than rows")
}

func TestResumingAKinkedLossUndoesNothing(t *testing.T) {
	data, options := fromText(t, waves(18, 1000, 3, 2, 0.3)), onLandmarks(60)
	options.Loss = "hinge"
	finished := descend(t, data, options)
	resumed := descend(t, data, trainer.Options{Descent: trainer.Descent{Resume: finished, Epochs: 2}})
	assert.InEpsilon(t, finished.Training.Objective, resumed.Training.Objective, 1e-3)
}

func TestResumingWithAnotherLossChoosesLambdaAgainUnlessItWasGiven(t *testing.T) {
	data, options := fromText(t, waves(19, 600, 2, 0, 0.3)), onLandmarks(50)
	floats.Scale(1000, data.Labels.Values)
	lambdaOf := func(from *model.Model, loss string) any {
		return descend(t, data, trainer.Options{Descent: trainer.Descent{Resume: from, Loss: loss}}).Training.Settings["lambda"]
	}
	squared := descend(t, data, options)
	assert.Equal(t, squared.Training.Settings["lambda"], lambdaOf(squared, ""))
	options.Loss = "epsilon"
	assert.InEpsilon(t, descend(t, data, options).Training.Settings["lambda"], lambdaOf(squared, "epsilon"), 0.9)

	options.Loss, options.Lambda = "squared", new(0.01)
	assert.Equal(t, 0.01, lambdaOf(descend(t, data, options), "huber"))
}

func TestAKinkInALossOfOnesOwnIsDescendedToo(t *testing.T) {
	data := fromText(t, waves(2, 3000, 3, 0, 0.3))
	options := onLandmarks(60)
	options.Loss, options.Epsilon, options.Lambda = "epsilon", new(0.0), new(1e-4)
	want := descend(t, data, options).Training.Objective
	options.Loss, options.OwnLoss = "", &graph.Loss{Name: "absolute", Term: graph.Term(func(score, target, _ *gorgonia.Node) *gorgonia.Node {
		return gorgonia.Must(gorgonia.Abs(gorgonia.Must(gorgonia.Sub(score, target))))
	})}
	assert.InEpsilon(t, want, descend(t, data, options).Training.Objective, 3e-3)
}

func TestManyRowsReachTheOptimumInAFewPassesFromMemoryOrAStream(t *testing.T) {
	text := waves(3, 50_000, 2, 2, 0.5)
	data, options := fromText(t, text), onLandmarks(8)
	options.Lambda, options.History = new(1e-4), true
	inMemory, err := trainer.Train(t.Context(), data, options)
	require.NoError(t, err)
	options.Memory = 4 << 20
	streamed, err := trainer.TrainStream(t.Context(), inOrder(text), options)
	require.NoError(t, err)
	for _, result := range []*trainer.Result{inMemory, streamed} {
		own, least := landmarkObjectives(t, result.Model, data)
		assert.InEpsilon(t, least, own, 1e-3)
		assert.LessOrEqual(t, len(result.History), 4)
		assert.Less(t, result.History[1].Objective, result.History[0].Objective, "the mini-batch steps gain on the start")
		assert.InEpsilon(t, own, result.History[len(result.History)-1].Objective, 1e-5)
	}
}

func TestEveryKernelFitsOnLandmarksWithDefaults(t *testing.T) {
	data, test := fromText(t, waves(4, 600, 2, 2, 0)), fromText(t, waves(5, 1000, 2, 2, 0))
	accuracy := func(options trainer.Options) (share float64) {
		for row, class := range predictions(t, descend(t, data, options), test).Classes {
			if float64(class) == test.Labels.Values[row] {
				share += 1 / float64(test.Rows())
			}
		}
		return share
	}
	for _, kind := range kernels.Kinds() {
		if kind != kernels.Linear && kind != kernels.Precomputed {
			assert.Greater(t, accuracy(trainer.Options{Solver: "sgd", Kernel: kind}), accuracy(trainer.Options{Kernel: kind})-0.02, kind)
		}
	}
	squared := func(product, _, _ *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Square(product) }
	assert.Greater(t, accuracy(trainer.Options{Solver: "gd", OwnKernel: squared}), accuracy(trainer.Options{OwnKernel: squared})-0.02)
}

func TestTheChosenLambdaFollowsTheNoiseAndNotTheUnit(t *testing.T) {
	lambda := func(noise, unit float64) float64 {
		data := fromText(t, waves(6, 400, 2, 0, noise))
		floats.Scale(unit, data.Labels.Values)
		return descend(t, data, trainer.Options{Solver: "sgd", Kernel: kernels.RBF}).Training.Settings["lambda"].(float64)
	}
	assert.Greater(t, lambda(1, 1), 20*lambda(0.03, 1))
	assert.InEpsilon(t, lambda(1, 1), lambda(1, 1<<20), 0.05)
}

func TestTheChosenLambdaFollowsTheUnitOfTheWeights(t *testing.T) {
	data := fromText(t, waves(6, 400, 2, 2, 0.3))
	lambda := func(weight float64) float64 {
		data.Weights = slices.Repeat([]float64{weight}, data.Rows())
		return descend(t, data, onLandmarks(50)).Training.Settings["lambda"].(float64) / weight
	}
	for _, weight := range []float64{1.0 / 4096, 4096} {
		assert.InEpsilon(t, lambda(1), lambda(weight), 0.05)
	}
}

func TestEpochsAreExactAndTheHistoryChangesNothing(t *testing.T) {
	data := fromText(t, waves(7, 500, 3, 2, 0.3))
	for _, loss := range []string{"logistic", "hinge"} {
		options := onLandmarks(30)
		options.Loss, options.Epochs, options.Batch = loss, 40, 50
		want := descend(t, data, options)
		options.History, options.Threads = true, 1
		got, err := trainer.Train(t.Context(), data, options)
		require.NoError(t, err)
		assert.Equal(t, want.Bias, got.Model.Bias, loss)
		require.Len(t, got.History, 41, loss)
		assert.Equal(t, want.Training.Objective, got.History[40].Objective, loss)
	}
}

func TestAStoppedLandmarkModelIsResumed(t *testing.T) {
	data, options := fromText(t, waves(8, 600, 3, 3, 0.2)), onLandmarks(200)
	whole := descend(t, data, options)
	for _, stopAt := range []float64{0.01, 0.5} {
		ctx, cancel := context.WithCancel(t.Context())
		options.Progress = func(done float64) {
			if done >= stopAt {
				cancel()
			}
		}
		partial, err := trainer.Train(ctx, data, options)
		cancel()
		require.ErrorIs(t, err, trainer.ErrStopped)
		assert.Less(t, partial.Model.Training.Objective, math.Log(3)/2)
		resumed := descend(t, data, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Resume: partial.Model}})
		assert.Equal(t, 200, resumed.Vectors.Rows())
		assert.Equal(t, whole.Kernel, resumed.Kernel)
		assert.InEpsilon(t, whole.Training.Objective, resumed.Training.Objective, 0.1, "λ and the landmarks may differ")
	}

	again := descend(t, data, trainer.Options{Solver: "gd", Descent: trainer.Descent{Resume: whole}})
	assert.InEpsilon(t, whole.Training.Objective, again.Training.Objective, 1e-3)
	more := descend(t, data, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Resume: whole, Landmarks: 400}})
	assert.Less(t, more.Training.Objective, whole.Training.Objective)
	distinct := map[float64]bool{}
	for row := range more.Vectors.Rows() {
		distinct[more.Vectors.At(row, 0)+1e3*more.Vectors.At(row, 1)] = true
	}
	assert.Len(t, distinct, 400)

	_, err := trainer.Train(t.Context(), data, trainer.Options{Solver: "sgd", Gamma: 2, Descent: trainer.Descent{Resume: whole}})
	assert.ErrorContains(t, err, "cannot change the model's kernel")
}

func TestLearnedScalingOnAStreamIsInTheModel(t *testing.T) {
	text := waves(9, 1500, 10, 0, 0.1)
	options := trainer.Options{Solver: "sgd", Kernel: kernels.RBF, Scale: dataset.ScaleLearned, Descent: trainer.Descent{Landmarks: 100}}
	result, err := trainer.TrainStream(t.Context(), inOrder(text), options)
	require.NoError(t, err)
	heaviest := result.Model.Transform.FeatureWeights()[:2]
	assert.ElementsMatch(t, []string{"1", "2"}, []string{heaviest[0].Feature, heaviest[1].Feature})
	test := fromText(t, waves(10, 500, 10, 0, 0))
	errors := floats.Distance(predictions(t, result.Model, test).Values, test.Labels.Values, 2) / math.Sqrt(500)
	assert.Less(t, errors, 0.25, "a constant has about 0.85")
}

func TestASortedStreamWithARareClassTrainsAsRowsInMemoryDo(t *testing.T) {
	lines := slices.Collect(strings.Lines(waves(13, 2500, 4, 4, 0.1)))
	slices.SortStableFunc(lines, func(a, b string) int { return int(a[0]) - int(b[0]) })
	text := strings.Join(lines, "") + strings.Repeat("4 1:3 2:-3 3:0.1 4:0.1\n", 150)
	options := trainer.Options{Solver: "sgd", Kernel: kernels.RBF, Scale: dataset.ScaleLearned, Descent: trainer.Descent{Landmarks: 40}}
	want := descend(t, fromText(t, text), options)

	var notices []string
	options.Notice = func(line string) { notices = append(notices, line) } // That has the rare classes looked at.
	options.Memory, options.Sampling = 1<<20, "cyclic"
	result, err := trainer.TrainStream(t.Context(), inOrder(text), options)
	require.NoError(t, err)
	assert.Len(t, result.Model.Bias, 5)
	assert.InEpsilon(t, want.Kernel.Gamma, result.Model.Kernel.Gamma, 0.1)
	assert.InEpsilon(t, want.Training.Objective, result.Model.Training.Objective, 0.25, "the landmarks and λ differ")
	assert.NotContains(t, strings.Join(notices, "\n"), "hardly ever")

	options.Resume, options.Sampling = result.Model, ""
	resumed := descend(t, fromText(t, text), options)
	assert.InEpsilon(t, result.Model.Training.Objective, resumed.Training.Objective, 2e-3, "the first command is given again")
}

func TestAModelThatWasStoppedAtOnceStillHasItsLambdaChosen(t *testing.T) {
	data, options := fromText(t, waves(14, 600, 2, 2, 0)), onLandmarks(60)
	whole := descend(t, data, options)
	var partial *trainer.Result
	// This clock moves only in the notices: past the limit, and never past the grace for preparing the rows.
	synctest.Test(t, func(t *testing.T) {
		options.TimeLimit, options.Threads = time.Nanosecond, 1
		options.Notice = func(string) { time.Sleep(time.Microsecond) }
		var err error
		partial, err = trainer.Train(t.Context(), data, options)
		require.ErrorIs(t, err, trainer.ErrTimeLimit)
	})
	resumed := descend(t, data, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Resume: partial.Model}})
	assert.InEpsilon(t, whole.Training.Settings["lambda"], resumed.Training.Settings["lambda"], 0.5)
	assert.InEpsilon(t, whole.Training.Objective, resumed.Training.Objective, 0.1)
}

func TestFoldsOnLandmarksMayLackAClass(t *testing.T) {
	for _, classes := range []int{1, 3} {
		data := fromText(t, waves(11, 200, 2, classes, 0)+"9 1:5 2:5\n")
		scores, err := trainer.CrossValidate(t.Context(), data, onLandmarks(50), trainer.Accuracy)
		require.NoError(t, err)
		assert.Greater(t, slices.Min(scores.FoldScores), 0.8)
	}
}

func TestTuneSearchesGammaAndLambdaOnLandmarks(t *testing.T) {
	options := onLandmarks(40)
	options.Gamma = 0
	tuning, err := trainer.Tune(t.Context(), fromText(t, waves(12, 300, 2, 0, 0.1)), options, trainer.Search{
		Values: map[search.Parameter][]float64{search.Gamma: {1e-4, 0.5, 300}, search.Lambda: {1e-5, 1}},
	})
	require.NoError(t, err)
	m := tuning.Final.Model
	assert.Equal(t, []any{0.5, 1e-5}, []any{m.Kernel.Gamma, m.Training.Settings["lambda"]})
}

func TestOptionsThatLandmarksWouldIgnoreAreRefused(t *testing.T) {
	for message, change := range map[string]func(*trainer.Options){
		"needs a kernel":      func(o *trainer.Options) { o.Kernel, o.Gamma = "", 0 },
		"needs the features":  func(o *trainer.Options) { o.Kernel = kernels.Precomputed },
		"kernel's own norm":   func(o *trainer.Options) { o.Penalty = "l1" },
		"must be at most":     func(o *trainer.Options) { o.Landmarks = 1 << 20 },
		"Rate does not apply": func(o *trainer.Options) { o.Rate = 0.1 },
		"Degree does not":     func(o *trainer.Options) { o.Degree = new(2) },
	} {
		options := onLandmarks(10)
		change(&options)
		assert.ErrorContains(t, options.Validate(), message)
	}
}
