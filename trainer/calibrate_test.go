package trainer

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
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

// gaussians returns rows around so many random centres, with one class for each.
func gaussians(seed uint64, classes, rowsEach int, spread float64) *dataset.Dataset {
	centres, noise := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(seed, 2))
	var rows [][]float64
	var labels []float64
	for class := range classes {
		centre := make([]float64, 24)
		for j := range centre {
			centre[j] = centres.NormFloat64()
		}
		for range rowsEach {
			row := slices.Clone(centre)
			for j := range row {
				row[j] += spread * noise.NormFloat64()
			}
			rows, labels = append(rows, row), append(labels, float64(class))
		}
	}
	return table(rows, labels)
}

// rareClass returns overlapping classes, of which the second has one row in so many.
func rareClass(seed uint64, count, oneIn int) *dataset.Dataset {
	random := rand.New(rand.NewPCG(seed, 3))
	rows, labels := make([][]float64, count), make([]float64, count)
	for i := range rows {
		if i%oneIn == 0 {
			labels[i] = 1
		}
		rows[i] = []float64{labels[i] + random.NormFloat64(), labels[i] + random.NormFloat64()}
	}
	return table(rows, labels)
}

func TestProbabilitiesChangeNoClass(t *testing.T) {
	for name, c := range map[string]struct {
		training, queries *dataset.Dataset
		options           Options
	}{
		"a rare class":     {rareClass(1, 600, 25), rareClass(2, 600, 2), Options{}},
		"balanced classes": {rareClass(1, 600, 25), rareClass(2, 600, 2), Options{Balanced: true}},
		"one row each":     {gaussians(1, 10, 1, 0.3), gaussians(2, 10, 20, 0.3), Options{Task: dataset.Classify}},
		"overlapping":      {gaussians(1, 6, 30, 3), gaussians(2, 6, 100, 3), Options{}},
	} {
		t.Run(name, func(t *testing.T) {
			want := must(fit(t, c.training, c.options).Model.Predict(t.Context(), c.queries))
			c.options.Probability = true
			m := fit(t, c.training, c.options).Model
			got := must(m.Predict(t.Context(), c.queries))
			require.Equal(t, want.Classes, got.Classes)
			for row, p := range slices.Collect(slices.Chunk(got.Probabilities, m.Classes.Len())) {
				require.Equal(t, floats.MaxIdx(p), int(got.Classes[row]))
				require.InDelta(t, 1, floats.Sum(p), 1e-9)
			}
		})
	}
}

// Under balanced weights, the true logit of these classes is x₁ + x₂ − 1.
func TestProbabilitiesFollowTheClassWeights(t *testing.T) {
	m := fit(t, rareClass(1, 6000, 20), Options{Kernel: "linear", Balanced: true, Probability: true}).Model
	got := must(m.Predict(t.Context(), table([][]float64{{0, 0}, {1.5, 1.5}}, []float64{0, 1})))
	require.InDelta(t, 1/(1+math.E), got.Probabilities[1], 0.04)
	require.InDelta(t, 1/(1+math.Exp(-2)), got.Probabilities[3], 0.04)
}

func TestManyClearClassesGetConfidentProbabilities(t *testing.T) {
	const classes = 40
	queries := gaussians(2, classes, 5, 0.3)
	got := must(fit(t, gaussians(1, classes, 8, 0.3), Options{Task: dataset.Classify, Probability: true}).Model.Predict(t.Context(), queries))
	logLoss := 0.0
	for row, class := range queries.Labels.Values {
		logLoss -= math.Log(got.Probabilities[row*classes+int(class)]) / float64(queries.Rows())
	}
	require.Less(t, logLoss, 0.2)
}

func TestAMissedRareClassIsPointedOut(t *testing.T) {
	for _, solver := range []string{"smo", "sgd"} {
		for _, balanced := range []bool{false, true} {
			var notices strings.Builder
			fit(t, rareClass(1, 2000, 100), Options{Solver: solver, Balanced: balanced, Notice: func(line string) { notices.WriteString(line) }})
			require.Equal(t, !balanced, strings.Contains(notices.String(), "hardly ever predicts the rare class 1"), solver)
		}
	}
}

func TestAtMostNuOfTheTrainingRowsAreOutliers(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 4))
		rows := make([][]float64, 200)
		for i := range rows { // Eight distinct rows, so that most lie on the boundary.
			rows[i] = []float64{float64(random.IntN(3) / 2), float64(random.IntN(3) / 2), float64(random.IntN(3) / 2)}
		}
		data := must(dataset.FromRows(rows, nil))
		got := must(fit(t, data, Options{Task: dataset.OneClass, Nu: 0.05}).Model.Predict(t.Context(), data))
		require.LessOrEqual(t, len(slices.DeleteFunc(got.Classes, func(class int32) bool { return class == 1 })), 10)
	}
}
