package onnx

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/internal/atomicfile"
	"gputrain/internal/peertest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func normalRows(random *rand.Rand, count, width int) [][]float64 {
	rows := make([][]float64, count)
	for i := range rows {
		for range width {
			rows[i] = append(rows[i], random.NormFloat64())
		}
	}
	return rows
}

func matrixOf(rows [][]float64) *matrix.Matrix {
	return must(matrix.FromValues(len(rows), len(rows[0]), slices.Concat(rows...)))
}

func numbered(count int) (classes dataset.Classes) {
	for class := range count {
		classes.Names, classes.Values = append(classes.Names, strconv.Itoa(class)), append(classes.Values, float64(class))
	}
	return classes
}

const testWidth = 5

func onLandmarks(random *rand.Rand, kernel kernels.Kernel) *model.Model {
	const landmarks, classes = 40, 3
	return &model.Model{
		Task: dataset.Classify, Classes: numbered(classes), AgainstRest: true, Transform: dataset.Identity(), Kernel: kernel,
		Vectors: matrixOf(normalRows(random, landmarks, testWidth)), Weights: matrixOf(normalRows(random, classes, landmarks)),
		Bias: normalRows(random, 1, classes)[0], Calibration: &model.Calibration{Method: model.Softmax},
	}
}

// everyPrimitive is a symmetric formula that has each operation of a program.
func everyPrimitive(product, x, z *gorgonia.Node) (*gorgonia.Node, error) {
	norms := must(gorgonia.Add(x, z))
	sum := must(gorgonia.Log(must(gorgonia.Add(norms, graph.Number(1)))))
	for _, term := range []*gorgonia.Node{
		must(gorgonia.Sqrt(must(gorgonia.Abs(product)))),
		must(gorgonia.Exp(must(gorgonia.Div(product, norms)))),
		must(gorgonia.Gt(product, graph.Number(0.5), true)),
		must(gorgonia.Gte(norms, graph.Number(9), true)),
	} {
		sum = must(gorgonia.Sub(sum, term))
	}
	return sum, nil
}

// scoresUnderRuntime runs each model's export on the rows, in the Python that PYTHON names.
func scoresUnderRuntime(t *testing.T, models []*model.Model, rows [][]float64) (scores [][]float64) {
	python := peertest.Program(t, cmp.Or(os.Getenv("PYTHON"), "python3"))
	if os.Getenv("REQUIRE_PEERS") != "1" && exec.CommandContext(t.Context(), python, "-c", "import onnxruntime").Run() != nil {
		t.Skip("there is no onnxruntime")
	}
	var cases []map[string]any
	for _, m := range models {
		path := filepath.Join(t.TempDir(), "model.onnx")
		require.NoError(t, atomicfile.Write(path, must(Export(t.Context(), m)).Write))
		cases = append(cases, map[string]any{"Path": path, "X": rows})
	}
	var output, messages bytes.Buffer
	run := exec.CommandContext(t.Context(), python, "testdata/run.py")
	run.Stdin, run.Stdout, run.Stderr = bytes.NewReader(must(json.Marshal(cases))), &output, &messages
	require.NoError(t, run.Run(), &messages)
	require.NoError(t, json.Unmarshal(output.Bytes(), &scores))
	return scores
}

// python/tests/test_onnx.py has the models that the command trains. These are made by hand.
func TestScoresUnderTheRuntime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ofNorms := func(_, x, z *gorgonia.Node) (*gorgonia.Node, error) { return gorgonia.Mul(x, z) }
	var models []*model.Model
	for _, formula := range []kernels.Graph{everyPrimitive, ofNorms} {
		models = append(models, onLandmarks(random, kernels.Kernel{Kind: kernels.Own, Own: must(formula.Lower())}))
	}
	for _, kind := range kernels.Kinds() {
		if kind != kernels.Precomputed {
			models = append(models, onLandmarks(random, kernels.Kernel{Kind: kind, Gamma: 0.3, Coef0: -0.4, Degree: 3}))
		}
	}
	// Every pair has weights on the vectors of every class.
	pairs := onLandmarks(random, kernels.Kernel{Kind: kernels.RBF, Gamma: 0.3})
	pairs.Formulation, pairs.AgainstRest, pairs.Calibration = model.CSVC, false, nil
	pairs.Classes, pairs.ClassSizes = numbered(5), []int{8, 8, 8, 8, 8}
	pairs.Weights, pairs.Bias = matrixOf(normalRows(random, 10, 40)), make([]float64, 10)
	// It has no support vectors.
	constant := &model.Model{
		Task: dataset.Regress, Formulation: model.EpsilonSVR, Transform: dataset.Identity(), Kernel: pairs.Kernel, Bias: []float64{3},
		Vectors: must(model.UnitRows(testWidth, nil)), Weights: must(matrix.NewSparse(0, matrix.CSR{Start: []int{0, 0}})),
	}
	models = append(models, pairs, constant)

	rows := normalRows(random, 50, testWidth)
	for i, got := range scoresUnderRuntime(t, models, rows) {
		predictor := must(models[i].NewPredictor(t.Context(), model.PredictOptions{Scores: true}))
		want := must(predictor.Predict(t.Context(), must(dataset.FromRows(rows, nil)))).Scores
		require.InDeltaSlice(t, want, got, 1e-5*stat.StdDev(want, nil), "model %d, %s", i, models[i].Kernel.Kind)
		require.NoError(t, predictor.Close())
	}
}

func TestPrecisionSuitsTheModel(t *testing.T) {
	for _, kind := range []kernels.Kind{kernels.RBF, kernels.Laplacian} {
		m := onLandmarks(rand.New(rand.NewPCG(3, 4)), kernels.Kernel{Kind: kind, Gamma: 0.3})
		require.Equal(t, "float32", must(Export(t.Context(), m)).Precision)
		m.Kernel.Gamma = 1e-9 // All kernel values are nearly 1, so the scores lie in their last digits.
		m.Bias, m.Weights = m.Bias[:1], matrixOf([][]float64{slices.Repeat([]float64{1e9, -1e9}, 20)})
		m.Task, m.Classes, m.AgainstRest, m.Calibration = dataset.Regress, dataset.Classes{}, false, nil
		require.Equal(t, "float64", must(Export(t.Context(), m)).Precision)
	}
}

func TestLabelsKeepTheirMeaning(t *testing.T) {
	m := onLandmarks(rand.New(rand.NewPCG(5, 6)), kernels.Kernel{Kind: kernels.Linear})
	for want, lists := range map[string][][]string{
		"int64":  {{"-1", "0", "+1"}, {"1.0", "2.0", "3.0"}},
		"string": {{"a", "b", "c"}, {"0.5", "1", "2"}, {"02134", "10001", "94103"}, {"1", "2", "9007199254740993"}},
	} {
		for _, names := range lists {
			m.Classes = must(dataset.Words(names).Classes())
			require.Equal(t, want, must(Export(t.Context(), m)).Outputs[0].Type, names)
		}
	}
}

func TestInputsNeverShareAName(t *testing.T) {
	require.Equal(t, []string{"label_input_input", "age", "label_input", "age_input"}, inputNames([]string{"label", "age", "label_input", "age"}))
}

func TestFreeTextIsRefusedByName(t *testing.T) {
	data := must(dataset.FromRows([][]float64{{0}, {1}, {0}, {1}}, nil))
	data.Schema = &dataset.Schema{Named: true, Columns: []dataset.Column{
		{Name: "review", Role: dataset.Text, Texts: []string{"a very good film", "not a good film"}},
	}}
	m := &model.Model{
		Task: dataset.Regress, Transform: must(dataset.Fit(t.Context(), data, dataset.ScaleAuto, 1)),
		Weights: matrixOf([][]float64{{1}}), Bias: []float64{0},
	}
	_, err := Export(t.Context(), m)
	require.ErrorContains(t, err, `"review" is free text`)
}

func TestAModelOverTheLimitIsRefused(t *testing.T) {
	m := &model.Model{
		Task: dataset.Regress, Transform: dataset.Identity(), Weights: must(model.UnitRows(1<<29, []int32{7})), Bias: []float64{0},
	}
	_, err := Export(t.Context(), m)
	require.ErrorIs(t, err, ErrTooLarge)
}
