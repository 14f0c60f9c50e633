package trainer

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/kernels"
)

func TestMaxStepsEndsEachProblemWithoutAnError(t *testing.T) {
	for _, rows := range []int{150, 9000} {
		data := table(blobs(1, rows, 3))
		result := fit(t, data, Options{MaxSteps: 5, Probability: true})
		require.True(t, result.Model.HasProbabilities())
		for _, problem := range result.Problems {
			require.EqualValues(t, 5, problem.Steps)
			require.LessOrEqual(t, problem.SupportVectors, 10)
			require.Greater(t, problem.Gap, 1e-3)
		}
	}
}

func TestMaxEpochsStopsADescent(t *testing.T) {
	result, err := Train(t.Context(), table(blobs(1, 300, 3)), Options{Solver: "sgd", Descent: Descent{MaxEpochs: 2}})
	require.ErrorIs(t, err, ErrStopped)
	require.EqualValues(t, 2, result.Model.Training.Settings["epochs"])
}

func TestPatienceOutlastsALooseTolerance(t *testing.T) {
	result := fit(t, table(blobs(1, 300, 3)), Options{Solver: "sgd", Tolerance: 0.5, Descent: Descent{Loss: "hinge", Patience: 40}})
	require.Greater(t, result.Model.Training.Settings["epochs"], 40.0)
}

func TestAGivenClassWithoutRowsNeverWins(t *testing.T) {
	data := table(blobs(1, 120, 2))
	present := must(data.Labels.Classes())
	classes := dataset.Classes{Names: []string{"a", "absent", "b"}, Values: []float64{present.Values[0], 99, present.Values[1]}}
	for _, options := range []Options{{}, {Nu: 0.5}, {Probability: true}, {Kernel: kernels.Linear}} {
		want := must(fit(t, data, options).Model.Predict(t.Context(), data)).Classes
		options.Classes = &classes
		m := fit(t, data, options).Model
		require.Equal(t, classes, m.Classes)
		for row, class := range must(m.Predict(t.Context(), data)).Classes {
			require.Equal(t, 2*want[row], class)
		}
	}
}

func TestNoInterceptGivesTheLineThroughTheOrigin(t *testing.T) {
	var rows [][]float64
	var x, y []float64
	for i := range 200 {
		x, y = append(x, 3+math.Sin(float64(i))), append(y, 10+math.Cos(float64(i)))
		rows = append(rows, x[i:i+1])
	}
	for _, solver := range []string{"sgd", "gd"} {
		options := Options{Solver: solver, Task: dataset.Regress, Scale: dataset.ScaleNone}
		options.Penalty, options.NoIntercept = "none", true
		m := fit(t, table(rows, y), options).Model
		require.Zero(t, m.Bias[0])
		require.InEpsilon(t, floats.Dot(x, y)/floats.Dot(x, x), m.Weights.At(0, 0), 1e-3)
	}
}

func TestOnlineStepsKeepTheWeightsOfEmptyColumns(t *testing.T) {
	options := Options{Solver: "sgd", Task: dataset.Regress, Scale: dataset.ScaleNone}
	options.Lambda = new(0.01)
	first := fit(t, table([][]float64{{1, 0}, {2, 1}, {3, 0}, {4, 1}}, []float64{2, 4, 6, 8}), options).Model

	steps := Descent{Resume: first, Online: true, Epochs: 1, Batch: 1, Schedule: "constant", Rate: 0.1, Plain: true}
	second := fit(t, table([][]float64{{0, 1}, {0, 2}}, []float64{1, 2}), Options{Solver: "sgd", Descent: steps}).Model
	const shrinkage = 1 - 0.1*2*0.01 // in each of the two steps
	require.InEpsilon(t, first.Weights.At(0, 0)*shrinkage*shrinkage, second.Weights.At(0, 0), 1e-5)
}
