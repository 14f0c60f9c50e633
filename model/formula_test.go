package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/matrix"
)

// randomPolynomial returns a regression with random weights, on columns within reach of their centres.
func randomPolynomial(t *testing.T, random *rand.Rand, degree int, centres []float64, reach float64) *Model {
	p := &Polynomial{Degree: degree, Centre: centres}
	for column := range centres {
		p.Columns, p.Reach = append(p.Columns, int32(column)), append(p.Reach, reach)
	}
	values := make([]float64, p.Terms())
	for i := range values {
		values[i] = random.NormFloat64()
	}
	weights, err := matrix.FromValues(1, len(values), values)
	require.NoError(t, err)
	return &Model{Task: dataset.Regress, Transform: dataset.Identity(), Polynomial: p, Weights: weights, Bias: []float64{3}}
}

func TestCoefficientsReproduceTheModel(t *testing.T) {
	for _, c := range []struct {
		degree  int
		centres []float64
		reach   float64
		first   string
	}{
		{5, []float64{4}, 3, "x0^5"},
		{2, []float64{2010}, 10, "x0^2"},
		{5, []float64{738182.4}, 182.5, "((x0-738182)/182)^5"},
		{4, []float64{-1.7e9, 0.01}, 86400, "((x0+1.7e+09)/86400)^4"},
		{8, []float64{0}, 1e-50, "((x0+0)/1e-50)^8"},
		{8, []float64{0}, 1e50, "((x0+0)/1e+50)^8"},
		{60, []float64{5}, 2, "T60((x0-5)/2)"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			m := randomPolynomial(t, random, c.degree, c.centres, c.reach)
			monomials := m.Coefficients(0)
			variables, basis := m.Variables(0)
			require.Equal(t, c.first, monomials[0].Name)
			predictor, err := m.NewRowPredictor(t.Context())
			require.NoError(t, err)
			for range 50 {
				var row []float64
				for _, centre := range c.centres {
					row = append(row, centre+c.reach*(2*random.Float64()-1))
				}
				sum := 0.0
				for _, monomial := range monomials {
					product := monomial.Coefficient
					for i, v := range variables {
						u, k := (row[i]-v.Centre)/v.Scale, float64(monomial.Exponents[i])
						if basis == Chebyshev {
							product *= math.Cos(k * math.Acos(u))
						} else {
							product *= math.Pow(u, k)
						}
					}
					sum += product
				}
				want, err := predictor.Predict(nil, row)
				require.NoError(t, err)
				require.InDelta(t, want.Value, sum, 1e-6)
			}
		})
	}
}
