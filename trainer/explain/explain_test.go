package explain_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/csv"
	"gputrain/dataset/libsvm"
	"gputrain/kernels"
	"gputrain/trainer"
	"gputrain/trainer/explain"
)

// In these rows y = 7 + 3a + b/100 + 4·[kind is on]. a and noise are standard normal, and b is 100 times
// that. As a table, they leave half of the kinds that are off empty. As LIBSVM text, they leave out zeros.
func readRows(t *testing.T, asTable bool) *dataset.Dataset {
	random := rand.New(rand.NewPCG(1, 2))
	var table, text strings.Builder
	table.WriteString("a,b,kind,noise,y\n")
	for range 2000 {
		a, b, kind, noise := random.NormFloat64(), 500+100*random.NormFloat64(), random.IntN(4), random.NormFloat64()
		y := 7 + 3*a + b/100 + float64(4*(kind/2))
		fmt.Fprintf(&table, "%g,%g,%s,%g,%g\n", a, b, []string{"", "off", "on", "on"}[kind], noise, y)
		fmt.Fprintf(&text, "%g 1:%g 2:%g %s40:%g\n", y, a, b, []string{"", "3:1 "}[kind/2], noise)
	}
	data, err := libsvm.Read(t.Context(), strings.NewReader(text.String()), "rows", dataset.Options{})
	if asTable {
		data, err = csv.Read(t.Context(), strings.NewReader(table.String()), "rows", dataset.Options{})
	}
	require.NoError(t, err)
	return data
}

// Shuffling a term of deviation σ in an exact fit gives an RMSE of σ√2.
func TestImportancesAndWeightsAreThoseOfTheFormula(t *testing.T) {
	for _, c := range []struct {
		asTable bool
		options trainer.Options
		names   []string
	}{
		{true, trainer.Options{Kernel: kernels.Linear, Epsilon: new(0.001)}, []string{"a", "kind", "b", "noise"}},
		{false, trainer.Options{Solver: "gd", Tolerance: 1e-8}, []string{"x1", "x3", "x2", "x40"}},
	} {
		data := readRows(t, c.asTable)
		trained, err := trainer.Train(t.Context(), data, c.options)
		require.NoError(t, err)
		result, err := explain.Permutation(t.Context(), trained.Model, data, explain.Options{})
		require.NoError(t, err)
		for i, deviation := range []float64{3, 2, 1, 0} {
			require.Equal(t, c.names[i], result.Columns[i].Column)
			require.InDelta(t, deviation*math.Sqrt2, result.Columns[i].Importance, 0.2)
		}
		for seed, same := range []bool{true, false} {
			again, err := explain.Permutation(t.Context(), trained.Model, data, explain.Options{Seed: uint64(seed)})
			require.NoError(t, err)
			require.Equal(t, same, again.Columns[0] == result.Columns[0])
		}

		scores, err := trained.Model.LinearScores(t.Context())
		require.NoError(t, err)
		require.InDelta(t, 7, scores[0].Intercept, 0.1)
		require.InEpsilon(t, 3, scores[0].Columns[0].Weight, 0.01)
		require.InEpsilon(t, 0.01, scores[0].Columns[1].Weight, 0.01)
	}
}
