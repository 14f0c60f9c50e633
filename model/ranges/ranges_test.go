package ranges

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/matrix"
)

func TestMeasureAndScaleCountTheZerosThatARowLeavesOut(t *testing.T) {
	const far = 2_000_000_000
	m, err := matrix.NewSparse(far+1, matrix.CSR{Start: []int{0, 3, 6}, Index: []int32{1, 2, 3, 2, 3, far}, Values: []float64{4, 7, 1, 7, 3, -2}})
	require.NoError(t, err)
	r := &Ranges{Limits: Interval{0, 1}, Features: Measure(m)}
	require.Equal(t, []Feature{{1, Interval{0, 4}}, {3, Interval{1, 3}}, {far, Interval{-2, 0}}}, r.Features)

	scaled := map[int32]float64{}
	r.Scaler()([]int32{1, 2, 9}, []float64{1, 7, 5}, func(index int32, value float64) { scaled[index] = value })
	require.Equal(t, map[int32]float64{1: 0.25, 3: -0.5, far: 1}, scaled)
}

func TestParseRefusesDamage(t *testing.T) {
	for _, text := range []string{"", "1 1:2\n", "x\n-1\n", "x\n-1 1\n1 0 2", "x\n-1 1\n1 0\n", "x\n-1 1\n2 0 1\n1 0 1\n", "x\n-1 1\n1 nan 1\n", "y\n0 1\nx\n-1 1\n"} {
		_, err := Parse(text)
		require.Error(t, err, "%q", text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("y\n0 1\n-3.5 12\nx\n-1 1\n1 0 0.10000000000000001\n7 -2 5\n")
	f.Add("x\r\n0 1\r\n3 2 2\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := Parse(text); err == nil {
			var again strings.Builder
			require.NoError(t, r.Write(&again))
			back, err := Parse(again.String())
			require.NoError(t, err)
			require.Equal(t, r, back)
		}
	})
}
