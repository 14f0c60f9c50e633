package trainer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
)

// parameters settles one SVM. A formulation ignores those that it lacks.
type parameters struct {
	formulation                  model.Formulation
	kernel                       kernels.Kernel
	cost, nu, epsilon, tolerance float64
	absoluteGap                  bool // ν-SVC's tolerance applies before its solution is rescaled

	// For a regression:
	frame frame
	noise float64 // the error that rounding may leave in a prediction
}

func (o *Options) formulation(task dataset.Task) model.Formulation {
	switch {
	case task == dataset.OneClass:
		return model.OneClass
	case task == dataset.Classify && o.Nu == 0:
		return model.CSVC
	case task == dataset.Classify:
		return model.NuSVC
	case o.Nu == 0:
		return model.EpsilonSVR
	}
	return model.NuSVR
}

// kernel returns the kernel as given: its γ is 0 if that is left to the data.
func (o *Options) kernel() kernels.Kernel {
	kernel := kernels.Kernel{Kind: cmp.Or(o.Kernel, kernels.RBF), Gamma: o.Gamma, Coef0: valueOr(o.Coef0, 0)}
	if kernel.Kind == kernels.Polynomial {
		kernel.Degree = valueOr(o.Degree, 3)
	}
	return kernel
}

// checkSVM refuses what an SVM would ignore. The extra flags are those of its solver.
func checkSVM(o *Options, task dataset.Task, extra ...string) error {
	formulation, kernel := o.formulation(task), o.kernel()
	if err := kernel.Validate(); err != nil {
		return optionError("%v", err)
	}
	if kernel.Kind == kernels.Precomputed && !slices.Contains([]dataset.Scale{"", dataset.ScaleAuto, dataset.ScaleNone}, o.Scale) {
		return optionError("--scale does not apply to a precomputed kernel")
	}
	if o.Folds != 0 && !o.Probability {
		return optionError("--folds does not apply without --probability")
	}
	apply := append([]string{"kernel", "tol", "nu", "probability"}, extra...)
	for flag, applies := range map[string]bool{
		"gamma": kernel.Kind.UsesGamma(), "coef0": kernel.Kind.UsesCoef0(), "degree": kernel.Kind == kernels.Polynomial,
		"cost": formulation.UsesCost(), "epsilon": formulation == model.EpsilonSVR,
		"class-weight": task == dataset.Classify, "folds": task != dataset.OneClass,
	} {
		if applies {
			apply = append(apply, flag)
		}
	}
	return o.refuseIgnored(fmt.Sprintf("%s with the %s kernel", formulation, kernel.Kind), apply...)
}

// chooseParameters fills in the defaults from the data.
func chooseParameters(ctx context.Context, data *prepared, o *Options) (parameters, error) {
	unit := 1.0
	if data.task == dataset.Regress {
		unit = data.deviation
	}
	p := parameters{
		formulation: o.formulation(data.task), kernel: o.kernel(), absoluteGap: o.LIBSVMRules,
		cost: cmp.Or(o.Cost, unit), nu: cmp.Or(o.Nu, 0.5), epsilon: valueOr(o.Epsilon, unit/10),
		tolerance: cmp.Or(o.Tolerance, 1e-3*min(1, unit)),
	}
	if data.task == dataset.Regress {
		p.suitTargets(data, o)
	}
	if p.kernel.Kind.UsesGamma() && p.kernel.Gamma == 0 {
		variance, err := dataset.TotalVariance(ctx, data.x, o.Threads)
		if err != nil {
			return p, err
		}
		if p.kernel.Gamma = 1 / cmp.Or(variance, 1); p.kernel.Gamma == 0 || math.IsInf(p.kernel.Gamma, 0) {
			return p, fmt.Errorf("the features' variance, %v, is out of range: use --scale standard", variance)
		}
	}
	return p, p.checkAgainst(data)
}

// checkAgainst refuses parameters that leave the data no solution.
func (p parameters) checkAgainst(data *prepared) error {
	if data.weights != nil || data.classWeights != nil {
		total := 0.0
		for row := range int32(data.x.Rows()) {
			if total += p.cost * data.weight(row); p.cost*data.weight(row) == 0 || math.IsInf(total, 0) {
				return optionError("--cost times the weights is out of the range of numbers")
			}
		}
	}
	if limit := p.largestNu(data); p.nu > limit*(1+1e-12) {
		totals, _ := data.classTotals()
		small, large := slices.Min(totals), slices.Max(totals)
		digits := math.Pow(10, 5-math.Floor(math.Log10(limit))) // The figure that is shown must itself be feasible.
		return fmt.Errorf("nu %v is infeasible for classes %s and %s, which differ too much in size: the largest feasible --nu is %.6g",
			p.nu, data.classes.Names[slices.Index(totals, small)], data.classes.Names[slices.Index(totals, large)],
			math.Floor(limit*digits)/digits)
	}
	return nil
}

// largestNu returns the largest ν that the data leaves feasible.
func (p parameters) largestNu(data *prepared) float64 {
	if p.formulation != model.NuSVC {
		return 1
	}
	totals, _ := data.classTotals()
	return 2 * slices.Min(totals) / (slices.Min(totals) + slices.Max(totals))
}

// settings returns the parameters that are in use, other than the kernel's, by flag.
func (p parameters) settings() map[string]any {
	settings := map[string]any{"tol": p.tolerance}
	if p.formulation.UsesCost() {
		settings["cost"] = p.cost
	}
	if p.formulation.UsesNu() {
		settings["nu"] = p.nu
	}
	if p.formulation == model.EpsilonSVR {
		settings["epsilon"] = p.epsilon
	}
	return settings
}
