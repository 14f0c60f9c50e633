package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gputrain/dataset"
	"gputrain/internal/atomicfile"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/model/libsvm"
	"gputrain/trainer"
)

const svmTrainUsage = `Usage: svm-train [options] training_set_file [model_file]
options:
-s type      0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
-t kernel    0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
-d degree    of the polynomial kernel (default 3)
-g gamma     of the kernel (default 1 / the highest feature index)
-r coef0     of the polynomial and sigmoid kernels (default 0)
-c cost      C of C-SVC, epsilon-SVR and nu-SVR (default 1)
-n nu        of nu-SVC, one-class and nu-SVR (default 0.5)
-p epsilon   the error that epsilon-SVR ignores (default 0.1)
-m size      of the kernel cache in MB (default: chosen by the device)
-e epsilon   the stopping tolerance (default 0.001)
-h 0|1       shrinking; accepted, but the solver decides
-b 0|1       whether to fit probability estimates (default 0)
-wi weight   multiplies C for class i in C-SVC (default 1)
-v n         print the score of an n-fold cross-validation, and save no model
-q           quiet
--device D   auto (default), cpu, gpu or gpu:N
--threads N  CPU threads (default: all)
`

// svmTraining holds svm-train's options. Unlike train, it takes those that do not apply.
type svmTraining struct {
	job
	formulation                  model.Formulation
	kernel                       kernels.Kernel
	cost, nu, epsilon, tolerance float64
	weights                      map[float64]float64 // by label
	folds                        int
	silent                       bool
}

func svmTrain(ctx context.Context, a *libsvmArguments) error {
	t := parseSVMTrain(a)
	paths, err := a.files("training_set_file", "[model_file]")
	if err != nil {
		return err
	}
	modelPath := append(paths, filepath.Base(paths[0])+".model")[1]
	if err := t.translate(); err != nil {
		return err
	}
	if t.folds == 0 {
		if err := checkModelPath(modelPath, paths[0]); err != nil {
			return err
		}
	}
	data, _, err := t.readTraining(ctx, paths[0])
	if err != nil {
		return err
	}
	if err := t.adapt(data); err != nil {
		return err
	}
	t.quiet = t.silent
	t.options.Progress = t.progress("training")
	if t.folds > 0 {
		return t.crossValidate(ctx, data)
	}
	result, err := trainer.Train(ctx, data, t.options)
	if t.endProgress(); result == nil {
		return err
	} else if err != nil { // LIBSVM's format has no mark for a partial model, so this one is in ours.
		return errors.Join(fmt.Errorf("%w; the model so far is in %s", err, modelPath+partialSuffix), result.Model.Save(modelPath+partialSuffix))
	}
	if !t.silent {
		out := bufio.NewWriter(os.Stdout)
		printProblems(out, result, t.options.ClassWeights)
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return atomicfile.Write(modelPath, result.Model.WriteLIBSVM)
}

func parseSVMTrain(a *libsvmArguments) *svmTraining {
	t := &svmTraining{
		formulation: model.CSVC, kernel: kernels.Kernel{Kind: kernels.RBF, Degree: 3},
		cost: 1, nu: 0.5, epsilon: 0.1, tolerance: 1e-3, weights: map[float64]float64{},
	}
	for letter := a.next(); letter != 0; letter = a.next() {
		numbers := map[byte]*float64{'g': &t.kernel.Gamma, 'r': &t.kernel.Coef0, 'c': &t.cost, 'n': &t.nu, 'p': &t.epsilon, 'e': &t.tolerance}
		switch letter {
		case 'g', 'r', 'c', 'n', 'p', 'e':
			*numbers[letter] = a.number()
		case 's':
			t.formulation = model.Formulations()[a.whole(0, len(model.Formulations())-1)]
		case 't':
			t.kernel.Kind = libsvm.Kernels()[a.whole(0, len(libsvm.Kernels())-1)]
		case 'd':
			t.kernel.Degree = a.whole(math.MinInt32, math.MaxInt32)
		case 'm':
			if t.options.Memory = int64(min(math.Ceil(a.number()*(1<<20)), 1<<62)); t.options.Memory <= 0 {
				a.fail("cache_size <= 0")
			}
		case 'h':
			a.whole(0, 1)
		case 'b':
			t.options.Probability = a.whole(0, 1) == 1
		case 'w':
			label, err := parseNumber(a.option[2:])
			if err != nil {
				a.fail("-w needs a class's label, as in -w1 5, not %s", a.option)
			}
			if _, seen := t.weights[label]; !seen {
				t.weights[label] = 1
			}
			t.weights[label] *= a.number()
		case 'v':
			t.folds = a.whole(2, math.MaxInt32)
		case 'q':
			t.silent = true
		default:
			a.common(&t.job)
		}
	}
	return t
}

// translate turns the options that apply into the library's.
func (t *svmTraining) translate() error {
	o, f := &t.options, t.formulation
	o.Task, o.Kernel, o.Scale, o.Tolerance, o.LIBSVMRules = f.Task(), t.kernel.Kind, dataset.ScaleNone, t.tolerance, true
	if f.UsesCost() {
		o.Cost = t.cost
	}
	if f.UsesNu() {
		o.Nu = t.nu
	}
	if f == model.EpsilonSVR {
		o.Epsilon = &t.epsilon
	}
	if o.Kernel.UsesGamma() {
		o.Gamma = t.kernel.Gamma
	}
	if o.Kernel.UsesCoef0() {
		o.Coef0 = &t.kernel.Coef0
	}
	if o.Kernel == kernels.Polynomial {
		o.Degree = &t.kernel.Degree
	}
	switch { // The library would take these zeros for its defaults.
	case t.tolerance <= 0:
		return errors.New("eps <= 0")
	case f.UsesCost() && t.cost <= 0:
		return errors.New("C <= 0") //nolint:staticcheck // These are LIBSVM's words.
	case f.UsesNu() && (t.nu <= 0 || t.nu > 1):
		return errors.New("nu <= 0 or nu > 1")
	}
	return o.Validate()
}

// adapt settles what depends on the data.
func (t *svmTraining) adapt(data *dataset.Dataset) error {
	o := &t.options
	if data.Format != dataset.FormatLIBSVM {
		return fmt.Errorf("svm-train reads LIBSVM text, not %s: gputrain train reads that", data.Format)
	}
	if o.Kernel.UsesGamma() && o.Gamma == 0 {
		o.Gamma = 1 / float64(max(1, data.X.Columns()-1))
	}
	if len(t.weights) > 0 && t.formulation != model.CSVC {
		t.notice("WARNING: -w applies to C-SVC alone, and is ignored")
	}
	if o.Task != dataset.Classify {
		return nil
	}
	classes, err := data.Labels.Classes()
	if err == nil {
		err = model.CheckLIBSVMLabels(classes)
	}
	if err != nil {
		return fmt.Errorf("%w (here -s 3 is regression, and gputrain train keeps any label)", err)
	}
	for _, label := range slices.Sorted(maps.Keys(t.weights)) {
		switch class := slices.Index(classes.Values, label); {
		case t.formulation != model.CSVC:
		case class < 0:
			t.notice(fmt.Sprintf("WARNING: class label %v specified in weight is not found", label))
		default:
			if o.ClassWeights == nil {
				o.ClassWeights = map[string]float64{}
			}
			if o.ClassWeights[classes.Names[class]] = t.weights[label]; t.weights[label] == 0 {
				t.notice(fmt.Sprintf("WARNING: class %v has weight 0 and is left out", label))
			}
		}
	}
	return nil
}

const laplaceLines = "Prob. model for test data: target value = predicted value + z,\nz: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="

// printProblems prints the lines that LIBSVM prints for each quadratic program.
func printProblems(out io.Writer, result *trainer.Result, weights map[string]float64) {
	m := result.Model
	unequal := make([]bool, len(result.Problems))
	weight := func(class int) float64 {
		if weight, given := weights[m.Classes.Names[class]]; given {
			return weight
		}
		return 1
	}
	for number, pair := range model.Pairs(m.Classes.Len()) {
		unequal[number] = weight(pair[0]) != weight(pair[1])
	}
	implied := map[model.Formulation]string{model.CSVC: "nu", model.EpsilonSVR: "nu", model.NuSVC: "C", model.NuSVR: "epsilon"}
	for number, p := range result.Problems {
		fmt.Fprintf(out, "*\noptimization finished, #iter = %d\n", p.Steps)
		if name := implied[m.Formulation]; name != "" && !unequal[number] {
			fmt.Fprintf(out, "%s = %f\n", name, p.Implied)
		}
		fmt.Fprintf(out, "obj = %f, rho = %f\nnSV = %d, nBSV = %d\n", p.Objective, m.Rho(number), p.SupportVectors, p.Bounded)
	}
	if m.Task == dataset.Classify {
		fmt.Fprintf(out, "Total nSV = %d\n", m.SupportVectors())
	} else if m.Task == dataset.Regress && m.Calibration != nil {
		fmt.Fprintf(out, "%s %.6g\n", laplaceLines, m.Calibration.Scale)
	}
}

func (t *svmTraining) crossValidate(ctx context.Context, data *dataset.Dataset) error {
	if t.folds > data.Rows() {
		t.notice(fmt.Sprintf("WARNING: # folds (%d) > # data (%d), so each row is a fold", t.folds, data.Rows()))
	}
	e, err := trainer.CrossValidateLikeLIBSVM(ctx, data, t.options, t.folds)
	if t.endProgress(); err != nil {
		return err
	}
	if t.options.Task == dataset.Regress {
		_, err = fmt.Printf("Cross Validation Mean squared error = %.6g\nCross Validation Squared correlation coefficient = %.6g\n",
			e.MeanSquaredError(), e.SquaredCorrelation())
	} else {
		_, err = fmt.Printf("Cross Validation Accuracy = %.6g%%\n", 100*e.Accuracy())
	}
	return err
}
