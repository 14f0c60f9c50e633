package trainer

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
)

// halves is a problem whose first half is for training, and whose second is held out.
type halves struct {
	rows   [][]float64
	labels []float64
	task   dataset.Task
}

const halfRows = 300

// newHalves returns rows in [0, 1] whose first two columns decide the label.
func newHalves(random *rand.Rand, task dataset.Task) *halves {
	h := &halves{task: task}
	for range 2 * halfRows {
		row := []float64{random.Float64(), random.Float64(), random.Float64()}
		label := 2*row[0] - row[1] + random.NormFloat64()/20
		if task == dataset.Classify {
			label = math.Copysign(1, label-0.5)
		}
		h.rows, h.labels = append(h.rows, row), append(h.labels, label)
	}
	return h
}

func (h *halves) training() *dataset.Dataset { return table(h.rows[:halfRows], h.labels[:halfRows]) }

// score returns the accuracy or R² on the held-out half.
func (h *halves) score(t *testing.T, m *model.Model) float64 {
	labels := h.labels[halfRows:]
	scores := scoresOf(t, m, table(h.rows[halfRows:], labels))
	if h.task == dataset.Regress {
		return stat.RSquaredFrom(scores, labels, nil)
	}
	right := 0.0
	for i, score := range scores {
		right += max(0, math.Copysign(1, score*labels[i]))
	}
	return right / halfRows
}

var harmlessChanges = map[string]func(*halves, *rand.Rand){
	"unit": func(h *halves, random *rand.Rand) {
		unit := []float64{1e-9, 1e-3, 0.1, 1e6}[random.IntN(4)]
		for _, row := range h.rows {
			row[0] *= unit
		}
	},
	"origin": func(h *halves, random *rand.Rand) {
		origin := []float64{-1, 2000, 1.7e9}[random.IntN(3)]
		for _, row := range h.rows {
			row[0] += origin
		}
	},
	"constant column": func(h *halves, random *rand.Rand) {
		constant := []float64{0.3, 2023}[random.IntN(2)]
		for i := range h.rows {
			h.rows[i] = append(h.rows[i], constant+float64(4*(i/halfRows)))
		}
	},
	"wild cells": func(h *halves, random *rand.Rand) {
		for _, first := range []int{0, 0, 0, halfRows} { // The held-out row itself is beyond help.
			h.rows[first+random.IntN(halfRows)][0] = []float64{99999, -999, 1e30}[random.IntN(3)]
		}
	},
	"a code for missing targets": func(h *halves, random *rand.Rand) {
		for i := 0; i < halfRows/40 && h.task == dataset.Regress; i++ {
			h.labels[40*i+random.IntN(40)] = -9999
		}
	},
	"codes in the first targets": func(h *halves, _ *rand.Rand) {
		if h.task == dataset.Regress {
			copy(h.labels, []float64{99999, 99999, 99999, 99999, 99999, -999})
		}
	},
	"wild targets": func(h *halves, random *rand.Rand) {
		for i := 0; i < 2 && h.task == dataset.Regress; i++ {
			h.labels[random.IntN(halfRows)] = []float64{99999, -999}[random.IntN(2)]
		}
	},
	"order of rows": func(h *halves, random *rand.Rand) {
		random.Shuffle(halfRows, func(i, j int) {
			h.rows[i], h.rows[j] = h.rows[j], h.rows[i]
			h.labels[i], h.labels[j] = h.labels[j], h.labels[i]
		})
	},
	"order of columns": func(h *halves, _ *rand.Rand) {
		for _, row := range h.rows {
			slices.Reverse(row)
		}
	},
}

func TestHarmlessChangesKeepTheHeldOutScore(t *testing.T) {
	for _, solver := range []string{"smo", "sgd"} {
		for _, task := range []dataset.Task{dataset.Classify, dataset.Regress} {
			for seed := range uint64(4) {
				options := Options{Solver: solver, Task: task}
				plain := newHalves(rand.New(rand.NewPCG(seed, 0)), task)
				want := plain.score(t, fit(t, plain.training(), options).Model)
				require.Greater(t, want, 0.9)
				for name, change := range harmlessChanges {
					random := rand.New(rand.NewPCG(seed, 0))
					h := newHalves(random, task)
					change(h, random)
					got := h.score(t, fit(t, h.training(), options).Model)
					require.Greater(t, got, want-0.03, "%s, %s, seed %d: %s", solver, task, seed, name)
				}
			}
		}
	}
}

func TestAWildCellIsClippedInEveryFoldAndOnResuming(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Regress)
	options := Options{Solver: "sgd"}
	clean := fit(t, h.training(), options).Model
	h.rows[5][0], h.labels[9] = 99999, -999
	resumed := options
	resumed.Resume = clean
	require.Greater(t, h.score(t, fit(t, h.training(), resumed).Model), 0.95)
	require.Less(t, must(CrossValidate(t.Context(), h.training(), options, "rmse")).Score, 0.2)
}

func TestResumingLearnsFromAColumnThatWasConstant(t *testing.T) {
	for _, constant := range []float64{0, 7} {
		h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Regress)
		for _, row := range h.rows {
			row[0], row[2] = constant, 10*row[2]
		}
		options := Options{Solver: "sgd"}
		options.Resume = fit(t, h.training(), options).Model
		h = newHalves(rand.New(rand.NewPCG(2, 0)), dataset.Regress)
		for _, row := range h.rows {
			row[0], row[2] = row[0]/1e6, 10*row[2]
		}
		require.Greater(t, h.score(t, fit(t, h.training(), options).Model), 0.95, constant)
	}
}

func TestFarValuesThatAreRealAreKept(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHalves(random, dataset.Regress)
		for i, row := range h.rows {
			row[0] = math.Exp(2 * random.NormFloat64())
			if i%halfRows == 7 {
				row[0] = 1e6
			}
			h.labels[i] = 3*row[0] + random.NormFloat64()
		}
		require.Greater(t, h.score(t, fit(t, h.training(), Options{Solver: "sgd"}).Model), 0.99, "seed %d", seed)
	}
}

func TestTargetsInAnotherUnitDoNotSpoilTheRest(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Regress)
	for _, solver := range []string{"smo", "sgd"} {
		clean := h.score(t, fit(t, h.training(), Options{Solver: solver}).Model)
		data := h.training()
		targets := slices.Clone(data.Labels.Values)
		for row := range 6 {
			targets[row] = 1e5 * float64(10+row)
		}
		data.Labels = dataset.Numbers(targets)
		require.Greater(t, h.score(t, fit(t, data, Options{Solver: solver}).Model), clean-0.05, solver)
	}
}

func TestACodeInManyCellsDoesNotFlattenItsColumn(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Classify)
	for i := 0; i < halfRows; i += 20 {
		h.rows[i][0] = -999
	}
	for _, solver := range []string{"smo", "sgd"} {
		require.Greater(t, h.score(t, fit(t, h.training(), Options{Solver: solver}).Model), 0.88, solver)
	}
}

func TestFarCellsThatMarkARareClassStayApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	h := newHalves(random, dataset.Classify)
	words := slices.Repeat([]string{"fine"}, halfRows)
	for i := range 5 {
		h.rows[i][0], words[i] = 20+30*random.Float64(), "fraud"
	}
	words[5] = "fraud"
	data := h.training()
	data.Labels = dataset.Words(words)
	for _, solver := range []string{"smo", "sgd"} {
		m := fit(t, data, Options{Solver: solver}).Model
		scores := scoresOf(t, m, table([][]float64{{1, 0.5, 0.5}, {35, 0.5, 0.5}}, []float64{0, 0}))
		require.Negative(t, scores[0], solver)
		require.Positive(t, scores[1], solver)
	}
}

func TestRareRowsThatTheirLabelsConfirmAreKept(t *testing.T) {
	changes := map[string]func(row []float64, label *float64, rare bool){
		"an indicator explains far targets": func(row []float64, label *float64, rare bool) {
			row[2] = 0
			if rare {
				row[2], *label = 1, *label+100
			}
		},
		"far cells shift their targets": func(row []float64, label *float64, rare bool) {
			if rare {
				row[2] = 20 + 10*row[2]
			}
			*label += row[2] / 8
		},
	}
	for name, change := range changes {
		h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Regress)
		for i, row := range h.rows {
			change(row, &h.labels[i], i%halfRows < 4)
		}
		require.Greater(t, h.score(t, fit(t, h.training(), Options{Solver: "sgd"}).Model), 0.97, name)
	}
}

func TestARowOfTotalsDoesNotSetAKernelsDefaults(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Regress)
	h.rows[0], h.labels[0] = []float64{151, 148, 153}, 154
	require.Greater(t, h.score(t, fit(t, h.training(), Options{}).Model), 0.95)
}

func TestAGivenGammaKeepsSmallUnits(t *testing.T) {
	data := table([][]float64{{0.001}, {0.002}, {0.008}, {0.009}}, []float64{0, 0, 1, 1})
	require.True(t, fit(t, data, Options{}).Model.Transform.Rescales())
	require.False(t, fit(t, data, Options{Gamma: 1e4}).Model.Transform.Rescales())
}

func TestScalingDoesNotBlindAKernel(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Classify)
	for _, row := range h.rows {
		row[0], row[1], row[2] = row[0]+10, row[1]+10, row[2]+10
	}
	require.Greater(t, h.score(t, fit(t, h.training(), Options{Kernel: kernels.Polynomial, Degree: new(2)}).Model), 0.9)

	m := fit(t, h.training(), Options{Task: dataset.OneClass, Nu: 0.05, Kernel: kernels.Linear}).Model
	scores := scoresOf(t, m, table([][]float64{{10.5, 10.5, 10.5}, {2, 2, 2}}, []float64{1, 1}))
	require.Positive(t, scores[0])
	require.Negative(t, scores[1])
}

func TestExportDropsConstantsAndRefusesClips(t *testing.T) {
	h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Classify)
	for _, row := range h.rows {
		row[1] = 2023
	}
	features := must(fit(t, h.training(), Options{}).Model.Ranges()).Features
	require.Len(t, features, 2)
	require.Equal(t, []int32{1, 3}, []int32{features[0].Index, features[1].Index})

	h.rows[0][0] = 99999
	require.ErrorContains(t, fit(t, h.training(), Options{}).Model.CheckLIBSVM(), "wild cells")
}

// A far row on its own side of the boundary has no loss, so the optimum is that of the other rows.
func TestAFarRowDoesNotEndADescentEarly(t *testing.T) {
	for _, solver := range []string{"sgd", "gd"} {
		for _, far := range []float64{1e7, 1e12} {
			t.Run(fmt.Sprint(solver, far), func(t *testing.T) {
				h := newHalves(rand.New(rand.NewPCG(1, 0)), dataset.Classify)
				options := Options{Solver: solver, Scale: dataset.ScaleNone}
				h.rows[0][0], h.labels[0] = 10, 1
				want := fit(t, h.training(), options).Model.Training.Objective
				h.rows[0][0] = far
				require.InEpsilon(t, want, fit(t, h.training(), options).Model.Training.Objective, 0.01)
			})
		}
	}
}
