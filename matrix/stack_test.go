package matrix_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/matrix"
)

func TestStackKeepsEveryValueInAnyMixOfForms(t *testing.T) {
	must := func(m *matrix.Matrix, err error) *matrix.Matrix {
		require.NoError(t, err)
		return m
	}
	forms := []*matrix.Matrix{
		must(matrix.FromValues(2, 2, []float32{1, 2, 3, 4})),
		must(matrix.FromValues(1, 2, []float64{5, 6})),
		must(matrix.FromValues(1, 3, []float64{7, 8, 9})),
		must(matrix.NewSparse(4, matrix.CSR{Start: []int{0, 0, 1}, Index: []int32{3}, Values: []float64{10}})),
	}
	for _, top := range forms {
		for _, bottom := range forms {
			both := must(matrix.Stack(top, bottom))
			require.Equal(t, top.Rows()+bottom.Rows(), both.Rows())
			assert.Equal(t, top == bottom && top.Sparse() == nil, both.Sparse() == nil)
			for column := range 4 {
				for row := range top.Rows() {
					assert.Equal(t, top.At(row, column), both.At(row, column))
				}
				for row := range bottom.Rows() {
					assert.Equal(t, bottom.At(row, column), both.At(top.Rows()+row, column))
				}
			}
		}
	}
}
