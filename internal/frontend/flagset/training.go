package flagset

import (
	"strings"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/kernels"
	"gputrain/trainer"
)

// Training is the job of a command that trains, with its flags.
type Training struct {
	job.Training
	classWeights []string
}

// AddTo adds every flag of a command that trains.
func (j *Training) AddTo(command *cobra.Command) {
	flags, o := command.Flags(), &j.Options
	AddChoice(command, &o.Task, "task", "what to predict", "auto", dataset.Classify, dataset.Regress, dataset.OneClass)
	AddChoice(command, &o.Solver, "solver", "the method", trainer.Solvers()...)
	AddChoice(command, &o.Scale, "scale",
		"how to scale the features", dataset.ScaleAuto, dataset.ScaleNone, dataset.ScaleStandard, dataset.ScaleMinMax, dataset.ScaleLearned)

	AddChoice(command, &o.Kernel, "kernel", "the kernel (linear by default on free text)", kernels.Kinds()...)
	flags.VarP(positive(&o.Cost), "cost", "c", "C, as in LIBSVM (default 1; for regression, the target's standard deviation)")
	flags.VarP(positive(&o.Gamma), "gamma", "g", "the kernel's γ (default: from the spread of the scaled rows)")
	flags.Var(optional(&o.Degree, parseInteger), "degree", "the polynomial's degree (default 3; sgd and gd are linear without it)")
	flags.Var(optional(&o.Coef0, parseNumber), "coef0", "the constant in the poly and sigmoid kernels (default 0)")
	flags.Var(positive(&o.Nu), "nu", "ν, which selects the ν formulation (default 0.5 for one-class)")
	flags.Var(optional(&o.Epsilon, parseNumber), "epsilon",
		"the error that regression ignores (default: a tenth of the target's standard deviation)")
	flags.Var(positive(&o.Tolerance), "tol",
		"the stopping tolerance (default 0.001; scaled to suit a target with a standard deviation below 1 or above a million)")
	flags.Var(Count(&o.WorkingSet), "working-set", "variables in a working set of svmlight or bsvm, from 2 to 1024 (default 512)")

	addDescentFlags(command, o)

	flags.StringSliceVar(&j.classWeights, "class-weight", nil, "class `weights`: balanced, or CLASS=WEIGHT[,…]")
	AddColumns(command, &j.Reading)
	flags.BoolVar(&o.Probability, "probability", false, "calibrate probabilities, by cross-validation")
	flags.Var(Count(&o.Folds), "folds", "folds of the cross-validation (default 5)")
	flags.StringVar(&j.Reading.Group, "group-column", "", "a `column` of a table whose groups, such as patients, each stay in one fold")
	flags.StringVar(&j.Reading.Time, "time-column", "", "a `column` of numbers or dates, for folds that train on earlier rows alone")
	flags.Var(source(&j.Validation), "validation", "a `file` of rows to score or calibrate on, in place of folds")
	flags.Uint64Var(&o.Seed, "seed", 0, "the seed of every random choice")
	AddCommon(command, &j.Job)
}

// AddMetric adds the flag that chooses a score.
func AddMetric(command *cobra.Command, metric *trainer.Metric) {
	AddChoice(command, metric, "metric", "the score (by default rmse for regression, and log-loss where there are probabilities)", trainer.Metrics()...)
}

// Complete completes the options once the flags are parsed.
func (j *Training) Complete() error {
	o := &j.Options
	for _, item := range j.classWeights {
		if item == "balanced" {
			o.Balanced = true
			continue
		}
		at := strings.LastIndexAny(item, "=:") // A class may have such a sign in its name, as "<=50K" does.
		weight, err := parseNumber(strings.TrimSpace(item[at+1:]))
		if at < 1 || err != nil {
			return console.Usagef("--class-weight takes balanced or CLASS=WEIGHT, not %q", item)
		}
		if o.ClassWeights == nil {
			o.ClassWeights = map[string]float64{}
		}
		class := strings.TrimSpace(item[:at])
		if _, twice := o.ClassWeights[class]; twice {
			return console.Usagef("--class-weight names %q twice", class)
		}
		o.ClassWeights[class] = weight
	}
	return nil
}
