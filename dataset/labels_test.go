package dataset_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
)

// cycle returns so many labels that run through so many multiples of a step.
func cycle(rows, distinct int, step float64) *dataset.Labels {
	values := make([]float64, rows)
	for i := range values {
		values[i] = float64(i%distinct) * step
	}
	return dataset.Numbers(values)
}

func TestAutomaticTask(t *testing.T) {
	const asks = dataset.Task("")
	for name, c := range map[string]struct {
		labels *dataset.Labels
		want   dataset.Task
	}{
		"words":                       {dataset.Words([]string{"a", "b", "c"}), dataset.Classify},
		"one value":                   {cycle(9, 1, 1), dataset.Classify},
		"two fractions":               {cycle(2, 2, 0.5), dataset.Classify},
		"30 integers, 5 rows each":    {cycle(150, 30, 1), dataset.Classify},
		"30 integers, too few rows":   {cycle(149, 30, 1), asks},
		"31 integers, many rows":      {cycle(3100, 31, 1), asks},
		"three fractions":             {cycle(300, 3, 0.5), dataset.Regress},
		"integers that rarely repeat": {cycle(169, 102, 1), dataset.Regress},
		"ten different integers":      {cycle(10, 10, 7), dataset.Regress},
		"prices":                      {cycle(20_000, 3000, 100), dataset.Regress},
	} {
		task, _, err := c.labels.Task()
		require.Equal(t, c.want, task, name)
		if c.want == asks {
			require.ErrorContains(t, err, "Task=classify or Task=regress")
		}
	}
}

func TestClassesAreLimited(t *testing.T) {
	classes, err := cycle(5000, dataset.MaxClasses, 1).Classes()
	require.NoError(t, err)
	require.Equal(t, dataset.MaxClasses, classes.Len())
	_, err = cycle(5000, dataset.MaxClasses+1, 1).Classes()
	require.ErrorContains(t, err, "Task=regress")
}

func TestClassesMatchAcrossFiles(t *testing.T) {
	numbers, err := dataset.Words([]string{"10", "1.0", "9", "+1"}).Classes()
	require.NoError(t, err)
	require.Equal(t, []string{"+1", "9", "10"}, numbers.Names)
	require.Equal(t, []int32{0, 2, -1}, numbers.Index(dataset.Numbers([]float64{1, 10, 2})))
	require.Equal(t, []int32{0, -1}, numbers.Index(dataset.Words([]string{"1", "one"})))

	words, err := dataset.Words([]string{"yes", "2", "no"}).Classes()
	require.NoError(t, err)
	require.Equal(t, []int32{0, -1}, words.Index(dataset.Numbers([]float64{2, 3})))
	require.Equal(t, []int32{2, 1, -1}, words.Index(dataset.Words([]string{"YES", "no", "maybe"})))
}

func TestASubsetHasOnlyItsOwnClasses(t *testing.T) {
	classes, err := dataset.Words([]string{"c", "a", "b"}).Take([]int32{2, 0}).Classes()
	require.NoError(t, err)
	require.Equal(t, []string{"b", "c"}, classes.Names)
}

func TestTallyOverChunks(t *testing.T) {
	var classes dataset.Tally
	classes.Add(dataset.Words([]string{"1", "1", "2"}))
	classes.Add(dataset.Words([]string{"many", "2"}))
	found, err := classes.Classes()
	require.NoError(t, err)
	require.Equal(t, []string{"1", "2", "many"}, found.Names)
	require.Equal(t, []string{"3 classes: 1 (2), 2 (2), many (1)"}, classes.Describe())

	var targets dataset.Tally
	targets.Add(dataset.Numbers([]float64{1e9 + 1, 1e9 + 2}))
	targets.Add(dataset.Numbers([]float64{1e9 + 3}))
	mean, deviation := targets.Moments()
	require.Equal(t, 1e9+2, mean)
	require.InEpsilon(t, math.Sqrt(2.0/3), deviation, 1e-12)
}

func TestWordsAreNoTargets(t *testing.T) {
	_, err := dataset.Words([]string{"1", "high"}).Targets()
	require.ErrorContains(t, err, `"high"`)
}

func TestInconsistentPartsAreRefused(t *testing.T) {
	_, err := dataset.FromRows([][]float64{{1}, {2, 3}}, nil)
	require.ErrorContains(t, err, "row 1 has 2 values")
	_, err = dataset.FromRows([][]float64{{1}}, dataset.Numbers([]float64{1, 2}))
	require.ErrorContains(t, err, "1 rows but 2 labels")
	_, err = dataset.FromRows([][]float64{{1}}, dataset.Numbers([]float64{math.NaN()}))
	require.ErrorContains(t, err, "not a finite number")
	d, err := dataset.FromRows([][]float64{{1}}, nil)
	require.NoError(t, err)
	d.Weights = []float64{-1}
	require.ErrorContains(t, d.Validate(), "weight")
}
