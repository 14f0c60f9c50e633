package trainer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/csv"
	"gputrain/kernels"
	"gputrain/trainer/search"
)

// reviews returns a table with a column of text that tells the class, and so many columns of noise.
func reviews(t *testing.T, noiseColumns int) *dataset.Dataset {
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields("the film was and its plot story actors very quite rather ending")
	var text strings.Builder
	text.WriteString("review," + strings.Repeat("noise,", noiseColumns) + "label\n")
	for row := range 80 {
		for range 8 {
			text.WriteString(words[random.IntN(len(words))] + " ")
		}
		text.WriteString([]string{"dull and poor,", "bright and good,"}[row%2])
		for range noiseColumns {
			fmt.Fprintf(&text, "%.3f,", random.NormFloat64())
		}
		fmt.Fprintln(&text, row%2)
	}
	return must(csv.Read(t.Context(), strings.NewReader(text.String()), "reviews", dataset.Options{}))
}

func TestATableOfMostlyTextGetsTheLinearKernel(t *testing.T) {
	for name, c := range map[string]struct {
		noiseColumns int
		options      Options
		want         kernels.Kind
		notice       string
	}{
		"text alone":      {0, Options{}, kernels.Linear, "kernel: linear"},
		"half":            {1, Options{Probability: true}, kernels.Linear, "kernel: linear"},
		"a regression":    {0, Options{Task: dataset.Regress}, kernels.Linear, "kernel: linear"},
		"mostly numbers":  {2, Options{}, kernels.RBF, "Kernel=linear may be far better"},
		"a given kernel":  {0, Options{Kernel: kernels.RBF}, kernels.RBF, ""},
		"a given gamma":   {0, Options{Gamma: 1}, kernels.RBF, ""},
		"learned scaling": {0, Options{Scale: dataset.ScaleLearned}, kernels.RBF, ""},
		"one class":       {0, Options{Task: dataset.OneClass}, kernels.RBF, ""},
		"descent":         {0, Options{Solver: "sgd"}, "", ""},
	} {
		var notices string
		c.options.Notice = func(line string) {
			if strings.HasPrefix(line, "kernel:") {
				notices += line
			}
		}
		require.Equal(t, c.want, fit(t, reviews(t, c.noiseColumns), c.options).Model.Kernel.Kind, name)
		require.Contains(t, notices, c.notice, name)
		require.Equal(t, c.notice == "", notices == "", name)
	}
}

func TestFoldsAndSearchesOnTextFollowTrain(t *testing.T) {
	data := reviews(t, 1)
	logLoss := func(kernel kernels.Kind) float64 {
		return must(CrossValidate(t.Context(), data, Options{Kernel: kernel}, LogLoss)).Score
	}
	require.Equal(t, logLoss(kernels.Linear), logLoss(""))
	require.NotEqual(t, logLoss(kernels.RBF), logLoss(""))

	options := Options{Scale: dataset.ScaleAuto, Folds: 2}
	for parameter, want := range map[search.Parameter]kernels.Kind{search.Cost: kernels.Linear, search.Gamma: kernels.RBF} {
		tuning := must(Tune(t.Context(), data, options, Search{Values: map[search.Parameter][]float64{parameter: {1, 2}}}))
		require.Equal(t, want, tuning.Final.Model.Kernel.Kind)
	}
	require.Subset(t, modelsOf(must(Tune(t.Context(), data, options, Search{}))), []string{"linear auto", "rbf auto"})

	curved := fit(t, data, Options{Kernel: kernels.RBF}).Model
	require.Equal(t, curved.Kernel, fit(t, data, resuming(curved)).Model.Kernel)
}
