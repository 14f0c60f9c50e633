package trainer_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/dataset/libsvm"
	"gputrain/internal/peertest"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/trainer"
	"gputrain/trainer/internal/solver/sgd"
)

// sortedClasses returns LIBSVM text of overlapping classes, sorted by class, with features times a factor.
func sortedClasses(rows, classes int, factor float64) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	for row := range rows {
		class := row * classes / rows
		fmt.Fprint(&text, class)
		for j := range 6 {
			fmt.Fprintf(&text, " %d:%.6g", j+1, factor*(random.NormFloat64()+math.Cos(float64((class+1)*j))))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func fromText(t *testing.T, text string) *dataset.Dataset {
	data, err := libsvm.Read(t.Context(), strings.NewReader(text), "text", dataset.Options{})
	require.NoError(t, err)
	return data
}

func descend(t *testing.T, data *dataset.Dataset, options trainer.Options) *model.Model {
	t.Helper()
	result, err := trainer.Train(t.Context(), data, options)
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, result.Model.Write(&file))
	loaded, err := model.Read(&file)
	require.NoError(t, err)
	return loaded
}

func predictions(t *testing.T, m *model.Model, data *dataset.Dataset) *model.Predictions {
	p, err := m.Predict(t.Context(), data)
	require.NoError(t, err)
	return p
}

func TestSGDIsAsGoodOnFeaturesTimes100(t *testing.T) {
	plain, large := fromText(t, sortedClasses(2000, 2, 1)), fromText(t, sortedClasses(2000, 2, 100))
	for _, scale := range []dataset.Scale{"", dataset.ScaleNone} {
		options := trainer.Options{Solver: "sgd", Scale: scale, Descent: trainer.Descent{Penalty: "none"}}
		assert.InEpsilon(t, descend(t, plain, options).Training.Objective, descend(t, large, options).Training.Objective, 1e-4)
	}
	_, err := trainer.Train(t.Context(), large, trainer.Options{Solver: "sgd", Scale: dataset.ScaleNone, Descent: trainer.Descent{Rate: 10, Epochs: 5}})
	require.ErrorIs(t, err, sgd.ErrDiverged)
}

// exactFit returns the least-squares polynomial, highest power first, from exact rational arithmetic.
func exactFit(x, y []float64, degree int) (coefficients, fitted []float64) {
	n := degree + 1
	term := func(i, k int) *big.Rat { // The last is the target.
		product := big.NewRat(1, 1)
		for range degree - k {
			product.Mul(product, new(big.Rat).SetFloat64(x[i]))
		}
		if k == n {
			product.SetFloat64(y[i])
		}
		return product
	}
	system := make([][]big.Rat, n)
	for a := range system {
		system[a] = make([]big.Rat, n+1)
		for b := range system[a] {
			for i := range x {
				system[a][b].Add(&system[a][b], new(big.Rat).Mul(term(i, a), term(i, b)))
			}
		}
	}
	for a := range n {
		for other := range n {
			factor := new(big.Rat).Quo(&system[other][a], &system[a][a])
			for b := 0; b <= n && other != a; b++ {
				system[other][b].Sub(&system[other][b], new(big.Rat).Mul(factor, &system[a][b]))
			}
		}
	}
	sums := make([]big.Rat, len(x))
	for a := range n {
		coefficient := new(big.Rat).Quo(&system[a][n], &system[a][a])
		value, _ := coefficient.Float64()
		coefficients = append(coefficients, value)
		for i := range sums {
			sums[i].Add(&sums[i], new(big.Rat).Mul(coefficient, term(i, a)))
		}
	}
	for i := range sums {
		value, _ := sums[i].Float64()
		fitted = append(fitted, value)
	}
	return coefficients, fitted
}

func TestPolynomialIsTheLeastSquaresOneAtAnyScale(t *testing.T) {
	y := []float64{12, 19, 14, 31, 28, 45, 40, 38, 57, 80}
	for _, degree := range []int{1, 4, 9} {
		for _, factor := range []float64{1, 1.0 / 1024, 1 << 20} {
			x, rows := []float64{170, 205, 260, 290, 333, 370, 415, 444, 490, 520}, [][]float64{}
			for i := range x {
				x[i] *= factor
				rows = append(rows, x[i:i+1])
			}
			data, err := dataset.FromRows(rows, dataset.Numbers(y))
			require.NoError(t, err)
			coefficients, fitted := exactFit(x, y, degree)
			for solver, allowed := range map[string]float64{"gd": 1e-6, "sgd": 2e-3} {
				m := descend(t, data, trainer.Options{Solver: solver, Degree: &degree})
				require.InDeltaSlice(t, fitted, predictions(t, m, data).Values, allowed*stat.StdDev(y, nil), "%s, degree %d", solver, degree)
				for k, monomial := range m.Coefficients(0) {
					require.Equal(t, []int{degree - k}, monomial.Exponents)
					require.InEpsilon(t, coefficients[k], monomial.Coefficient, 100*allowed, "%s, degree %d", solver, degree)
				}
			}
		}
	}
}

func TestPolynomialInSeveralInputsLeavesOutWhatTheRowsCannotTell(t *testing.T) {
	var rows [][]float64
	var y []float64
	for i := range 40 {
		a, b := float64(i), float64(i%2) // b² = b
		rows, y = append(rows, []float64{a, b}), append(y, 0.5*a*a-3*a*b+7*b+1.5)
	}
	data, err := dataset.FromRows(rows, dataset.Numbers(y))
	require.NoError(t, err)
	m := descend(t, data, trainer.Options{Solver: "gd", Degree: new(2)})
	got := map[string]float64{}
	for _, monomial := range m.Coefficients(0) {
		got[monomial.Name] = monomial.Coefficient
	}
	require.InDeltaMapValues(t, map[string]float64{"x0^2": 0.5, "x0*x1": -3, "x1^2": 0, "x0": 0, "x1": 7, "1": 1.5}, got, 1e-3)

	resumed, err := trainer.Train(t.Context(), data, trainer.Options{Solver: "gd", Descent: trainer.Descent{Resume: m, Epochs: 1}})
	require.NoError(t, err)
	require.Less(t, resumed.History[0].Objective, 1e-6, "it starts from the model")
}

func TestRegressionByDescentIsTheSameFitInAnyUnit(t *testing.T) {
	data := fromText(t, sortedClasses(600, 40, 1))
	for _, loss := range []string{"squared", "huber", "epsilon"} {
		options := trainer.Options{Solver: "sgd", Task: dataset.Regress, Descent: trainer.Descent{Loss: loss}}
		want := predictions(t, descend(t, data, options), data).Values
		for _, unit := range []float64{1e-5, 1e9} {
			scaled, err := dataset.New(data.X, dataset.Numbers(floats.ScaleTo(make([]float64, data.Rows()), unit, data.Labels.Values)))
			require.NoError(t, err)
			got := predictions(t, descend(t, scaled, options), scaled).Values
			floats.Scale(1/unit, got)
			assert.InDeltaSlice(t, want, got, 0.1, "%s, unit %v", loss, unit)
		}
	}
}

// At the optimum, the intercept makes the mean probability of each class its share of the weight.
func TestProbabilitiesOfDescentMatchTheClassShares(t *testing.T) {
	for _, classes := range []int{2, 4} {
		data := fromText(t, sortedClasses(1200, classes, 1))
		probabilities, mean := predictions(t, descend(t, data, trainer.Options{Solver: "gd"}), data).Probabilities, 0.0
		for row := range data.Rows() {
			require.InDelta(t, 1, floats.Sum(probabilities[row*classes:][:classes]), 1e-12)
			mean += probabilities[row*classes] / float64(data.Rows())
		}
		require.InDelta(t, 1/float64(classes), mean, 1e-4)
	}
	require.False(t, descend(t, fromText(t, sortedClasses(99, 3, 1)), trainer.Options{Solver: "sgd", Descent: trainer.Descent{Loss: "hinge"}}).HasProbabilities())
}

func TestSGDGivesLIBLINEARsWeights(t *testing.T) {
	program, folder, text := peertest.Program(t, "liblinear-train"), t.TempDir(), sortedClasses(1000, 2, 1)
	dataPath, modelPath := filepath.Join(folder, "data"), filepath.Join(folder, "model")
	require.NoError(t, os.WriteFile(dataPath, []byte(text), 0o600))
	// A large constant column makes LIBLINEAR's penalty on the intercept negligible.
	require.NoError(t, exec.CommandContext(t.Context(), program, "-s", "0", "-B", "100", "-e", "1e-9", "-w1", "3", dataPath, modelPath).Run())
	saved, err := os.ReadFile(modelPath)
	require.NoError(t, err)
	_, numbers, _ := strings.Cut(string(saved), "\nw\n")

	m := descend(t, fromText(t, text), trainer.Options{Solver: "sgd", Scale: dataset.ScaleNone, ClassWeights: map[string]float64{"1": 3}})
	_, weights := m.Weights.Row(0, new([]float64))
	weights = append(weights[len(weights)-6:], m.Bias[0]/100)
	require.Len(t, strings.Fields(numbers), len(weights))
	for j, field := range strings.Fields(numbers) {
		want, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		assert.InDelta(t, -want, weights[j], 5e-3, "LIBLINEAR's weights favour its first class")
	}
}

func TestAStreamSortedByClassGivesTheModelOfAllRows(t *testing.T) {
	text, path := sortedClasses(6000, 3, 30), filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	sequential := trainer.File{Open: func(_ context.Context, chunkBytes int) (dataset.Stream, error) {
		return libsvm.NewStream(strings.NewReader(text), "text", dataset.Options{ChunkBytes: chunkBytes}), nil
	}}
	inPieces := sequential
	inPieces.OpenPieces = func(pieceBytes int) (dataset.Pieces, error) {
		return libsvm.OpenPieces(path, pieceBytes, dataset.Options{})
	}
	for name, options := range map[string]trainer.Options{
		"defaults":   {Solver: "sgd"},
		"weights":    {Solver: "sgd", Balanced: true, ClassWeights: map[string]float64{"0": 0, "1": 4}},
		"polynomial": {Solver: "gd", Task: dataset.Regress, Degree: new(2)},
	} {
		want := descend(t, fromText(t, text), options).Training
		for _, file := range []trainer.File{inPieces, sequential} {
			options.Memory = 2 << 20
			got, err := trainer.TrainStream(t.Context(), file, options)
			require.NoError(t, err, name)
			assert.Equal(t, want.Rows, got.Model.Training.Rows, name)
			assert.InEpsilon(t, want.Objective, got.Model.Training.Objective, 1e-4, name)
		}
	}
	_, err := trainer.TrainStream(t.Context(), inPieces, trainer.Options{Solver: "sgd", ClassWeights: map[string]float64{"typo": 0}})
	require.ErrorContains(t, err, `"typo", which is none of the classes`)
}

func TestAStreamWhoseLossLiesInAFewRowsIsFitted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	text := "501 1:0.5 2:1\n502 1:1 2:1\n500 2:1\n"
	for range 2000 {
		x := random.Float64()
		text += fmt.Sprintf("%v 1:%v\n", 2*x+random.Float64(), x)
	}
	file := trainer.File{Open: func(_ context.Context, chunkBytes int) (dataset.Stream, error) {
		return libsvm.NewStream(strings.NewReader(text), "text", dataset.Options{ChunkBytes: chunkBytes}), nil
	}}
	options := trainer.Options{Solver: "sgd", Memory: 512 << 10, Descent: trainer.Descent{Epochs: 30}}
	want := descend(t, fromText(t, text), options).Training.Objective
	require.Greater(t, want, 10.0, "the far targets are kept")
	got, err := trainer.TrainStream(t.Context(), file, options)
	require.NoError(t, err)
	require.InEpsilon(t, want, got.Model.Training.Objective, 0.1)
}

func TestResumingContinuesTheSameSteps(t *testing.T) {
	data := fromText(t, sortedClasses(500, 3, 5))
	options := trainer.Options{Solver: "sgd", ClassWeights: map[string]float64{"2": 2}, Descent: trainer.Descent{
		Loss: "squared-hinge", Penalty: "elastic", L1Ratio: new(0.2), Lambda: new(0.01), Batch: 9, Rate: 0.01, Plain: true, Epochs: 5,
	}}
	whole := descend(t, data, options)
	options.Epochs = 2
	resumed := descend(t, data, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Resume: descend(t, data, options), Epochs: 3}})
	require.Equal(t, whole.Training.Settings, resumed.Training.Settings)
	require.InDeltaSlice(t, whole.Bias, resumed.Bias, 1e-6)

	_, err := trainer.Train(t.Context(), fromText(t, sortedClasses(40, 4, 5)), trainer.Options{Solver: "sgd", Descent: trainer.Descent{Resume: whole}})
	require.ErrorContains(t, err, `the label "3" is none of the model's classes`)
}

func TestAPolynomialFromTextTakesDenseRowsOfItsWidth(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows")
	require.NoError(t, os.WriteFile(path, []byte("1.5 1:1 2:3\n2.5 1:2 2:1\n0.5 1:4 2:2\n4.5 1:3 2:5\n"), 0o600))
	data, err := libsvm.ReadFile(t.Context(), path, dataset.Options{})
	require.NoError(t, err)
	result, err := trainer.Train(t.Context(), data, trainer.Options{Solver: "gd", Degree: new(2)})
	require.NoError(t, err)
	predict := func(row ...float64) error {
		x, err := matrix.FromValues(1, len(row), row)
		require.NoError(t, err)
		_, err = result.Model.Predict(t.Context(), &dataset.Dataset{X: x})
		return err
	}
	require.NoError(t, predict(0, 1, 3))
	require.ErrorContains(t, predict(1, 3), "need 3 columns")
}

func TestResumingWithAnotherLossOrPenaltyKeepsWhatLambdaMeans(t *testing.T) {
	data := fromText(t, waves(1, 300, 3, 0, 0.3))
	floats.Scale(1000, data.Labels.Values)
	squared := descend(t, data, trainer.Options{Solver: "gd"})
	for _, other := range []trainer.Descent{{Loss: "epsilon"}, {Penalty: "l1"}, {Loss: "huber"}} {
		other.Epochs = 1
		want := descend(t, data, trainer.Options{Solver: "gd", Descent: other})
		other.Resume = squared
		got := descend(t, data, trainer.Options{Descent: other})
		assert.InEpsilon(t, want.Training.Settings["lambda"], got.Training.Settings["lambda"], 1e-9, other.Loss+other.Penalty)
	}
}

func TestAStoppedDescentIsResumedToItsTolerance(t *testing.T) {
	data := fromText(t, sortedClasses(500, 2, 1))
	options := trainer.Options{Solver: "sgd", Tolerance: 0.1, Descent: trainer.Descent{Loss: "hinge", MaxEpochs: 1}}
	stopped, err := trainer.Train(t.Context(), data, options)
	require.ErrorIs(t, err, trainer.ErrStopped)
	resume := trainer.Descent{Resume: stopped.Model}
	want := descend(t, data, trainer.Options{Tolerance: 0.1, Descent: resume})
	assert.Equal(t, want.Training, descend(t, data, trainer.Options{Descent: resume}).Training)
}

func TestAPolynomialWithMoreTermsThanRowsPredictsWell(t *testing.T) {
	// Degree 3 in 6 columns has 84 terms.
	text, test := waves(1, 80, 6, 0, 0.1), fromText(t, waves(2, 1000, 6, 0, 0))
	data, options := fromText(t, text), trainer.Options{Solver: "gd", Degree: new(3)}
	relativeError := func(m *model.Model) float64 {
		return floats.Distance(predictions(t, m, test).Values, test.Labels.Values, 2) / math.Sqrt(1000) / stat.StdDev(test.Labels.Values, nil)
	}
	m := descend(t, data, options)
	assert.Less(t, relativeError(m), 0.8, "a constant has 1")
	streamed, err := trainer.TrainStream(t.Context(), inOrder(text), options)
	require.NoError(t, err)
	assert.InEpsilon(t, m.Training.Objective, streamed.Model.Training.Objective, 1e-4)
	resume := trainer.Options{Descent: trainer.Descent{Resume: m}}
	assert.InEpsilon(t, m.Training.Objective, descend(t, data, resume).Training.Objective, 1e-4)
	assert.Equal(t, "none", descend(t, test, resume).Training.Settings["penalty"], "these rows are enough")

	options.Penalty = "none"
	assert.Greater(t, relativeError(descend(t, data, options)), 3.0, "that passes through every row")

	classes := fromText(t, sortedClasses(1000, 2, 1))
	correct := 0
	for row, class := range predictions(t, descend(t, fromText(t, sortedClasses(60, 2, 1)), trainer.Options{Solver: "gd", Degree: new(3)}), classes).Classes {
		if float64(class) == classes.Labels.Values[row] {
			correct++
		}
	}
	assert.Greater(t, correct, 800)
}
