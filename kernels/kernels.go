// Package kernels defines the SVM kernel functions: their formulas, parameters and validation.
package kernels

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"gputrain/graph"
	"gputrain/option"
)

// Kind names a kernel function.
type Kind string

// The kernel functions.
const (
	RBF         Kind = "rbf"         // exp(−γ‖x − z‖²)
	Linear      Kind = "linear"      // x·z
	Polynomial  Kind = "poly"        // (γ x·z + coef0)^degree
	Sigmoid     Kind = "sigmoid"     // tanh(γ x·z + coef0)
	Laplacian   Kind = "laplacian"   // exp(−γ‖x − z‖₁)
	Exponential Kind = "exponential" // exp(−γ‖x − z‖₂)
	Tanimoto    Kind = "tanimoto"    // x·z / (‖x‖² + ‖z‖² − x·z), and 1 for two zero rows
	Precomputed Kind = "precomputed" // the rows hold the kernel values themselves
	Own         Kind = "own"         // a program's own [Graph]
)

// Kinds lists the kernel functions that are chosen by name, the default first.
func Kinds() []Kind {
	return []Kind{RBF, Linear, Polynomial, Sigmoid, Laplacian, Exponential, Tanimoto, Precomputed}
}

// Similarity is what a device computes from two rows, before it applies the kernel's program.
type Similarity uint8

// The similarities.
const (
	Product         Similarity = iota // x·z
	ProductAndNorms                   // x·z, ‖x‖² and ‖z‖²
	Euclidean                         // −‖x − z‖²/2, which is x·z − ‖x‖²/2 − ‖z‖²/2
	Manhattan                         // −‖x − z‖₁/2
)

// Similarity returns the one that the kernel is a function of.
func (k Kind) Similarity() Similarity {
	switch k {
	case RBF, Exponential:
		return Euclidean
	case Laplacian:
		return Manhattan
	case Tanimoto, Own:
		return ProductAndNorms
	}
	return Product
}

// MaxDegree is the highest degree of a polynomial kernel.
const MaxDegree = 1000

// Kernel is a kernel function with its parameters. A kind ignores those that its formula lacks.
type Kernel struct {
	Kind   Kind    `json:"kind"`
	Gamma  float64 `json:"gamma,omitempty"`
	Coef0  float64 `json:"coef0,omitempty"`
	Degree int     `json:"degree,omitempty"`
	// Own is the formula of the kind Own, as [Graph.Lower] returns it.
	Own *graph.Program `json:"own,omitempty"`
}

// UsesGamma reports whether the formula has γ in it.
func (k Kind) UsesGamma() bool { return k.Radial() || k.UsesCoef0() }

// UsesCoef0 reports whether the formula has coef0 in it.
func (k Kind) UsesCoef0() bool { return k == Polynomial || k == Sigmoid }

// Radial reports whether the kernel depends on the distance between two rows alone.
func (k Kind) Radial() bool { return k.Similarity() == Euclidean || k.Similarity() == Manhattan }

// UsesNorms reports whether the formula takes ‖x‖² and ‖z‖² besides x·z.
func (k Kind) UsesNorms() bool { return k.Similarity() == ProductAndNorms }

// Normalised reports whether the kernel is an inner product in which every row has the length 1.
func (k Kind) Normalised() bool { return k.Radial() || k == Tanimoto }

// Validate reports the first parameter that is out of range.
func (k Kernel) Validate() error {
	switch {
	case k.Kind == Own:
		return validateOwn(k.Own)
	case k.Own != nil:
		return option.Invalid(option.OwnKernel, "%s does not apply to the %s kernel", option.OwnKernel, k.Kind)
	case !slices.Contains(Kinds(), k.Kind):
		return option.Invalid(option.Kernel, "unknown kernel %q: choose from %s", k.Kind, strings.Trim(fmt.Sprint(Kinds()), "[]"))
	case k.Kind.UsesGamma() && (!(k.Gamma >= 0) || math.IsInf(k.Gamma, 0)):
		return option.Invalid(option.Gamma, "gamma must be finite and not negative, not %v", k.Gamma)
	case math.IsNaN(k.Coef0) || math.IsInf(k.Coef0, 0):
		return option.Invalid(option.Coef0, "coef0 must be finite, not %v", k.Coef0)
	case k.Kind == Polynomial && (k.Degree < 0 || k.Degree > MaxDegree):
		return option.Invalid(option.Degree, "degree must be from 0 to %d, not %d", MaxDegree, k.Degree)
	}
	return nil
}

// Settings returns the parameters that the formula has, by name.
func (k Kernel) Settings() map[string]any {
	settings := map[string]any{}
	if k.Kind.UsesGamma() {
		settings["gamma"] = k.Gamma
	}
	if k.Kind.UsesCoef0() {
		settings["coef0"] = k.Coef0
	}
	if k.Kind == Polynomial {
		settings["degree"] = k.Degree
	}
	return settings
}

// InUnits returns the radial kernel that gives the same values from similarities that are counted in
// the given unit.
func (k Kernel) InUnits(unit float64) Kernel {
	if k.Kind == Exponential {
		unit = math.Sqrt(unit)
	}
	k.Gamma *= unit
	return k
}

// Program lowers the formula. Its first input is the Similarity of two rows. The other two are ‖x‖² and
// ‖z‖² if the kind UsesNorms, and otherwise Parameters. So the program does not depend on γ or coef0.
func (k Kernel) Program() (*graph.Program, error) {
	if err := k.Validate(); err != nil {
		return nil, err
	}
	switch k.Kind {
	case Own:
		return k.Own, nil
	case Tanimoto:
		return Graph(tanimoto).lower()
	}
	return graph.Lower(k.Formula, []string{"similarity", "gamma", "coef0"})
}

// Parameters returns the values of the program's inputs that are the same for all rows.
func (k Kernel) Parameters() []float64 {
	if k.Kind.UsesNorms() {
		return nil
	}
	return []float64{k.Gamma, k.Coef0}
}

// Formula is a kernel without norms, as a Gorgonia graph over the inputs of Program.
func (k Kernel) Formula(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	similarity, gamma, coef0 := inputs[0], inputs[1], inputs[2]
	must := gorgonia.Must
	affine := func() *gorgonia.Node { return must(gorgonia.Add(must(gorgonia.Mul(gamma, similarity)), coef0)) }
	switch k.Kind {
	case RBF, Laplacian: // They differ in their similarity alone.
		return gorgonia.Exp(must(gorgonia.Mul(must(gorgonia.Mul(gamma, graph.Number(2))), similarity)))
	case Exponential:
		root := must(gorgonia.Sqrt(must(gorgonia.Abs(similarity))))
		return gorgonia.Exp(must(gorgonia.Mul(must(gorgonia.Mul(gamma, graph.Number(-math.Sqrt2))), root)))
	case Polynomial:
		return gorgonia.Pow(affine(), graph.Number(float64(k.Degree)))
	case Sigmoid:
		return gorgonia.Tanh(affine())
	}
	return similarity, nil
}

// tanimoto is the Tanimoto kernel. Its denominator is at least half the sum of the norms, so it loses no
// digits, and is 0 only for two zero rows. Those are alike, so 1 is then added above and below.
func tanimoto(product, squaredNormX, squaredNormZ *gorgonia.Node) (*gorgonia.Node, error) {
	must := gorgonia.Must
	union := must(gorgonia.Sub(must(gorgonia.Add(squaredNormX, squaredNormZ)), product))
	empty := must(gorgonia.Eq(union, graph.Number(0), true))
	return gorgonia.Div(must(gorgonia.Add(product, empty)), must(gorgonia.Add(union, empty)))
}
