package generate

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShapesRepeatAndDifferBySeed(t *testing.T) {
	for kind := range generators() {
		shape, err := Parse(strings.Replace(kind+"(1e2, 30, 4)", "ridge(1e2, 30, 4)", "ridge(1e2, 30)", 1))
		require.NoError(t, err)
		var texts [3]bytes.Buffer
		for i, seed := range []uint64{1, 1, 2} {
			require.NoError(t, shape.Write(t.Context(), &texts[i], shape.Rows, seed))
		}
		assert.Equal(t, 100, bytes.Count(texts[0].Bytes(), []byte("\n")), kind)
		assert.Equal(t, texts[0].String(), texts[1].String(), kind)
		assert.NotEqual(t, texts[0].String(), texts[2].String(), kind)
	}
	for _, text := range []string{"gauss", "gauss(1,2)", "blob(9,9,9)", "gauss(1e12,2,2)", "classes(9,9,0)", "gauss(9,x,1)", "ridge(9,3)", "ridge(9,9,1)"} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}

func TestGaussHasItsMoments(t *testing.T) {
	const rows, columns, separation = 20000, 4, 3.0
	shape, random := Shape{Columns: columns, X: separation}, fixedStream(0)
	var labels, mean, square float64
	for range rows {
		var r row
		shape.gauss(random, &r)
		labels += r.label / rows
		for _, x := range r.values {
			mean += r.label * x / (rows * columns)
			square += x * x / (rows * columns)
		}
	}
	assert.InDelta(t, 0, labels, 0.02)
	assert.InDelta(t, separation/2, mean, 0.02)
	assert.InDelta(t, 1, square-mean*mean, 0.02)
}

// The best possible accuracy, which the rule itself reaches, is 88.4%.
func TestRidgeHasItsNoise(t *testing.T) {
	const rows = 200_000
	random, hits := fixedStream(0), 0.0
	for range rows {
		var r row
		Shape{Columns: 5}.ridge(random, &r)
		x := r.values
		if r.label*(math.Sin(2*x[0])+x[1]*x[2]+(x[3]*x[3]-1)/2) > 0 {
			hits++
		}
	}
	assert.InDelta(t, 0.884, hits/rows, 0.003)
}
