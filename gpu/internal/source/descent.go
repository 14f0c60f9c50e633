package source

import (
	"fmt"

	"gputrain/backend"
	"gputrain/graph"
)

// Sizes that the kernels of gradient descent are written for.
const (
	DescentThreads = 512
	TileRows       = 32 // that a block takes at once, each with 16 threads
	// Up to so many outputs, and so many weights, are kept in shared memory.
	SharedOutputs = 48
	SharedWeights = 10240
	// Slices is the number of threads that add up a weight's parts, where there are many.
	Slices = 8
)

// Examples are backend.Examples on the device: all of them, or those at some places of an order.
type Examples struct {
	Values  uint64 `to:"const float"`
	Entries uint64 `to:"const int2"`
	Start   uint64 `to:"const long long"`
	Targets uint64 `to:"const float"`
	Factors uint64 `to:"const float"` // the rows' weights, or null
	// Listed is null if all rows are here. Otherwise row i is the one at place FirstPlace + i, whose
	// number is Listed[i].
	Listed           uint64 `to:"const int"`
	FirstPlace, Rows int
	Used             int
}

// Descent is all that a launch needs to know of a descent. Weights are laid out as the backend's are,
// with rows of zeros up to a multiple of the group.
type Descent struct {
	Examples                 Examples
	Columns, Outputs, Models int // Outputs is for one model.
	Stride                   int // all outputs, rounded up to the group
	Penalised                int

	Epsilon, Decay, Absolute, Norm float64
	Constants                      uint64 `to:"const double"` // of the loss, where they are not in its code
	Lambdas                        uint64 `to:"const float"`
	Units                          uint64 `to:"const float"` // 0 for a column without penalty

	Weights uint64 `to:"float"`
	Drift   uint64 `to:"const float"`
	Trend   uint64 `to:"const float"` // or null
	Sum     uint64 `to:"double"`
	Anchors uint64 `to:"float"` // by row, then output

	// Blocks add to the gradient in Parts copies, which are 0 between steps. For sparse rows they hold
	// whole multiples of Quantum, since only whole numbers give the same sum in any order. A term beyond
	// MostQuanta sets *Overflow.
	Gradient            uint64 `to:"double"`
	Parts               int
	Quantum, MostQuanta float64
	Overflow            uint64 `to:"int"`
	Losses              uint64 `to:"double"` // by block, row of the tile and model; null unless measuring
	Tiles               uint64 `to:"float"`  // by block, where a tile does not fit in shared memory
	OuterSlopes         uint64 `to:"float"`  // by output

	// The rest is a backend.Steps, or says what a measure wants.
	Shuffled, Random, Anchored, KeepAnchors, WantGradient bool
	Seed, FirstRow, Side                                  int
	Count, Batch, Period, AverageFrom, Done               int
	Rate, RateDecay, Power                                float64
}

// SetOrder sets the order of so many rows.
func (d *Descent) SetOrder(order backend.Order, rows int) {
	d.Shuffled, d.Random = order.Sampling == backend.Shuffle, order.Sampling == backend.Random
	d.Seed, d.FirstRow, d.Side = int(order.Seed), order.First, backend.ShuffleSide(rows)
}

// OutputGroup returns how many outputs a thread computes together.
func OutputGroup(outputs int) int {
	if outputs == 1 {
		return 1
	}
	groups := (outputs + 11) / 12
	return ((outputs+groups-1)/groups + 3) &^ 3
}

// OutputStride returns the outputs, rounded up to whole groups.
func OutputStride(outputs int) int {
	group := OutputGroup(outputs)
	return (outputs + group - 1) / group * group
}

// Descents returns the kernels of gradient descent, fused with an objective's loss and penalty.
func Descents(o *backend.Objective) Module {
	stride := OutputStride(o.AllOutputs())
	switches := fmt.Sprintf("[[maybe_unused]] constexpr int SharedOutputs = %d, SharedWeights = %d;\n", SharedOutputs, SharedWeights) +
		fmt.Sprintf("[[maybe_unused]] constexpr bool Sparse = %t, HasInner = %t, HasOuter = %t, HasNorm = %t, SmallTile = %t, SmallWeights = %t;\n",
			o.Sparse, o.Penalty.Inner != nil, o.Penalty.Outer != nil, o.Penalty.Norm != 0, stride <= SharedOutputs, stride*o.Columns <= SharedWeights)
	return Module{
		Text: switches + optionalFunction("penaltyInner", o.Penalty.Inner) + optionalFunction("penaltyOuter", o.Penalty.Outer) +
			lossCode(o, o.Lowered.Term, 0) + embedded("tile.cu", "descent.cu"),
		Kernels: []string{"smallSteps", "sumRows", "sumBatch", "sumAndMove", "moveAll", "takeParts"},
	}
}

// lossCode returns what all descents share: the order of the rows, their loss, and the kernel takeParts. The loss's
// term takes so many further inputs from the record's Constants.
func lossCode(o *backend.Objective, term *graph.Program, constants int) string {
	arguments := "score, target, float(d.epsilon)"
	for i := range constants {
		arguments += fmt.Sprintf(", float(d.constants[%d])", i)
	}
	return fmt.Sprintf("[[maybe_unused]] constexpr int Threads = %d, TileRows = %d, Slices = %d, Group = %d;\nconstexpr bool Joint = %t;\n",
		DescentThreads, TileRows, Slices, OutputGroup(o.AllOutputs()), o.Loss.Joint()) +
		Declare(Examples{}, Descent{}) + Function("lossTerm", term) +
		"__device__ __forceinline__ void termOf(const Descent &d, float score, float target, float &value, float &slope) {\n" +
		"  lossTerm(" + arguments + ", value, slope);\n}\n" +
		optionalFunction("lossMap", o.Lowered.Map) + optionalFunction("lossFinish", o.Lowered.Finish) +
		embedded("order.cu", "loss.cu", "parts.cu")
}

// optionalFunction is Function for a program that may be nil. It is then never called, but must be declared.
func optionalFunction(name string, program *graph.Program) string {
	if program == nil {
		program = &graph.Program{Code: []graph.Instruction{{Op: graph.Input}}, Outputs: []int{0, 0}}
	}
	return Function(name, program)
}

// Bandwidth returns the kernel that does nothing but read memory.
func Bandwidth() Module {
	return Module{Text: sizes() + embedded("bandwidth.cu"), Kernels: []string{"readAll"}}
}
