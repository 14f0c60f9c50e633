package svmflags

import (
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/model/libsvm"
	"gputrain/option"
)

// flags holds the options that svm-train has.
var flags = map[option.Field]string{
	option.Task: "-s", option.Kernel: "-t", option.Degree: "-d", option.Gamma: "-g", option.Coef0: "-r",
	option.Cost: "-c", option.Nu: "-n", option.Epsilon: "-p", option.Tolerance: "-e", option.Memory: "-m",
	option.ClassWeights: "-w", option.Folds: "-v", option.Device: "--device", option.Threads: "--threads",
}

// Speller names options as LIBSVM's flags. An option that svm-train lacks becomes the command that has
// it: svm-scale, or `gputrain train` with the flag that trainFlags writes.
func Speller(trainFlags option.Speller) option.Speller {
	return func(choice option.Choice) string {
		flag, has := flags[choice.Field]
		switch {
		case choice.Field == option.Probability:
			return "-b 1"
		case choice.Field == option.Scale:
			return "svm-scale"
		case has && choice.Value == nil:
			return flag
		case has:
			if value, ok := flagValue(choice); ok {
				return fmt.Sprint(flag, " ", value)
			}
		}
		return "`gputrain train " + trainFlags(choice) + "`"
	}
}

// flagValue returns a choice's value as svm-train takes it, if it does.
func flagValue(choice option.Choice) (value any, ok bool) {
	name := fmt.Sprint(choice.Value)
	switch choice.Field {
	case option.Task:
		number := slices.IndexFunc(model.Formulations(), func(f model.Formulation) bool { return f.Task() == dataset.Task(name) })
		return number, number >= 0
	case option.Kernel:
		number := slices.Index(libsvm.Kernels(), kernels.Kind(name))
		return number, number >= 0
	case option.ClassWeights, option.Memory:
		return nil, false
	}
	return name, true
}
