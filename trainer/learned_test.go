package trainer

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
)

// twoThatMatter returns normal rows whose label depends on the first two columns alone. It is one of so many
// classes, or with none a number.
func twoThatMatter(seed uint64, count, columns, classes int) (rows [][]float64, labels []float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range count {
		row := make([]float64, columns)
		for column := range row {
			row[column] = random.NormFloat64()
		}
		label := math.Sin(2*row[0]) + row[1]*row[1]/2 + random.NormFloat64()/10
		if classes > 0 { // the sectors of a disc
			label = math.Floor(float64(classes) * (math.Atan2(row[0]+row[1], row[0]-row[1]) + math.Pi) / (2 * math.Pi))
		}
		rows, labels = append(rows, row), append(labels, label)
	}
	return rows, labels
}

func learnedOptions(classes int) Options {
	if classes == 0 {
		return Options{Scale: dataset.ScaleLearned, Task: dataset.Regress}
	}
	return Options{Scale: dataset.ScaleLearned, Task: dataset.Classify}
}

// weightsOf returns a model's learned weights, by column.
func weightsOf(m *model.Model, columns int) []float64 {
	weights := slices.Repeat([]float64{1}, columns)
	for _, w := range m.Transform.FeatureWeights() {
		weights[must(strconv.Atoi(w.Feature))] = w.Weight
	}
	return weights
}

func TestIrrelevantColumnsGetSmallWeights(t *testing.T) {
	for _, classes := range []int{0, 2, 5, 24} {
		for seed := range uint64(3) {
			data := table(twoThatMatter(seed, max(400, 40*classes), 10, classes))
			weights := weightsOf(fit(t, data, learnedOptions(classes)).Model, 10)
			require.Less(t, 2*slices.Max(weights[2:]), min(weights[0], weights[1]), "%d classes: %v", classes, weights)
		}
	}
}

func TestLearnedWeightsHelpEveryKernelAndKeepItsDefaultGamma(t *testing.T) {
	data, fresh := table(twoThatMatter(1, 400, 12, 0)), table(twoThatMatter(2, 300, 12, 0))
	squaredError := func(m *model.Model) (sum float64) {
		for i, score := range scoresOf(t, m, fresh) {
			miss := score - fresh.Labels.Values[i]
			sum += miss * miss
		}
		return sum
	}
	for _, kernel := range []kernels.Kind{kernels.RBF, kernels.Laplacian, kernels.Exponential, kernels.Tanimoto} {
		plain := fit(t, data, Options{Kernel: kernel}).Model
		learned := fit(t, data, Options{Kernel: kernel, Scale: dataset.ScaleLearned}).Model
		require.Less(t, squaredError(learned), 0.6*squaredError(plain), kernel)

		x, _, err := learned.Transform.Apply(t.Context(), data, 1)
		require.NoError(t, err)
		weighted := must(dataset.New(x, data.Labels))
		byHand := fit(t, weighted, Options{Kernel: kernel, Scale: dataset.ScaleNone}).Model
		require.InDelta(t, byHand.Kernel.Gamma, learned.Kernel.Gamma, 1e-9, kernel)
		require.InDeltaSlice(t, scoresOf(t, byHand, weighted), scoresOf(t, learned, data), 0.01, kernel)
	}
}

func TestLearnedWeightsIgnoreUnitsAndThreads(t *testing.T) {
	for seed := range uint64(4) {
		rows, labels := twoThatMatter(seed, 300, 6, 0)
		options := Options{Scale: dataset.ScaleLearned, Threads: 1, Seed: seed}
		want := weightsOf(fit(t, table(rows, labels), options).Model, 6)
		options.Threads = 3
		require.Equal(t, want, weightsOf(fit(t, table(rows, labels), options).Model, 6))

		for i, row := range rows {
			row[seed], labels[i] = 1e4*row[seed]+5e5, labels[i]/1e3-7
		}
		require.InEpsilonSlice(t, want, weightsOf(fit(t, table(rows, labels), options).Model, 6), 1e-3)
	}
}

func TestRowAndClassWeightsDecideWhichColumnsMatter(t *testing.T) {
	// Column 0 sets classes 0 and 1 apart, and column 1 classes 2 and 3.
	rows, labels := twoThatMatter(1, 400, 5, 0)
	var rowWeights []float64
	for i, row := range rows {
		labels[i], rowWeights = float64(i%4), append(rowWeights, []float64{1e-3, 1}[i%4/2])
		row[i%4/2] += float64(4*(i%2) - 2)
	}
	data, options := table(rows, labels), learnedOptions(4)
	options.ClassWeights = map[string]float64{"2": 1e-3, "3": 1e-3}
	weights := weightsOf(fit(t, data, options).Model, 5)
	require.Greater(t, weights[0], 2*weights[1])

	data.Weights = rowWeights
	weights = weightsOf(fit(t, data, learnedOptions(4)).Model, 5)
	require.Greater(t, weights[1], 2*weights[0])
}

func TestWeightsStayEqualWithNothingToLearn(t *testing.T) {
	rows, labels := twoThatMatter(1, 200, 8, 2)
	for name, c := range map[string]struct {
		data *dataset.Dataset
		task dataset.Task
	}{
		"six rows":          {table(rows[:6], []float64{0, 1, 0, 1, 0, 1}), dataset.Classify},
		"a constant target": {table(rows, make([]float64, len(rows))), dataset.Regress},
		"one class":         {table(rows, labels), dataset.OneClass},
	} {
		plain := fit(t, c.data, Options{Task: c.task}).Model
		learned := fit(t, c.data, Options{Task: c.task, Scale: dataset.ScaleLearned}).Model
		require.Equal(t, scoresOf(t, plain, c.data), scoresOf(t, learned, c.data), name)
	}

	// Chance may beat equal weights on random labels, but seldom.
	unequal := 0
	for seed := range uint64(20) {
		_, unrelated := twoThatMatter(100+seed, len(rows), 2, 2)
		weights := weightsOf(fit(t, table(rows, unrelated), learnedOptions(2)).Model, 8)
		if slices.Max(weights) > 2*slices.Min(weights) {
			unequal++
		}
	}
	require.LessOrEqual(t, unequal, 4)
}

func TestLearnedWeightsOfSparseWideRows(t *testing.T) {
	// Each row has one of the two words that tell its class, among others from a large vocabulary.
	const count, spacing = 400, 100_000
	random, x := rand.New(rand.NewPCG(1, 0)), matrix.CSR{Start: []int{0}}
	var labels []float64
	for i := range int32(count) {
		x.Index, labels = append(x.Index, i%2), append(labels, float64(i%2))
		for word := range int32(30) {
			x.Index = append(x.Index, spacing*(1+word)+random.Int32N(40))
		}
		x.Start = append(x.Start, len(x.Index))
	}
	x.Values = slices.Repeat([]float64{1}, len(x.Index))
	data := must(dataset.New(must(matrix.NewSparse(1<<30, x)), dataset.Numbers(labels)))
	m := fit(t, data, learnedOptions(2)).Model
	weights := m.Transform.FeatureWeights()
	require.ElementsMatch(t, []string{"0", "1"}, []string{weights[0].Feature, weights[1].Feature})
	require.LessOrEqual(t, m.Vectors.Stored(), 31*m.Vectors.Rows())

	var file bytes.Buffer
	require.NoError(t, m.Write(&file))
	loaded := must(model.Read(&file))
	require.Equal(t, weights, loaded.Transform.FeatureWeights())
	require.Equal(t, scoresOf(t, m, data), scoresOf(t, loaded, data))
}

func TestCrossValidationLearnsWeightsInsideEachFold(t *testing.T) {
	rows, labels := twoThatMatter(1, 200, 6, 0)
	for _, row := range rows { // Rows in [-1, 1] have no other scaling that would keep the folds apart.
		for column, value := range row {
			row[column] = math.Tanh(value)
		}
	}
	data := table(rows, labels)
	options := Options{Scale: dataset.ScaleLearned, Gamma: 0.5, Cost: 2, Epsilon: new(0.1), Tolerance: 1e-6}
	v := must(CrossValidate(t.Context(), data, options, ""))
	require.InEpsilon(t, scoreByHand(t, data, v.Folds, options), v.Score, 1e-4)
}

// learningDevice counts the samples that are opened to learn weights from.
type learningDevice struct {
	backend.Device
	samples atomic.Int64
	stalls  bool // until the context ends
}

func (d *learningDevice) Open(ctx context.Context, space *backend.Space, cacheBytes int64) (backend.Gram, error) {
	if space.Kernel.Kind == kernels.Own {
		d.samples.Add(1)
		if d.stalls {
			<-ctx.Done()
		}
	}
	return d.Device.Open(ctx, space, cacheBytes)
}

func TestWeightsAreLearnedOnceForEachFold(t *testing.T) {
	data, options := table(twoThatMatter(1, 200, 6, 2)), learnedOptions(2)
	device := &learningDevice{Device: cpu.New(parallel.NewPool(2))}
	options.Backend = device
	fit(t, data, options)
	once := device.samples.Swap(0)
	require.Positive(t, once)

	options.Folds, options.Probability = 3, true
	fit(t, data, options)
	withFolds := device.samples.Swap(0)
	require.Greater(t, withFolds, 2*once)

	// The rounds of a search, its last fit and the calibration of that have the same folds.
	options.Kernel = kernels.RBF
	must(Tune(t.Context(), data, options, Search{}))
	require.Equal(t, withFolds, device.samples.Load())
}

func TestLearningStopsAtTheTimeLimit(t *testing.T) {
	options := learnedOptions(2)
	options.TimeLimit = 200 * time.Millisecond
	device := &learningDevice{Device: cpu.New(parallel.NewPool(2)), stalls: true}
	options.Backend = device
	_, err := Train(t.Context(), table(twoThatMatter(1, 200, 6, 2)), options)
	require.ErrorIs(t, err, ErrTimeLimit)
	require.LessOrEqual(t, device.samples.Load(), int64(1))
}

func TestLearnedScalingRefusesModelsWithoutAKernelFunction(t *testing.T) {
	for _, options := range []Options{{Kernel: kernels.Linear}, {Kernel: kernels.Precomputed}, {Solver: "sgd"}, {Solver: "gd"}} {
		options.Scale = dataset.ScaleLearned
		var refusal *OptionError
		require.ErrorAs(t, options.Validate(), &refusal)
		require.Equal(t, option.Scale, refusal.Field)
	}
}

func ExampleTrain_learnedScaling() {
	data := table(twoThatMatter(1, 500, 10, 0))
	result, err := Train(context.Background(), data, Options{Scale: dataset.ScaleLearned})
	if err != nil {
		panic(err)
	}
	for _, w := range result.Model.Transform.FeatureWeights() {
		if w.Weight > 1 {
			fmt.Println("feature", w.Feature, "matters")
		}
	}
	// Unordered output:
	// feature 0 matters
	// feature 1 matters
}
