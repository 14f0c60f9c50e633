package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/option"
)

var (
	// outcomeName matches what people predict, though it is as often a feature.
	outcomeName = pattern(`(?i)^((sale|selling|list|house)[ _.]?)?(price|salary|wage|sales|revenue|profit|charges|cost|rent|mpg|medv|` +
		`surviv(ed|al)|churn(ed)?|attrition|exited|(is_?)?fraud|(is_?)?spam)$`)
	// resultName matches names that confirm the last column as the label.
	resultName = pattern(`(?i)result|outcome|label|class|target|bought|purchase|sold|decision|demand|total|^units|^quantity`)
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

// named returns those of the columns whose name passes a test.
func (l *Layout) named(columns []int, is func(string) bool) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(j int) bool { return !is(l.columns[j].Name) })
}

// chooseLabel finds the column of labels among the open ones, or asks for it.
func (l *Layout) chooseLabel() error {
	open := slices.DeleteFunc(l.having(""), func(j int) bool { return l.declared(j).List != "" })
	candidates, reason := l.named(open, certainLabel), "by its name"
	switch {
	case len(candidates) > 0:
	case !l.options.NeedsLabels():
		candidates = l.named(open, func(name string) bool { return strings.EqualFold(name, "class") })
	case len(open) == 0:
		return option.Errorf("no column is left as the label: name one with %v", option.Label)
	default:
		candidates = l.labelCandidates(open)
		if candidates[0] == open[len(open)-1] {
			reason = "the last column"
		}
		if len(candidates) == 1 && !IsLabelName(l.columns[candidates[0]].Name) {
			candidates = append(candidates, l.emptyAfter(candidates[0])...)
		}
	}
	if len(candidates) > 1 {
		return l.ambiguity(candidates)
	}
	for _, j := range candidates {
		l.columns[j].Role, l.columns[j].Reason = dataset.Label, reason
	}
	return nil
}

// emptyAfter returns the later columns that have a name but no values. One may be the label, as in a
// file of rows to predict.
func (l *Layout) emptyAfter(j int) []int {
	return slices.DeleteFunc(l.having(dataset.Ignored), func(k int) bool {
		name := l.head.Names[k]
		return k < j || l.columns[k].Reason != ReasonEmpty || name == "" || indexName().MatchString(name)
	})
}

// labelCandidates returns the last column, unless another has a better claim or as good a one.
func (l *Layout) labelCandidates(open []int) []int {
	first, last := open[0], open[len(open)-1]
	likely := l.named(open, likelyLabel)
	coordinates := dataset.Find(l.names(), "x", "z")
	if coordinates[0] >= 0 && (coordinates[1] >= 0 || l.isClasses(last)) {
		likely = slices.DeleteFunc(likely, func(j int) bool { return strings.EqualFold(l.columns[j].Name, "y") })
	}
	switch {
	case first == last, slices.Contains(likely, last):
		return []int{last}
	case len(likely) == 1 && (likely[0] == first || !l.isClasses(last) && l.isClasses(likely[0])):
		return likely
	case l.head.LabelLast:
		return []int{last}
	case len(likely) > 0:
		return append(likely, last)
	case l.head.Unordered:
		return []int{first, last}
	case l.mostlyMissing(last): // as a column of remarks is
		return open[len(open)-2:]
	case len(l.columns) == 2 && l.profiles[first].numeric() && l.profiles[last].numeric(): // x and y
		return []int{last}
	}
	rivals := l.rivalsByName(open)
	if len(rivals) == 0 {
		rivals = l.rivalsByContent(open)
	}
	return append(rivals, last)
}

// rivalsByName returns the columns, such as price, whose name gives them as good a claim as the last.
func (l *Layout) rivalsByName(open []int) []int {
	last := open[len(open)-1]
	lastName := l.columns[last].Name
	lastIsYesOrNo := l.profiles[last].distinct() == 2
	if outcomeName().MatchString(lastName) || resultName().MatchString(lastName) && l.isClasses(last) == lastIsYesOrNo {
		return nil
	}
	// A price in the middle of a table that ends in classes is a feature.
	return slices.DeleteFunc(l.named(open, outcomeName().MatchString), func(j int) bool {
		return j != open[0] && l.isClasses(last) && l.profiles[j].distinct() != 2
	})
}

// rivalsByContent returns a column whose cells make it as likely a label as the last, if there is one.
func (l *Layout) rivalsByContent(open []int) []int {
	first, last := open[0], open[len(open)-1]
	p, rows := &l.profiles[last], len(l.head.Sample)
	words := slices.DeleteFunc(slices.Clone(open), func(j int) bool { return l.profiles[j].numeric() })
	followsID := first > 0 && slices.Contains([]string{reasonID, reasonCounter}, l.columns[first-1].Reason)
	fullYesOrNo := l.profiles[first].distinct() == 2 && l.profiles[first].cells() == rows
	switch {
	case p.cells() < rows && followsID && fullYesOrNo:
		return []int{first}
	case l.isClasses(last) && (!p.numeric() || p.distinct() == 2):
	case l.isClasses(last): // Small integers are as often a feature, so a first column that stands out is a rival.
		if l.isClasses(first) && (slices.Equal(words, open[:1]) || p.distinct() == 1) {
			return []int{first}
		}
	case l.isClasses(first), p.steps:
		return []int{first}
	case len(words) == 1 && words[0] != last:
		return words
	}
	return nil
}

func (l *Layout) isClasses(j int) bool { return l.profiles[j].classes(l.head.Complete) }

func (l *Layout) mostlyMissing(j int) bool { return 2*l.profiles[j].cells() < len(l.head.Sample) }

func (l *Layout) ambiguity(candidates []int) error {
	var choices []any
	for _, j := range candidates[:min(len(candidates), 8)] {
		value, content := fmt.Sprint(j+1), "a quantity"
		if name := l.columns[j].Name; name == l.head.Names[j] {
			value = strconv.Quote(name)
		}
		switch p := &l.profiles[j]; {
		case l.mostlyMissing(j):
			content = "mostly empty"
		case p.classes(true):
			content = fmt.Sprintf("%d distinct values", p.distinct())
		case p.distinct() == 1:
			content = "one value in the first rows"
		}
		choices = append(choices, option.Textf("%v (column %d, %s)", option.Label.Is(value), j+1, content))
	}
	format := "it is not clear which column is the label: give %v" + strings.Repeat(" or %v", len(choices)-1)
	return option.Errorf(format, choices...)
}

var (
	capitalCode = pattern(`^[A-Z]{2,6}$`)
	yesOrNo     = pattern(`(?i)^(yes|no|true|false|[yntf])$`)
)

// mayBeAClass reports whether NA, the label of so many rows, may be a class beside these words rather
// than a missing cell. So it is among codes such as EU, or where a large part of the rows have it.
func mayBeAClass(rows int, others *dataset.Tally) bool {
	classes, err := others.Classes()
	all := func(expression *regexp.Regexp) bool {
		return !slices.ContainsFunc(classes.Names, func(name string) bool { return !expression.MatchString(name) })
	}
	if err != nil || classes.Len() == 0 || all(yesOrNo()) {
		return false
	}
	total := rows + others.Rows()
	return 5*rows >= total || 50*rows >= total && rows > 1 && all(capitalCode())
}
