package trainer

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
)

// The blobs are Gaussians of equal weight and spread, so the true probabilities are known.
func TestProbabilitiesApproachTheTruth(t *testing.T) {
	for _, classes := range []int{2, 4} {
		rows, labels := blobs(2, 500, classes)
		m := fit(t, table(blobs(1, 2000, classes)), Options{Probability: true, Kernel: "linear"}).Model
		got, distance := must(m.Predict(t.Context(), table(rows, labels))), 0.0
		for i, row := range rows {
			truth, estimate := make([]float64, classes), got.Probabilities[i*classes:][:classes]
			for class := range truth {
				sin, cos := math.Sincos(2 * math.Pi * float64(class) / float64(classes))
				truth[class] = math.Exp(row[0]*cos + row[1]*sin)
			}
			floats.Scale(1/floats.Sum(truth), truth)
			distance += floats.Distance(truth, estimate, math.Inf(1)) / float64(len(rows))
			require.InDelta(t, 1, floats.Sum(estimate), 1e-9)
			require.Equal(t, floats.MaxIdx(estimate), int(got.Classes[i]))
		}
		require.Less(t, distance, 0.04)
	}
}

func TestCalibrationFollowsTheSeed(t *testing.T) {
	data := table(blobs(3, 200, 3))
	slopes := func(seed uint64, threads int) []float64 {
		return fit(t, data, Options{Probability: true, Seed: seed, Threads: threads}).Model.Calibration.Slopes
	}
	require.Equal(t, slopes(1, 1), slopes(1, 3))
	require.NotEqual(t, slopes(1, 1), slopes(2, 1))
}

func TestCalibrationOnAFewRowsKeepsTheirClasses(t *testing.T) {
	for _, data := range []*dataset.Dataset{
		table([][]float64{{-1}, {1}}, []float64{0, 1}),
		table([][]float64{{-1}, {-0.9}, {0}, {0.1}, {0.9}, {1}}, []float64{0, 0, 1, 1, 2, 2}),
	} {
		m := fit(t, data, Options{Task: dataset.Classify, Probability: true}).Model
		require.Equal(t, m.Classes.Index(data.Labels), must(m.Predict(t.Context(), data)).Classes)
	}
}

func TestLaplaceScaleIsTheMeanError(t *testing.T) {
	m := fit(t, table(blobs(4, 1500, 0)), Options{Probability: true, Epsilon: new(0.02)}).Model
	require.InEpsilon(t, 0.1*math.Sqrt(2/math.Pi), m.Calibration.Scale, 0.15)
}

func TestOneClassProbabilitiesSpreadEvenly(t *testing.T) {
	data := table(blobs(5, 1000, 0))
	got := must(fit(t, data, Options{Task: dataset.OneClass, Probability: true, Gamma: 0.05, Scale: dataset.ScaleNone}).Model.Predict(t.Context(), data))
	mean := 0.0
	for row, class := range got.Classes {
		require.GreaterOrEqual(t, got.Probabilities[2*row+int(class)], 0.5)
		mean += got.Probabilities[2*row+1] / 1000
	}
	require.InDelta(t, 0.5, mean, 0.05)
}
