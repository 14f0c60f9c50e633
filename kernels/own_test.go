package kernels

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"gputrain/graph"
)

type node = *gorgonia.Node

func TestLowerRefusesABadGraph(t *testing.T) {
	must := gorgonia.Must
	for want, g := range map[string]Graph{
		"not symmetric":  func(product, x, _ node) (node, error) { return gorgonia.Div(product, x) },
		"no finite":      func(product, _, _ node) (node, error) { return gorgonia.Div(product, graph.Number(0)) },
		"cannot lower":   func(product, _, _ node) (node, error) { return gorgonia.Cos(product) },
		"kernel's graph": func(_, _, _ node) (node, error) { return nil, nil },
		"the limit is": func(product, _, _ node) (node, error) {
			for range MaxInstructions {
				product = must(gorgonia.Abs(product))
			}
			return product, nil
		},
	} {
		_, err := g.Lower()
		require.ErrorContains(t, err, want)
	}
}

func TestASavedProgramIsChecked(t *testing.T) {
	const saved = `{"kind":"own","own":{"inputs":["p","x","z"],"code":[{"op":"Input"},{"op":"Input"},{"op":"Input"},` +
		`{"op":"Mul","a":1,"b":2},{"op":"Sqrt","a":3,"b":3},{"op":"Div","b":4}],"outputs":[5]}}`
	read := func(text string) (kernel Kernel, err error) {
		if err := json.Unmarshal([]byte(text), &kernel); err != nil {
			return kernel, err
		}
		return kernel, kernel.Validate()
	}
	cosine, err := read(saved)
	require.NoError(t, err)
	require.Equal(t, []float64{0.5}, cosine.Own.Eval(3, 4, 9))
	written, err := json.Marshal(cosine)
	require.NoError(t, err)
	require.JSONEq(t, saved, string(written))

	for _, c := range []struct{ from, to, want string }{
		{`"Mul"`, `"Sub"`, "not symmetric"},
		{`"Mul"`, `"Cos"`, "unknown"},
		{`"Mul"`, `"Input"`, "wrong operation"},
		{`"Mul"`, `"Constant"`, "wrong operands"},
		{`"b":4`, `"b":5`, "wrong operands"},
		{`"a":1`, `"a":-1`, "wrong operands"},
		{`[5]`, `[6]`, "no instruction"},
		{`[5]`, `[]`, "one output"},
		{`"p",`, ``, "three inputs"},
		{`"kind":"own"`, `"kind":"rbf"`, "does not apply"},
	} {
		_, err := read(strings.Replace(saved, c.from, c.to, 1))
		require.ErrorContains(t, err, c.want)
	}
}
