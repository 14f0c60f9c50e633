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
	Precomputed Kind = "precomputed" // the rows hold the kernel values themselves
)

// Kinds lists the kernel functions, the default first.
func Kinds() []Kind { return []Kind{RBF, Linear, Polynomial, Sigmoid, Precomputed} }

// MaxDegree is the highest degree of a polynomial kernel.
const MaxDegree = 1000

// Kernel is a kernel function with its parameters. A kind ignores those that its formula lacks.
type Kernel struct {
	Kind   Kind    `json:"kind"`
	Gamma  float64 `json:"gamma,omitempty"`
	Coef0  float64 `json:"coef0,omitempty"`
	Degree int     `json:"degree,omitempty"`
}

// UsesGamma reports whether the formula has γ in it.
func (k Kind) UsesGamma() bool { return k == RBF || k.UsesCoef0() }

// UsesCoef0 reports whether the formula has coef0 in it.
func (k Kind) UsesCoef0() bool { return k == Polynomial || k == Sigmoid }

// Radial reports whether the kernel depends on the distance between two rows alone.
func (k Kind) Radial() bool { return k == RBF }

// Validate reports the first parameter that is out of range.
func (k Kernel) Validate() error {
	switch {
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

// Program lowers the formula. Its first input is the similarity of two rows: −‖x − z‖²/2 for a radial
// kernel, which is x·z − ‖x‖²/2 − ‖z‖²/2, and x·z for the others. Its other inputs are Parameters,
// so the program depends on the kind and the degree alone.
func (k Kernel) Program() (*graph.Program, error) {
	if err := k.Validate(); err != nil {
		return nil, err
	}
	return graph.Lower(k.Formula, []string{"similarity", "gamma", "coef0"})
}

// Parameters returns the values of the program's inputs after the first.
func (k Kernel) Parameters() []float64 { return []float64{k.Gamma, k.Coef0} }

// Formula is the kernel as a Gorgonia graph over the inputs of Program.
func (k Kernel) Formula(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	similarity, gamma, coef0 := inputs[0], inputs[1], inputs[2]
	must := gorgonia.Must
	affine := func() *gorgonia.Node { return must(gorgonia.Add(must(gorgonia.Mul(gamma, similarity)), coef0)) }
	switch k.Kind {
	case RBF:
		return gorgonia.Exp(must(gorgonia.Mul(must(gorgonia.Mul(gamma, graph.Number(2))), similarity)))
	case Polynomial:
		return gorgonia.Pow(affine(), graph.Number(float64(k.Degree)))
	case Sigmoid:
		return gorgonia.Tanh(affine())
	}
	return similarity, nil
}
