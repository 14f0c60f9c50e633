package table

import (
	"fmt"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

var (
	indexName = pattern(`(?i)^(unnamed: ?\d+(\.\d+)*|__index_level_\d+__|\.\.\.1|row[ _.]?names?)$`)
	idName    = pattern(`(?i)^(_?id|row[ _.]?id|uuid)$`)
	idEnding  = pattern(`(?i:(^|[ _.-])(id|index|idx|key|code number))$|[a-z]I[dD]$|^(?i:id[ _.-])`)
)

// certainLabel reports whether a name is used for nothing but labels.
func certainLabel(name string) bool {
	return slices.Contains([]string{"label", "labels", "target", "class label", "class_label", "target_class"}, strings.ToLower(name))
}

// likelyLabel reports whether a name is usual for labels, though features have it too.
func likelyLabel(name string) bool {
	return slices.Contains([]string{"class", "y", "outcome", "response", "diagnosis", "species"}, strings.ToLower(name))
}

// IsLabelName reports whether a name is a usual one for a column of labels.
func IsLabelName(name string) bool { return certainLabel(name) || likelyLabel(name) }

// infer gives a role to each column that the options left open.
func (l *Layout) infer(profiles []profile) error {
	for j := len(l.columns) - 1; j >= 0 && l.head.Names[j] == "" && profiles[j].cells() == 0; j-- {
		if l.columns[j].Role == "" && l.declared(j).Role == "" { // A spreadsheet pads its rows with these.
			l.columns[j].Role, l.columns[j].Reason = dataset.Ignored, "empty"
		}
	}
	for _, j := range l.having("") {
		if reason := l.reasonToIgnore(j, &profiles[j]); reason != "" {
			l.columns[j].Role, l.columns[j].Reason = dataset.Ignored, reason
		}
	}
	l.ignoreCounters(profiles)
	if l.options.Label == "" && l.options.LabelFile == "" {
		if err := l.chooseLabel(profiles); err != nil {
			return err
		}
	}
	for _, j := range l.having("") {
		switch role := l.declared(j).Role; {
		case role != "":
			l.columns[j].Role = role
		case profiles[j].numeric():
			l.columns[j].Role = dataset.Numeric
		default:
			l.columns[j].Role = dataset.Categorical
		}
	}
	return nil
}

func (l *Layout) reasonToIgnore(j int, p *profile) string {
	name, declared := l.head.Names[j], l.declared(j)
	switch {
	case declared.Role == dataset.Ignored:
		return declared.Reason
	case certainLabel(name), declared.Err != nil:
		return ""
	case p.cells() == 0 && l.head.Complete:
		return "empty"
	case l.head.Named && (name == "" && j == 0 && !p.fractional || indexName().MatchString(name) && !p.fractional):
		return "a saved row index"
	case j == l.id, l.head.Named && (idName().MatchString(name) || p.unique() && !p.fractional && idEnding().MatchString(name)):
		return "an id"
	case declared.Role != "":
		return ""
	case p.dates():
		return "dates or times"
	case p.unique() && !p.numeric():
		return "text that differs in nearly every row"
	}
	return ""
}

// ignoreCounters leaves out row numbers, unless nothing else could be a feature.
func (l *Layout) ignoreCounters(profiles []profile) {
	needed := 1
	if l.options.NeedsLabels() && l.options.Label == "" {
		needed++
	}
	open := l.having("", dataset.Categorical)
	counters := slices.DeleteFunc(l.having(""), func(j int) bool {
		serial := j == 0 && profiles[j].steps && profiles[j].cells() >= serialRows
		return !profiles[j].counts && !serial || IsLabelName(l.columns[j].Name)
	})
	if len(open)-len(counters) >= needed {
		for _, j := range counters {
			l.columns[j].Role, l.columns[j].Reason = dataset.Ignored, "it counts the rows"
		}
	}
}

func (l *Layout) chooseLabel(profiles []profile) error {
	open := l.having("")
	named := func(is func(string) bool) []int {
		return slices.DeleteFunc(slices.Clone(open), func(j int) bool { return !is(l.columns[j].Name) })
	}
	candidates, reason := named(certainLabel), "by its name"
	switch {
	case len(candidates) > 0:
	case !l.options.NeedsLabels():
		candidates = named(func(name string) bool { return strings.EqualFold(name, "class") })
	case len(open) == 0:
		return option.Errorf("no column is left as the label: name one with %v", option.Label)
	default:
		if candidates = l.labelCandidates(open, named(likelyLabel), profiles); candidates[0] == open[len(open)-1] {
			reason = "the last column"
		}
	}
	if len(candidates) > 1 {
		return l.ambiguity(candidates, profiles)
	}
	for _, j := range candidates {
		l.columns[j].Role, l.columns[j].Reason = dataset.Label, reason
	}
	return nil
}

// labelCandidates returns the last column, unless another has a better claim or as good a one.
func (l *Layout) labelCandidates(open, likely []int, profiles []profile) []int {
	first, last := open[0], open[len(open)-1]
	classes := func(j int) bool { return profiles[j].classes(l.head.Complete) }
	if names := l.names(); dataset.Find(names, "x")[0] >= 0 && (dataset.Find(names, "z")[0] >= 0 || classes(last)) {
		likely = slices.DeleteFunc(likely, func(j int) bool { return strings.EqualFold(names[j], "y") }) // a coordinate
	}
	switch {
	case first == last, slices.Contains(likely, last):
		return []int{last}
	case len(likely) == 1 && (likely[0] == first || !classes(last) && classes(likely[0])):
		return likely
	case l.head.LabelLast:
		return []int{last}
	case len(likely) > 0:
		return append(likely, last)
	case l.mostlyMissing(&profiles[last]): // as a column of remarks is
		return open[len(open)-2:]
	}
	words := slices.DeleteFunc(slices.Clone(open), func(j int) bool { return profiles[j].numeric() })
	var rivals []int
	switch {
	case classes(last) && (!profiles[last].numeric() || profiles[last].distinct() == 2):
	case classes(last): // Small integers are as often a feature, so a first column that stands out is a rival.
		if classes(first) && (slices.Equal(words, open[:1]) || profiles[last].distinct() == 1) {
			rivals = open[:1]
		}
	case classes(first), profiles[last].steps:
		rivals = open[:1]
	case len(words) == 1 && words[0] != last:
		rivals = words
	}
	return append(slices.Clone(rivals), last)
}

func (l *Layout) mostlyMissing(p *profile) bool { return 2*p.cells() < len(l.head.Sample) }

func (l *Layout) ambiguity(candidates []int, profiles []profile) error {
	var choices []any
	for _, j := range candidates[:min(len(candidates), 8)] {
		value, content := fmt.Sprint(j+1), "a quantity"
		if name := l.columns[j].Name; name == l.head.Names[j] {
			value = lines.Quote(name)
		}
		switch p := &profiles[j]; {
		case l.mostlyMissing(p):
			content = "mostly empty"
		case p.classes(true):
			content = fmt.Sprintf("%d distinct values", p.distinct())
		case p.distinct() == 1:
			content = "one value in the first rows"
		}
		choices = append(choices, option.Textf("%v (column %d, %s)", option.Label.Is(value), j+1, content))
	}
	return option.Errorf("it is not clear which column is the label: give %v"+strings.Repeat(" or %v", len(choices)-1), choices...)
}
