// Package source assembles the CUDA C of the GPU backend: the embedded kernels, the formulas printed
// from lowered graphs, and the records and sizes that Go and the kernels share.
package source

import (
	"embed"
	"fmt"
	"strings"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/kernels"
)

//go:embed *.cu
var files embed.FS

// Sizes that the kernels are written for.
const (
	Threads       = 256 // in a block, but for selectTop
	Warps         = Threads / 32
	Depth         = 8   // Dense rows are padded with zeros to a multiple of this many values.
	TileBytes     = 512 // A tile has this many bytes of values along a side: 128 floats or 64 doubles.
	SparseTargets = 64  // in a block of sparseTiles
	SelectThreads = 512
	Segment       = 16 * SelectThreads // rows that one block of selectTop ranks
)

// Module is the text of one compilation, and the kernels in it.
type Module struct {
	Text    string
	Kernels []string
}

// Common returns the kernels that depend on no formula: they move values and rank rows.
func Common() Module {
	return Module{
		Text:    sizes() + Declare(Move{}, Ranking{}) + embedded("move.cu", "select.cu"),
		Kernels: []string{"moveItems", "selectTop"},
	}
}

// Variant is all that the code of the product kernels depends on.
type Variant struct {
	Program     *graph.Program // of the kernel function
	Similarity  kernels.Similarity
	Doubles     bool
	Sparse      bool
	Differences bool // Dense similarities come from differences, not from products.
	Refines     bool // Sparse near pairs are computed again, from their differences.
}

// VariantFor returns the variant that serves a space in one precision. Dense Manhattan distances always come
// from differences, since an absolute value costs a GPU nothing. So do those that would have to be refined.
func VariantFor(space *backend.Space, precision backend.Precision) Variant {
	similarity := space.Kernel.Kind.Similarity()
	return Variant{
		Program: space.Program, Similarity: similarity, Doubles: precision == backend.Double, Sparse: !space.Dense,
		Differences: space.NeedsDifferences(precision) || space.Dense && (similarity == kernels.Manhattan || space.RefinesNearPairs()),
		Refines:     !space.Dense && space.RefinesNearPairs(),
	}
}

// switches declares the variant's choices as constants.
func (v Variant) switches() string {
	return fmt.Sprintf("[[maybe_unused]] constexpr bool Differences = %t, Manhattan = %t, UsesNorms = %t, Refines = %t;\n",
		v.Differences, v.Similarity == kernels.Manhattan, v.Similarity == kernels.ProductAndNorms, v.Refines) +
		fmt.Sprintf("[[maybe_unused]] constexpr Real NearShare = %s;\n", literal(backend.NearShare))
}

// Products returns the kernels that compute kernel values, and weighted sums of them.
func Products(v Variant) Module {
	layout, names := "dense.cu", []string{"denseSums", "denseValues", "gatherRows"}
	if v.Sparse {
		layout, names = "sparse.cu", []string{"sparseTiles", "fillPanels"}
	}
	return Module{
		Text: sizes() + declareReal(v.Doubles) + v.switches() +
			Declare(Rows{}, Gather{}, Panel{}, Job{}) + Function("kernelFunction", v.Program) +
			embedded("vector.cu", "job.cu", "table.cu", layout),
		Kernels: append(names, "tableTiles", "collectSums"),
	}
}

// declareReal names the type of kernel values.
func declareReal(doubles bool) string {
	if doubles {
		return "typedef double Real;\n"
	}
	return "typedef float Real;\n"
}

func sizes() string {
	return fmt.Sprintf("[[maybe_unused]] constexpr int Threads = %d, Warps = %d, Depth = %d, TileBytes = %d, SparseTargets = %d, SelectThreads = %d, Segment = %d;\n",
		Threads, Warps, Depth, TileBytes, SparseTargets, SelectThreads, Segment)
}

// embedded joins files, so that the compiler's messages name them.
func embedded(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			panic(err)
		}
		fmt.Fprintf(&text, "#line 1 %q\n%s", name, content)
	}
	return text.String()
}
