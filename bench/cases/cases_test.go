package cases

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const listHeader = "case\tuse\tdata\tlibsvm_flags\tobjective\tmetric\tvalue\n"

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
		_, err := Read(strings.NewReader(listHeader + line + "\n"))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "line 2")
	}
	_, err := Read(strings.NewReader("case\tdata\n"))
	assert.ErrorContains(t, err, "libsvm_flags")
}

func TestSelectCases(t *testing.T) {
	cases, err := Read(strings.NewReader(listHeader + "a\tspeed\td\t-t 0\t\t\t\nb\tanswer\td\t-t 0\t\t\t\r\nc\tanswer\td\t-t 0\t\t\t\n"))
	require.NoError(t, err)
	chosen, err := Select(cases, []string{"speed", "c"})
	require.NoError(t, err)
	assert.Equal(t, []Case{cases[0], cases[2]}, chosen)
	_, err = Select(cases, []string{"sped"})
	assert.ErrorContains(t, err, `"sped"`)
}
