package source

import (
	"fmt"
	"slices"

	"gputrain/backend"
	"gputrain/graph"
)

// Sizes that the kernels of landmarks are written for.
const (
	ScoreSpan = 64 // landmarks whose terms of a score one thread sums
	OuterTile = 64 // along a side of the outer products' sum, for one block

	VectorBytes = 16 // that a thread loads at once
)

// Model holds the weights of a landmark model: by output, with the intercept last.
type Model struct {
	Weights  uint64 `to:"double"`
	Narrowed uint64 `to:"Real"` // the same, with rows of zeros up to a multiple of the group
}

// Piece is room for the part of a batch that is worked on at once. Its arrays have lines of Room values, with
// one value for each row. Room is a multiple of TileRows.
type Piece struct {
	Room   int
	List   uint64 `to:"int"`    // the rows
	Table  uint64 `to:"Real"`   // their kernel values, by landmark; null if those are computed for each use
	Scores uint64 `to:"double"` // by span of the landmarks, then by output
	Spans  int
	Slopes uint64 `to:"Real"` // by output, up to a multiple of the group
}

// LandmarkDescent is all that a launch needs to know of a descent on landmarks.
type LandmarkDescent struct {
	// Descent has the shape, the order and what the loss needs. Its weights and its penalty are not used.
	Descent Descent
	Model   Model
	Piece   Piece

	// These are laid out as the weights are.
	Drift, Sum, Gradient uint64 `to:"double"`
	Direction, Halfway   uint64 `to:"double"` // of a step, before the preconditioner and between its halves

	Intercepts uint64 `to:"double"` // their gradient, by block and then by output
	Blocks     int

	Lambdas uint64 `to:"const double"`
	Penalty uint64 `to:"const double"` // with both triangles
	// Inverses has a matrix for each factor U. Its upper triangle is U⁻¹, and its lower one U⁻ᵀ.
	Inverses uint64 `to:"const double"`
	Factors  int
}

// LandmarkDescents returns the kernels of a descent on landmarks, but for those that compute kernel values.
// They take the loss's constants from the record, since a solver smooths a loss in many widths.
func LandmarkDescents(o *backend.Objective, doubles bool) (m Module, constants []float64) {
	term := &graph.Program{Code: slices.Clone(o.Lowered.Term.Code), Outputs: o.Lowered.Term.Outputs}
	for place, in := range term.Code {
		if in.Op == graph.Constant {
			term.Code[place], constants = graph.Instruction{Op: graph.Input}, append(constants, in.Value)
		}
	}
	return Module{
		Text: declareReal(doubles) + fmt.Sprintf("constexpr int ScoreSpan = %d;\n", ScoreSpan) + lossCode(o, term, len(constants)) +
			Declare(Model{}, Piece{}, LandmarkDescent{}) + embedded("vector.cu", "landmarks.cu", "precondition.cu"),
		Kernels: []string{
			"listRows", "scoreTable", "differentiateScores", "addTableGradient", "takeParts",
			"invertFactors", "mirrorTriangles", "findDirection", "solveHalfway", "moveLandmarkWeights",
		},
	}, constants
}

// OuterProducts returns the kernel that sums outer products of kernel values.
func OuterProducts(doubles bool) Module {
	return Module{
		Text:    sizes() + declareReal(doubles) + fmt.Sprintf("constexpr int OuterTile = %d;\n", OuterTile) + embedded("outer.cu"),
		Kernels: []string{"addOuter"},
	}
}
