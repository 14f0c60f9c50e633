package job

import (
	"maps"
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/option"
)

const maxWorkingSet = 1024

// CheckRanges refuses a value that no solver takes.
func (j *Job) CheckRanges() error {
	amounts := map[option.Field]float64{
		option.Cost: j.Cost, option.Gamma: j.Gamma, option.Nu: j.Nu, option.Tolerance: j.Tolerance,
		option.Epsilon: ValueOr(j.Epsilon, 0), option.Lambda: ValueOr(j.Lambda, 0), option.Memory: float64(j.Memory),
		option.Rate: j.Rate, option.Decay: j.Decay, option.Power: j.Power,
		option.Batch: float64(j.Batch), option.Epochs: float64(j.Epochs), option.Landmarks: float64(j.Landmarks),
		option.MaxSteps: float64(j.MaxSteps), option.MaxEpochs: float64(j.MaxEpochs), option.Patience: float64(j.Patience),
	}
	for _, field := range slices.Sorted(maps.Keys(amounts)) {
		if err := CheckAmount(field, field, amounts[field]); err != nil {
			return err
		}
	}
	for _, class := range slices.Sorted(maps.Keys(j.ClassWeights)) {
		if err := CheckAmount(option.ClassWeights, "the weight of class "+class, j.ClassWeights[class]); err != nil {
			return err
		}
	}
	if _, err := dataset.ParseScale(string(j.Scale)); err != nil {
		return option.Invalid(option.Scale, "%v", err)
	}
	switch {
	case !slices.Contains([]dataset.Task{"", dataset.Classify, dataset.Regress, dataset.OneClass}, j.Task):
		return option.Invalid(option.Task, "unknown task %q: use auto, classify, regress or one-class", j.Task)
	case j.Classes != nil && (j.Classes.Len() < 2 || j.Classes.Values != nil && len(j.Classes.Values) != j.Classes.Len()):
		return option.Invalid(option.Classes, "%s needs at least two names, and a value for each or for none", option.Classes)
	case j.Nu > 1:
		return option.Invalid(option.Nu, "%s must be above 0 and at most 1, not %v", option.Nu, j.Nu)
	case j.Power > 1:
		return option.Invalid(option.Power, "%s must be above 0 and at most 1, not %v", option.Power, j.Power)
	case j.WorkingSet < 0 || j.WorkingSet == 1 || j.WorkingSet > maxWorkingSet:
		return option.Invalid(option.WorkingSet, "%s must be from 2 to %d, not %d", option.WorkingSet, maxWorkingSet, j.WorkingSet)
	case j.Folds != 0 && j.Validation != nil:
		return option.Invalid(option.Folds, "give %s or %s, not both", option.Folds, option.Validation)
	case j.Folds < 0 || j.Folds == 1:
		return option.Invalid(option.Folds, "%s must be at least 2, not %d", option.Folds, j.Folds)
	}
	return nil
}

// CheckAmount refuses a number that is negative or not finite. The message calls it by name.
func CheckAmount(field option.Field, name any, amount float64) error {
	if amount >= 0 && !math.IsInf(amount, 0) {
		return nil
	}
	return option.Invalid(field, "%s must be finite and not negative, not %v", name, amount)
}

// Given says which options are set, among those that apply to some models only.
func (j *Job) Given() map[option.Field]bool {
	return map[option.Field]bool{
		option.Kernel:       j.Kernel != "",
		option.OwnKernel:    j.LoweredKernel != nil,
		option.Gamma:        j.Gamma != 0,
		option.Degree:       j.Degree != nil,
		option.Coef0:        j.Coef0 != nil,
		option.Cost:         j.Cost != 0,
		option.Nu:           j.Nu != 0,
		option.Epsilon:      j.Epsilon != nil,
		option.WorkingSet:   j.WorkingSet != 0,
		option.Loss:         j.Loss != "" || j.OwnLoss != nil,
		option.Penalty:      j.Penalty != "" || j.OwnPenalty != nil,
		option.Lambda:       j.Lambda != nil,
		option.L1Ratio:      j.L1Ratio != nil,
		option.Batch:        j.Batch != 0,
		option.Sampling:     j.Sampling != "",
		option.Schedule:     j.Schedule != "",
		option.Rate:         j.Rate != 0,
		option.Decay:        j.Decay != 0,
		option.Power:        j.Power != 0,
		option.Epochs:       j.Epochs != 0,
		option.Landmarks:    j.Landmarks != 0,
		option.MaxSteps:     j.MaxSteps != 0,
		option.MaxEpochs:    j.MaxEpochs != 0,
		option.Patience:     j.Patience != 0,
		option.NoIntercept:  j.NoIntercept,
		option.Online:       j.Online,
		option.Classes:      j.Classes != nil,
		option.Plain:        j.Plain,
		option.History:      j.History,
		option.ClassWeights: j.ClassWeights != nil || j.Balanced,
		option.Probability:  j.Probability,
		option.Folds:        j.Folds != 0 && !j.CrossValidates,
		option.Validation:   j.Validation != nil && !j.CrossValidates,
	}
}

// RefuseIgnored returns an error for an option that is given, but does not apply to the model that is
// described, such as "c-svc with the rbf kernel".
func (j *Job) RefuseIgnored(described option.Text, applies map[option.Field]bool) error {
	given := j.Given()
	for _, field := range slices.Sorted(maps.Keys(given)) {
		if given[field] && !applies[field] {
			return option.Invalid(field, "%s does not apply to %s", field, described)
		}
	}
	return nil
}
