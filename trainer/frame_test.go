package trainer

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/kernels"
)

func TestRegressionFollowsTheTargetsOriginAndUnit(t *testing.T) {
	rows, targets := blobs(3, 120, 0)
	for i := range targets { // Few digits, so that an offset takes none of them.
		targets[i] = float64(int(targets[i]*256)) / 256
	}
	for _, options := range []Options{{}, {Nu: 0.5}, {Kernel: kernels.Linear}} {
		options.Task = dataset.Regress
		plain := fit(t, table(rows, targets), options).Model
		want := scoresOf(t, plain, table(rows, targets))
		for _, c := range []struct{ origin, unit float64 }{{0, 1e-46}, {0, 1e15}, {0, 1e39}, {1e13, 1}} {
			t.Run(fmt.Sprint(options.Nu, options.Kernel, c), func(t *testing.T) {
				moved := make([]float64, len(targets))
				for i, target := range targets {
					moved[i] = c.origin + c.unit*target
				}
				m := fit(t, table(rows, moved), options).Model
				require.InEpsilon(t, plain.Training.Objective, m.Training.Objective/c.unit/c.unit, 1e-5)
				for i, score := range scoresOf(t, m, table(rows, moved)) {
					require.InDelta(t, want[i], (score-c.origin)/c.unit, 0.01)
				}
			})
		}
	}
}

// A row whose coefficient is at its bound pulls no harder for lying further away.
func TestAnOutlyingTargetDoesNotCoarsenTheFit(t *testing.T) {
	rows, targets := blobs(4, 200, 0)
	options := Options{Task: dataset.Regress, Scale: dataset.ScaleNone, Gamma: 0.01, Cost: 1e5, Epsilon: new(0.1)}
	var scores [][]float64
	for _, outlier := range []float64{1e6, 1e14} {
		targets[0] = outlier
		scores = append(scores, scoresOf(t, fit(t, table(rows, targets), options).Model, table(rows, targets)))
	}
	require.InDeltaSlice(t, scores[0], scores[1], 0.005)
}

func TestAnOutlierBeyondFloat32IsFittedToTheDefaultEpsilon(t *testing.T) {
	data := table([][]float64{{1}, {2}, {3}, {5}}, []float64{1e45, 2, 3.5, 4.5})
	m := fit(t, data, Options{Task: dataset.Regress, Cost: 1e47}).Model
	require.InDeltaSlice(t, data.Labels.Values, scoresOf(t, m, data), 4.4e43)
}
