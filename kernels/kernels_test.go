package kernels

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProgramsFollowTheirFormulas(t *testing.T) {
	for _, similarity := range []float64{-4000, -3, -1e-9, 0, 0.5, 7} {
		affine := 0.3*similarity - 1
		for kernel, want := range map[Kernel]float64{
			{Kind: RBF, Gamma: 0.3}:                              math.Exp(0.6 * similarity),
			{Kind: Laplacian, Gamma: 0.3}:                        math.Exp(0.6 * similarity),
			{Kind: Exponential, Gamma: 0.3}:                      math.Exp(-0.3 * math.Sqrt(2*math.Abs(similarity))),
			{Kind: Linear}:                                       similarity,
			{Kind: Precomputed}:                                  similarity,
			{Kind: Sigmoid, Gamma: 0.3, Coef0: -1}:               math.Tanh(affine),
			{Kind: Polynomial, Gamma: 0.3}:                       1,
			{Kind: Polynomial, Gamma: 0.3, Coef0: -1, Degree: 1}: affine,
			{Kind: Polynomial, Gamma: 0.3, Coef0: -1, Degree: 7}: math.Pow(affine, 7),
		} {
			program, err := kernel.Program()
			require.NoError(t, err)
			got := program.Eval(append([]float64{similarity}, kernel.Parameters()...)...)[0]
			require.InDelta(t, want, got, 1e-14*max(1, math.Abs(want)), "%+v at %v", kernel, similarity)
		}
	}
}

func TestTanimotoIsTheShareOfIndicatorsInCommon(t *testing.T) {
	program, err := Kernel{Kind: Tanimoto}.Program()
	require.NoError(t, err)
	require.Equal(t, []float64{0.25}, program.Eval(2, 4, 6))
	require.Equal(t, []float64{0}, program.Eval(0, 0, 6))
	require.Equal(t, []float64{1}, program.Eval(0, 0, 0))
}

func TestValidateNamesTheParameter(t *testing.T) {
	for _, c := range []struct {
		kernel Kernel
		want   string
	}{
		{Kernel{Kind: "cubic"}, "choose from rbf linear"},
		{Kernel{Kind: RBF, Gamma: -1}, "gamma"},
		{Kernel{Kind: RBF, Gamma: math.NaN()}, "gamma"},
		{Kernel{Kind: Sigmoid, Gamma: math.Inf(1)}, "gamma"},
		{Kernel{Kind: Sigmoid, Coef0: math.NaN()}, "coef0"},
		{Kernel{Kind: Polynomial, Degree: -1}, "degree"},
		{Kernel{Kind: Polynomial, Degree: MaxDegree + 1}, "degree"},
	} {
		_, err := c.kernel.Program()
		require.ErrorContains(t, err, c.want)
	}
}

func TestSettingsAreThoseInTheFormula(t *testing.T) {
	for kind, want := range map[Kind]map[string]any{
		Linear: {}, RBF: {"gamma": 2.0}, Sigmoid: {"gamma": 2.0, "coef0": 3.0}, Polynomial: {"gamma": 2.0, "coef0": 3.0, "degree": 4},
	} {
		require.Equal(t, want, Kernel{Kind: kind, Gamma: 2, Coef0: 3, Degree: 4}.Settings())
	}
}
