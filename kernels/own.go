package kernels

import (
	"math"

	"gorgonia.org/gorgonia"

	"gputrain/graph"
	"gputrain/option"
)

// MaxInstructions is the length of the longest program that a Graph may be lowered to.
const MaxInstructions = 256

// Graph builds a kernel from the float64 scalars x·z, ‖x‖² and ‖z‖². It may use gorgonia.Must, and
// graph.Number for constants. Exchanging the two norms must not change its value.
type Graph func(product, squaredNormX, squaredNormZ *gorgonia.Node) (*gorgonia.Node, error)

// Lower reduces the graph to the program that a Kernel holds as Own, and checks it.
func (g Graph) Lower() (*graph.Program, error) {
	program, err := g.lower()
	if err != nil {
		return nil, option.Invalid(option.OwnKernel, "the kernel's graph: %v", err)
	}
	if err := validateOwn(program); err != nil {
		return nil, err
	}
	return program, nil
}

func (g Graph) lower() (*graph.Program, error) {
	formula := func(inputs ...*gorgonia.Node) (*gorgonia.Node, error) { return g(inputs[0], inputs[1], inputs[2]) }
	return graph.Lower(formula, []string{"product", "squared_norm_x", "squared_norm_z"})
}

// validateOwn checks a program that may have come from a file.
func validateOwn(program *graph.Program) error {
	switch {
	case program == nil:
		return option.Invalid(option.OwnKernel, "the kernel %q needs its formula", Own)
	case len(program.Code) > MaxInstructions:
		return option.Invalid(option.OwnKernel, "the kernel has %d instructions, and the limit is %d",
			len(program.Code), MaxInstructions)
	case len(program.Inputs) != 3 || len(program.Outputs) != 1:
		return option.Invalid(option.OwnKernel, "the kernel must have three inputs and one output")
	}
	if err := program.Validate(); err != nil {
		return option.Invalid(option.OwnKernel, "the kernel: %v", err)
	}
	return checkSymmetry(program)
}

// checkSymmetry compares K(x, z) with K(z, x), for rows of several lengths at several angles. A kernel need
// not have a value for all of them.
func checkSymmetry(program *graph.Program) error {
	lengths, defined := []float64{0.013, 0.37, 0.91, 1.7, 5.3, 61}, false
	for i, x := range lengths {
		for _, z := range lengths[:i] {
			for _, cosine := range []float64{-0.83, 0, 0.29, 0.97} {
				product := cosine * x * z
				one, other := program.Eval(product, x*x, z*z)[0], program.Eval(product, z*z, x*x)[0]
				if math.IsNaN(one) != math.IsNaN(other) || math.Abs(one-other) > 1e-9*min(math.Abs(one), math.Abs(other))+1e-14 {
					return option.Invalid(option.OwnKernel,
						"the kernel is not symmetric: at x·z = %.4g, ‖x‖² = %.4g and ‖z‖² = %.4g it is %v, but %v with x and z exchanged",
						product, x*x, z*z, one, other)
				}
				defined = defined || math.Abs(one) <= math.MaxFloat64
			}
		}
	}
	if !defined {
		return option.Invalid(option.OwnKernel, "the kernel has no finite value for any rows that were tried")
	}
	return nil
}
