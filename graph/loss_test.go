package graph_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/gorgonia"
	"pgregory.net/rapid"

	"gputrain/graph"
	"gputrain/internal/proptest"
)

// valueAndSlopeOnTape returns a formula's value and first derivative as Gorgonia's own machine computes them.
func valueAndSlopeOnTape(t require.TestingT, formula graph.Formula, inputs ...float64) []float64 {
	g := gorgonia.NewGraph()
	var nodes []*gorgonia.Node
	for i, value := range inputs {
		nodes = append(nodes, gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName(string(rune('a'+i))), gorgonia.WithValue(value)))
	}
	node, err := formula(nodes...)
	require.NoError(t, err)
	var value, slope gorgonia.Value
	gorgonia.Read(node, &value)
	gradients, err := gorgonia.Grad(node, nodes[0])
	require.NoError(t, err)
	gorgonia.Read(gradients[0], &slope)
	machine := gorgonia.NewTapeMachine(g)
	defer machine.Close()
	require.NoError(t, machine.RunAll())
	return []float64{value.Data().(float64), slope.Data().(float64)}
}

func TestLossesMatchTheTextbookFiniteDifferencesAndTheTape(t *testing.T) {
	textbook := map[string]func(s, y, e float64) float64{
		"logistic":      func(s, y, _ float64) float64 { return math.Log1p(math.Exp(-y * s)) },
		"softmax":       func(s, y, _ float64) float64 { return -s * max(y, 0) },
		"hinge":         func(s, y, _ float64) float64 { return max(1-y*s, 0) },
		"squared-hinge": func(s, y, _ float64) float64 { return math.Pow(max(1-y*s, 0), 2) },
		"squared":       func(s, y, _ float64) float64 { return (s - y) * (s - y) },
		"epsilon":       func(s, y, e float64) float64 { return max(math.Abs(s-y)-e, 0) },
		"huber": func(s, y, e float64) float64 {
			r := math.Abs(s - y)
			return min(r, e) * (2*r - min(r, e))
		},
	}
	require.Len(t, graph.Losses(), len(textbook))
	for _, loss := range graph.Losses() {
		t.Run(loss.Name, func(t *testing.T) {
			lowered, err := loss.Lower()
			require.NoError(t, err)
			require.True(t, lowered.BuiltIn(loss.Name))
			proptest.Check(t, func(t *rapid.T) {
				const h = 1e-6
				// The odd offset keeps the scores off the kinks.
				s, e := float64(rapid.IntRange(-2000, 2000).Draw(t, "score"))/100+0.003, float64(rapid.IntRange(0, 20).Draw(t, "epsilon"))/10
				y, want := rapid.SampledFrom([]float64{-1, 1}).Draw(t, "target"), textbook[loss.Name]
				got := lowered.Term.Eval(s, y, e)
				require.InDeltaSlice(t, []float64{want(s, y, e), (want(s+h, y, e) - want(s-h, y, e)) / (2 * h)}, got, 1e-6)
				require.InDeltaSlice(t, valueAndSlopeOnTape(t, loss.Term, s, y, e), got, 2e-7) // The tape's softplus is linear from 16 on.
			})
		})
	}
}

func TestLogisticLossDoesNotOverflow(t *testing.T) {
	loss, err := graph.LossNamed("logistic")
	require.NoError(t, err)
	lowered, err := loss.Lower()
	require.NoError(t, err)
	require.Equal(t, []float64{1e6, 1}, lowered.Term.Eval(1e6, -1, 0))
	require.InDeltaSlice(t, []float64{0, 0}, lowered.Term.Eval(1e6, 1, 0), 0)
}

// A step follows the parts of a built-in penalty, so they must add up to its graph.
func TestPenaltiesEqualTheirGraphs(t *testing.T) {
	weights := []float64{0.5, -2, 0.25}
	want := map[string]float64{"l2": 4.3125, "l1": 2.75, "elastic": 0.3*2.75 + 0.7*4.3125, "norm": math.Sqrt(4.3125), "none": 0}
	for _, penalty := range graph.Penalties(0.3) {
		lowered, err := penalty.Lower()
		require.NoError(t, err)
		require.Nil(t, lowered.Inner, "a built-in penalty needs no program")
		require.InDelta(t, want[penalty.Name], lowered.Value(weights), 1e-12, penalty.Name)

		asOwn, err := graph.Penalty{Inner: penalty.Inner, Outer: penalty.Outer}.Lower()
		require.NoError(t, err)
		require.InDelta(t, want[penalty.Name], asOwn.Value(weights), 1e-12, penalty.Name)
		whole, smooth := make([]float64, 3), make([]float64, 3)
		asOwn.Gradient(whole, weights)
		lowered.Gradient(smooth, weights)
		for j, w := range weights {
			require.InDelta(t, whole[j], smooth[j]+math.Copysign(lowered.Absolute, w)+lowered.Norm*w/want["norm"], 1e-12, penalty.Name)
		}
	}
}

func TestGraphsThatCannotBeUsedAreRefused(t *testing.T) {
	_, err := graph.Loss{Name: "wavy", Term: graph.Unary(gorgonia.Sin)}.Lower()
	require.ErrorContains(t, err, `the loss "wavy": cannot lower the operation "sin"`)
	_, err = graph.Loss{Term: graph.Unary(gorgonia.Exp), Map: graph.Unary(gorgonia.Exp)}.Lower()
	require.ErrorContains(t, err, "both or neither")
	_, err = graph.Penalty{Name: "log", Inner: graph.Unary(gorgonia.Log)}.Lower()
	require.ErrorContains(t, err, "not finite at 0")
	_, err = graph.Penalty{Outer: graph.Unary(gorgonia.Sqrt)}.Lower()
	require.ErrorContains(t, err, "no Inner")
}
