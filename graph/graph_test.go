package graph_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"

	"gputrain/graph"
)

type node = *gorgonia.Node

func unary(f func(node) (node, error)) graph.Formula {
	return func(in ...node) (node, error) { return f(gorgonia.Must(gorgonia.Mul(in[0], in[1]))) }
}

func binary(f func(a, b node) (node, error)) graph.Formula {
	return func(in ...node) (node, error) { return f(in[0], in[1]) }
}

func masked(compare func(a, b node, same bool) (node, error)) graph.Formula {
	return func(in ...node) (node, error) { return gorgonia.Mul(gorgonia.Must(compare(in[0], in[1], true)), in[0]) }
}

// onTape evaluates a formula with Gorgonia's own machine.
func onTape(t *testing.T, formula graph.Formula, x, y float64) float64 {
	g := gorgonia.NewGraph()
	input := func(name string, value float64) node {
		return gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName(name), gorgonia.WithValue(value))
	}
	result := gorgonia.Must(formula(input("x", x), input("y", y)))
	machine := gorgonia.NewTapeMachine(g)
	require.NoError(t, machine.RunAll())
	require.NoError(t, machine.Close())
	return result.Value().Data().(float64)
}

func TestLoweringMatchesTapeAndFiniteDifferences(t *testing.T) {
	formulas := map[string]graph.Formula{
		"add": binary(gorgonia.Add), "sub": binary(gorgonia.Sub), "mul": binary(gorgonia.Mul),
		"div": binary(gorgonia.Div), "pow": binary(gorgonia.Pow),
		"gt": masked(gorgonia.Gt), "gte": masked(gorgonia.Gte), "lt": masked(gorgonia.Lt),
		"lte": masked(gorgonia.Lte), "eq": masked(gorgonia.Eq), "ne": masked(gorgonia.Ne),
		"neg": unary(gorgonia.Neg), "abs": unary(gorgonia.Abs), "square": unary(gorgonia.Square),
		"cube": unary(gorgonia.Cube), "inv": unary(gorgonia.Inverse), "sqrt": unary(gorgonia.Sqrt),
		"exp": unary(gorgonia.Exp), "expm1": unary(gorgonia.Expm1), "log": unary(gorgonia.Log),
		"log1p": unary(gorgonia.Log1p), "sigmoid": unary(gorgonia.Sigmoid),
		"softplus": unary(gorgonia.Softplus), "tanh": unary(gorgonia.Tanh),
		"whole power":  unary(func(x node) (node, error) { return gorgonia.Pow(x, graph.Number(-5)) }),
		"same operand": func(in ...node) (node, error) { return gorgonia.Mul(in[0], in[0]) },
	}
	for name, formula := range formulas {
		t.Run(name, func(t *testing.T) {
			program, err := graph.Lower(formula, []string{"x", "y"}, "x")
			require.NoError(t, err)
			for _, at := range [][2]float64{{0.7, 1.9}, {2.3, 0.4}} {
				x, y, h := at[0], at[1], 1e-6
				got := program.Eval(x, y)
				require.InDelta(t, onTape(t, formula, x, y), got[0], 1e-12)
				require.InDelta(t, (program.Eval(x+h, y)[0]-program.Eval(x-h, y)[0])/(2*h), got[1], 1e-6)
				require.Equal(t, got[1:], program.Only(1).Eval(x, y))
			}
		})
	}
}

func TestSaturatingOperationsDoNotOverflow(t *testing.T) {
	for _, c := range []struct {
		f         func(node) (node, error)
		low, high float64
	}{{gorgonia.Softplus, 0, 1e4}, {gorgonia.Sigmoid, 0, 1}, {gorgonia.Tanh, -1, 1}, {gorgonia.Sign, -1, 1}} {
		program, err := graph.Lower(unary(c.f), []string{"x", "y"})
		require.NoError(t, err)
		require.Equal(t, []float64{c.low}, program.Eval(-1e4, 1))
		require.Equal(t, []float64{c.high}, program.Eval(1e4, 1))
	}
}

func TestUnknownOperationIsNamed(t *testing.T) {
	_, err := graph.Lower(unary(gorgonia.Sin), []string{"x", "y"})
	require.ErrorContains(t, err, `"sin"`)
}

func ExampleLower() {
	logistic := func(in ...node) (node, error) { return gorgonia.Softplus(gorgonia.Must(gorgonia.Neg(in[0]))) }
	program, err := graph.Lower(logistic, []string{"margin"}, "margin")
	if err != nil {
		panic(err)
	}
	results := program.Eval(0)
	fmt.Println(results[0] == math.Ln2, results[1])
	// Output: true -0.5
}
