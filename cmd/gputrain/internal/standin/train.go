package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/atomicfile"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/internal/svmflags"
	"gputrain/model"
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

// svmTraining is one run of svm-train.
type svmTraining struct {
	job.Job
	flags svmflags.Training
}

func svmTrain(ctx context.Context, flags *svmflags.Scanner) error {
	t := &svmTraining{flags: svmflags.Training{Problem: svmflags.Defaults()}}
	for flags.Next() {
		if !t.flags.Take(flags) {
			takeDeviceFlag(flags, &t.Job)
		}
	}
	paths, err := files(flags, "training_set_file", "[model_file]")
	if err != nil {
		return err
	}
	modelPath := append(paths, filepath.Base(paths[0])+".model")[1]
	if modelPath == "-" { // To LIBSVM, that is a name like any other.
		modelPath = "./-"
	}
	if err := t.setOptions(); err != nil {
		return err
	}
	if t.flags.Folds == 0 {
		if err := output.CheckModel(modelPath, paths[0]); err != nil {
			return err
		}
	}
	t.Reading.Format = formats.LIBSVM
	data, _, err := t.ReadTraining(ctx, job.Path(paths[0]))
	if err != nil {
		return err
	}
	if err := t.adapt(data); err != nil {
		return err
	}
	t.Quiet = t.flags.Quiet // As in LIBSVM, -q does not silence the warnings above.
	t.Options.Progress = t.Progress("training")
	if t.flags.Folds > 0 {
		return t.crossValidate(ctx, data)
	}
	return t.train(ctx, data, modelPath)
}

// setOptions turns the flags into the library's options.
func (t *svmTraining) setOptions() error {
	o := t.flags.Options()
	o.Device, o.Threads, o.Memory = t.Options.Device, t.Options.Threads, t.flags.CacheBytes
	o.Probability, o.LIBSVMRules = t.flags.Probability, true
	o.ClassWeights = nil // Only those whose class is in the data count.
	t.Options = o
	return cmp.Or(t.flags.Validate(), o.Validate())
}

// adapt settles what depends on the data.
func (t *svmTraining) adapt(data *dataset.Dataset) error {
	o := &t.Options
	if o.Kernel.UsesGamma() && o.Gamma == 0 {
		o.Gamma = 1 / float64(max(1, data.X.Columns()-1))
	}
	if len(t.flags.Weights) > 0 && t.flags.Formulation != model.CSVC {
		t.Notice("WARNING: -w applies to C-SVC alone, and is ignored")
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
	if len(t.flags.Weights) > 0 && t.flags.Formulation == model.CSVC {
		o.ClassWeights = t.classWeights(classes)
	}
	return nil
}

// classWeights returns the weights of -w by class name, and warns of those that name no class.
func (t *svmTraining) classWeights(classes dataset.Classes) map[string]float64 {
	weights := map[string]float64{}
	for _, label := range t.flags.Labels() {
		class := slices.IndexFunc(classes.Values, func(value float64) bool { return svmflags.Label(value) == label })
		if class < 0 {
			t.Notice(fmt.Sprintf("WARNING: class label %s specified in weight is not found", label))
			continue
		}
		weights[classes.Names[class]] = t.flags.Weights[label]
		if t.flags.Weights[label] == 0 {
			t.Notice(fmt.Sprintf("WARNING: class %s has weight 0 and is left out", label))
		}
	}
	return weights
}

func (t *svmTraining) train(ctx context.Context, data *dataset.Dataset, modelPath string) error {
	result, err := trainer.Train(ctx, data, t.Options)
	t.EndProgress()
	if result == nil {
		return err
	}
	if err != nil { // LIBSVM's format has no mark for a partial model, so this one is in ours.
		modelPath = output.PartialPath(modelPath)
		return errors.Join(fmt.Errorf("%w; the model so far is in %s", err, modelPath), result.Model.Save(modelPath))
	}
	// LIBSVM prints these lines first, which matters where the model goes to standard output too.
	if !t.Quiet {
		err = atomicfile.Buffered(os.Stdout, func(out io.Writer) error {
			printProblems(out, result, t.Options.ClassWeights)
			return nil
		})
	}
	if err != nil && !console.ReaderLeft(err) {
		return err
	}
	return cmp.Or(atomicfile.Write(modelPath, result.Model.WriteLIBSVM), err)
}

const laplaceLines = "Prob. model for test data: target value = predicted value + z,\n" +
	"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="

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
	if t.flags.Folds > data.Rows() {
		t.Notice(fmt.Sprintf("WARNING: # folds (%d) > # data (%d), so each row is a fold", t.flags.Folds, data.Rows()))
	}
	e, err := trainer.CrossValidateLikeLIBSVM(ctx, data, t.Options, t.flags.Folds)
	t.EndProgress()
	if err != nil {
		return err
	}
	if t.Options.Task == dataset.Regress {
		fmt.Printf("Cross Validation Mean squared error = %.6g\n", e.MeanSquaredError())
		_, err = fmt.Printf("Cross Validation Squared correlation coefficient = %.6g\n", e.SquaredCorrelation())
	} else {
		_, err = fmt.Printf("Cross Validation Accuracy = %.6g%%\n", 100*e.Accuracy())
	}
	return err
}
