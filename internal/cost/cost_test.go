package cost_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/internal/cost"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

func TestBytesAndBitsAreCheaperWhereTheProcessorHasThem(t *testing.T) {
	const rows, columns = 300, 512
	random := rand.New(rand.NewPCG(1, 2))
	work := func(value func() float64) float64 {
		values := make([]float64, rows*columns)
		for i := range values {
			values[i] = value()
		}
		x, err := matrix.FromValues(rows, columns, values)
		require.NoError(t, err)
		work, err := cost.ValueWork(t.Context(), x, kernels.Kernel{Kind: kernels.RBF, Gamma: 1e-6})
		require.NoError(t, err)
		return work
	}
	routines, floats := simd.For[float32](simd.Best()), work(random.NormFloat64)
	require.InDelta(t, columns, floats, 20)

	pixels := work(func() float64 { return float64(random.IntN(256)) })
	require.Equal(t, routines.Bytes != nil, pixels < floats/3)
	require.Equal(t, routines.Bytes != nil || routines.Shorts != nil, pixels < floats)

	indicators := work(func() float64 { return float64(random.IntN(2)) })
	require.Equal(t, routines.Bits != nil, indicators < floats/2)
	if routines.Bits != nil { // What bits gain depends on the instruction that counts them.
		require.LessOrEqual(t, indicators, routines.BitsCost*columns/32+backend.KernelFunctionCost)
	}
}

// pilot is a fit with so many rows in each problem, of which half are support vectors at their bounds.
func pilot(problems, rowsEach, seconds float64) cost.Pilot {
	rows := problems * rowsEach
	return cost.Pilot{Seconds: seconds, SVM: cost.SVM{
		Problems: problems, Rows: rows, ValueWork: 1000, Vectors: rows / 2, Steps: rows, Floor: rows * rowsEach / 2, Values: rows * rowsEach,
	}}
}

func TestTimeGrowsWithTheSquareOfAPairsRowsAndWithThePairs(t *testing.T) {
	small, large := pilot(3, 1000, 0), pilot(3, 4000, 1)
	require.InEpsilon(t, 100, pilot(3, 40000, 0).SVM.Seconds(small, large, 1), 0.05)
	require.InEpsilon(t, 1500, pilot(45, 40000, 0).SVM.Seconds(small, large, 1), 0.05)
	require.InEpsilon(t, 1500.0/4, pilot(45, 40000, 0).SVM.Seconds(small, large, 4), 0.05)
}
