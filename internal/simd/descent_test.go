package simd_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/graph"
	"gputrain/internal/simd"
)

// This also fails if a loss's graph has changed since the assembly was generated.
func TestSlopesAreTheDerivativesOfTheGraphs(t *testing.T) {
	const epsilon = 0.5
	var scores, targets []float32
	for _, score := range []float32{-1e6, -90, -3.3, -1.5, -1, -0.7, -0.5, 0, 0.2, 0.5, 1, 1.25, 1.5, 17, 90, 1e6} {
		scores, targets = append(scores, score, score), append(targets, -1, 1)
	}
	for _, level := range simd.Levels() {
		for _, loss := range graph.Losses() {
			lowered, err := loss.Lower()
			require.NoError(t, err)
			routines, got := simd.For[float32](level), make([]float32, len(scores))
			if level == simd.Portable { // It has no fused routines, and the interpreter stands in.
				interpreter := simd.NewInterpreter(routines, lowered.Term.Only(1), 2)
				interpreter.Bind(epsilon)
				interpreter.Run([][]float32{got}, [][]float32{scores, targets}, len(got))
			} else {
				routines.Descent.Slopes[loss.Name](&got[0], &scores[0], &targets[0], epsilon, len(got))
			}
			for i, slope := range got {
				want := lowered.Term.Eval(float64(scores[i]), float64(targets[i]), epsilon)[1]
				require.InDelta(t, want, slope, 1e-6*(1+math.Abs(want)), "%s %s at %v, %v", level, loss.Name, scores[i], targets[i])
			}
		}
	}
}
