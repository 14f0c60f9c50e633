package numpy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/option"
)

// choose returns the names of two arrays. There is none for the features of a sparse matrix.
func (z *archive) choose(options dataset.Options) (features, labels string, err error) {
	all := slices.Sorted(maps.Keys(z.entries))
	if err := checkNames(all, options); err != nil {
		return "", "", err
	}
	left := without(without(all, options.Ignore...), options.Label)
	if z.isSparse() {
		left = without(left, sparseParts()...)
	}
	parts := []string{"", "train"}
	if options.Predicting {
		parts = []string{"test", ""}
	}
	part := ""
	if !z.isSparse() {
		features, part = pickFeatures(left, parts)
		if features == "" {
			return "", "", option.Errorf("it is not clear which of the arrays %q holds the features: "+
				"name the labels with %v, and the others with %v", all, option.Label, option.Ignore)
		}
	}
	if options.LabelFile != "" {
		return features, "", nil
	}
	left = without(left, features)
	labels = cmp.Or(options.Label, pick(left, part, labelNames()))
	// Plain y goes with the test rows only if there are no others for it to go with.
	if labels == "" && (part != "test" || pick(all, "", featureNames())+pick(all, "train", featureNames()) == "") {
		labels = pick(left, "", labelNames())
	}
	left = slices.DeleteFunc(left, func(name string) bool { return strings.Contains(strings.ToLower(name), "test") })
	switch {
	case labels != "" || len(left) == 0 || !options.NeedsLabels():
		return features, labels, nil
	case len(left) == 1:
		return features, left[0], nil
	}
	return "", "", option.Errorf("it is not clear which of the arrays %q holds the labels: name it with %v", left, option.Label)
}

func checkNames(all []string, options dataset.Options) error {
	if options.Label != "" && !slices.Contains(all, options.Label) {
		return option.Invalid(option.Label, "there is no array %q among %q", options.Label, all)
	}
	if unknown := without(options.Ignore, all...); len(unknown) > 0 {
		return option.Invalid(option.Ignore, "there is no array %q among %q", unknown[0], all)
	}
	if options.Weight+options.Group+options.Time != "" || len(options.ID)+len(options.Categorical)+len(options.Features) > 0 {
		return option.Errorf("an .npz file has no columns for %v, %v, %v, %v, %v or %v to name",
			option.Features, option.Categorical, option.Weight, option.ID, option.Group, option.Time)
	}
	return nil
}

func featureNames() []string { return []string{"x", "data", "features", "images", "inputs", "arr_0"} }

func labelNames() []string { return []string{"y", "labels", "label", "target", "targets", "arr_1"} }

// pickFeatures returns the features of the first of the parts that has any under a usual name. Failing
// that, it returns the only array that has no name for labels.
func pickFeatures(names, parts []string) (features, part string) {
	for _, part := range parts {
		if features := pick(names, part, featureNames()); features != "" {
			return features, part
		}
	}
	for _, part := range parts {
		names = without(names, pick(names, part, labelNames()))
	}
	if len(names) == 1 {
		return names[0], parts[0]
	}
	return "", ""
}

// pick returns the first of the usual names that is there, joined with a part such as "train".
func pick(names []string, part string, usual []string) string {
	for _, stem := range usual {
		for _, want := range []string{stem + part, stem + "_" + part, part + "_" + stem, part + stem} {
			if k := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, want) }); k >= 0 {
				return names[k]
			}
		}
	}
	return ""
}

func without(names []string, dropped ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(dropped, name) })
}
