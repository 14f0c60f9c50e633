// Package smooth rounds off the kinks of losses, for the solvers that need a second derivative.
package smooth

import (
	"gorgonia.org/gorgonia"

	"gputrain/graph"
)

// kinks returns the arguments of max(·, 0) that a built-in loss is the sum of, or nil if it has no kink.
func kinks(lowered graph.LoweredLoss) func(score, target, epsilon *gorgonia.Node) []*gorgonia.Node {
	type node = *gorgonia.Node
	must := gorgonia.Must
	switch {
	case lowered.Map != nil:
	case lowered.BuiltIn("hinge"):
		return func(s, y, _ node) []node {
			return []node{must(gorgonia.Sub(graph.Number(1), must(gorgonia.Mul(y, s))))}
		}
	case lowered.BuiltIn("epsilon"):
		return func(s, y, e node) []node {
			return []node{must(gorgonia.Sub(must(gorgonia.Sub(s, y)), e)), must(gorgonia.Sub(must(gorgonia.Sub(y, s)), e))}
		}
	}
	return nil
}

// Applies reports whether a loss has kinks that Loss rounds off.
func Applies(lowered graph.LoweredLoss) bool { return kinks(lowered) != nil }

// Loss returns a loss that has kinks, with each of them replaced by a parabola over so much to either
// side. That lies above the loss, by at most a quarter of the width. A width of 0 changes nothing.
func Loss(loss graph.Loss, width float64) graph.Loss {
	if width == 0 {
		return loss
	}
	lowered, err := loss.Lower()
	arguments := kinks(lowered)
	if err != nil || arguments == nil {
		return loss
	}
	must := gorgonia.Must
	loss.Name, loss.Curvature = "smoothed "+loss.Name, 1/width
	loss.Term = graph.Term(func(score, target, epsilon *gorgonia.Node) *gorgonia.Node {
		sum := graph.Number(0)
		for _, argument := range arguments(score, target, epsilon) {
			// With a = argument + width, this is 0, then a²/(4·width), and from a = 2·width on the argument itself.
			beyond := graph.Positive(must(gorgonia.Sub(argument, graph.Number(width))))
			past := must(gorgonia.Gt(argument, graph.Number(width), true))
			curved := must(gorgonia.Square(graph.Positive(must(gorgonia.Add(argument, graph.Number(width))))))
			curved = must(gorgonia.Mul(curved, must(gorgonia.Sub(graph.Number(1), past))))
			curved = must(gorgonia.Mul(curved, graph.Number(1/(4*width))))
			straight := must(gorgonia.Add(beyond, must(gorgonia.Mul(past, graph.Number(width)))))
			sum = must(gorgonia.Add(sum, must(gorgonia.Add(curved, straight))))
		}
		return sum
	})
	return loss
}
