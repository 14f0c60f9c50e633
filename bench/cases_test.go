package bench

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const listHeader = "case\tuse\tdata\tlibsvm_flags\tobjective\tmetric\tvalue\n"

func readCases(t *testing.T, lines string) []Case {
	t.Helper()
	cases, err := ReadCases(strings.NewReader(listHeader + lines))
	require.NoError(t, err)
	return cases
}

func TestFlagsPoseTheSameProblem(t *testing.T) {
	for flags, want := range map[string]string{
		"-c 8 -g 0.5 -w1 5 -w-1 2": "--task=classify --kernel=rbf --tol=0.001 --gamma=0.5 --cost=8 --class-weight=-1=2 --class-weight=1=5",
		"-t 0 -e 0.01":             "--task=classify --kernel=linear --tol=0.01 --cost=1",
		"-t 1 -g 2 -r 1":           "--task=classify --kernel=poly --tol=0.001 --gamma=2 --coef0=1 --degree=3 --cost=1",
		"-s 1 -n 0.4 -t 3 -g 1":    "--task=classify --kernel=sigmoid --tol=1e-06 --gamma=1 --coef0=0 --nu=0.4",
		"-s 2 -g 1":                "--task=one-class --kernel=rbf --tol=1e-06 --gamma=1 --nu=0.5",
		"-s 3 -g 1":                "--task=regress --kernel=rbf --tol=0.001 --gamma=1 --cost=1 --epsilon=0.1",
		"-s 4 -g 1 -c 3":           "--task=regress --kernel=rbf --tol=1e-06 --gamma=1 --cost=3 --nu=0.5",
	} {
		cases := readCases(t, "a\tanswer\td\t"+flags+"\t\t\t\n")
		assert.Equal(t, "--scale=none "+want, strings.Join(trainFlags(cases[0].params), " "), flags)
	}
}

func TestCaseListMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"a\tu\td\t-c 1\t\t\t":          "-g is needed",
		"a\tu\td\t-g\t\t\t":            "-g needs a value",
		"a\tu\td\t-g 1 -b 1\t\t\t":     "-b is not one of",
		"a\tu\td\t-g 1 -s 7\t\t\t":     "-s takes a whole number from 0 to 4",
		"a\tu\td\t-t 4\t\t\t":          "-t must be",
		"a\tu\td\t-g 1\tNaN\t\t":       "not a finite number",
		"a\tu\td\t-g 1\t1\tauc\t1":     "unknown metric",
		"a\tu\td\t-g 1":                "wrong number of fields",
		"a\tu\td\t-g 1\t1\trmse\tmuch": "not a finite number",
	} {
		_, err := ReadCases(strings.NewReader(listHeader + line + "\n"))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "line 2")
	}
	_, err := ReadCases(strings.NewReader("case\tdata\n"))
	assert.ErrorContains(t, err, "libsvm_flags")
}

func TestSelectCases(t *testing.T) {
	cases := readCases(t, "a\tspeed\td\t-t 0\t\t\t\nb\tanswer\td\t-t 0\t\t\t\r\nc\tanswer\td\t-t 0\t\t\t\n")
	chosen, err := SelectCases(cases, []string{"speed", "c"})
	require.NoError(t, err)
	assert.Equal(t, []Case{cases[0], cases[2]}, chosen)
	_, err = SelectCases(cases, []string{"sped"})
	assert.ErrorContains(t, err, `"sped"`)
}

func TestShapesRepeatAndDifferBySeed(t *testing.T) {
	for kind := range generators() {
		shape, err := ParseShape(kind + "(1e2, 30, 4)")
		require.NoError(t, err)
		var texts [3]bytes.Buffer
		for i, seed := range []uint64{1, 1, 2} {
			require.NoError(t, shape.Write(t.Context(), &texts[i], shape.Rows, seed))
		}
		assert.Equal(t, 100, bytes.Count(texts[0].Bytes(), []byte("\n")), kind)
		assert.Equal(t, texts[0].String(), texts[1].String(), kind)
		assert.NotEqual(t, texts[0].String(), texts[2].String(), kind)
	}
	for _, text := range []string{"gauss", "gauss(1,2)", "blob(9,9,9)", "gauss(1e12,2,2)", "classes(9,9,0)", "gauss(9,x,1)"} {
		_, err := GeneratedCase(text)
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
