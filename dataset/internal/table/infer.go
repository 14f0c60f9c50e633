package table

import (
	"cmp"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/option"
)

var (
	indexName = pattern(`(?i)^(unnamed: ?\d+(\.\d+)*|__index_level_\d+__|\.\.\.1|row[ _.]?names?)$`)
	idName    = pattern(`(?i)^(_?id|row[ _.]?id|uuid)$`)
	idEnding  = pattern(`(?i:(^|[ _.-])(id|index|idx|key|code number))$|[a-z]I[dD]$|^(?i:id[ _.-])`)
	// counterName matches the names that make a column of 1, 2, 3, … an id.
	counterName = pattern(`(?i:(^|[ _.-])(no|nr|num|number)\.?$|` +
		`^(n|i|s/?n|s[lr]?no|level_0|row(num(ber)?)?|line|obs|case|record|serial|seq)$)|` +
		`[a-z](No|Nr|Num|Number)$|[#№]$`)
	// stepName matches those of them that number something measured, as week_no does.
	stepName = pattern(`(?i)^(second|minute|hour|day|week|month|quarter|year|period|time|step|cycle|epoch|round|dose|trial)`)
)

// The reasons to ignore a column that other rules ask about.
const (
	ReasonEmpty   = "empty"
	ReasonDates   = "dates or times"
	reasonID      = "an id"
	reasonCounter = "it counts the rows"
	reasonText    = "text that differs in nearly every row"
)

// infer gives a role to each column that the options left open.
func (l *Layout) infer() error {
	for _, j := range l.kept {
		if l.columns[j].Role == "" {
			l.makeFeature(j)
		}
	}
	l.ignorePadding()
	for _, j := range l.having("") {
		if reason := l.reasonToIgnore(j); reason != "" {
			l.ignore(j, reason)
		}
	}
	counters := l.ignoreCounters()
	manyCategories := l.judgeByAllRows()
	if l.time >= 0 && l.columns[l.time].Role == "" { // It is not the label.
		l.makeFeature(l.time)
	}
	if l.options.Label == "" && l.options.LabelFile == "" {
		if err := l.chooseLabel(); err != nil {
			return err
		}
	}
	for _, j := range append(l.having(""), manyCategories...) {
		l.makeFeature(j)
	}
	l.restoreDates()
	l.restoreTexts()
	return l.restoreCounters(counters)
}

func (l *Layout) ignore(j int, reason string) {
	l.columns[j].Role, l.columns[j].Reason = dataset.Ignored, reason
}

// makeFeature makes a column a feature of the kind that its cells call for.
func (l *Layout) makeFeature(j int) {
	declared, p := l.declared(j), &l.profiles[j]
	if declared.Role == "" && p.cells() == 0 && !l.head.Complete {
		if l.survey == nil {
			l.fields[j].watch = watchExamples
		} else if found := l.survey.columns[j]; found != nil {
			*p = newProfile(found.examples, cmp.Or(p.mark, provenMark(found.examples)))
		}
	}
	holdsDates := declared.Dates != "" || declared.Role == "" && p.looksLikeDates()
	if holdsDates && l.makeDate(j) {
		return
	}
	if declared.Role == "" && p.prose() {
		l.columns[j].Role, l.columns[j].Reason = dataset.Text, ""
		return
	}
	role := dataset.Categorical
	if p.numeric() && (!declared.Text || !p.padded) {
		role = dataset.Numeric
	}
	l.columns[j].Role, l.columns[j].Reason = cmp.Or(declared.Role, role), ""
	l.fields[j].guessed = declared.Role == "" && !p.numeric()
}

// ignorePadding leaves out the empty columns without a name that a spreadsheet puts at the end of rows.
func (l *Layout) ignorePadding() {
	for j := len(l.columns) - 1; j >= 0 && l.head.Names[j] == "" && l.profiles[j].cells() == 0; j-- {
		if l.columns[j].Role == "" && l.declared(j).Role == "" {
			l.ignore(j, ReasonEmpty)
		}
	}
}

func (l *Layout) reasonToIgnore(j int) string {
	name, declared, p := l.head.Names[j], l.declared(j), &l.profiles[j]
	savedIndex := name == "" && j == 0 || indexName().MatchString(name)
	namedID := idName().MatchString(name) || p.unique() && !p.fractional && idEnding().MatchString(name)
	switch {
	case declared.Ignore != "":
		return declared.Ignore
	case certainLabel(name), declared.Err != nil, declared.List != "":
		return ""
	case p.cells() == 0 && l.head.Complete:
		return ReasonEmpty
	case declared.Role == "" && !l.isID(j) && p.looksLikeDates():
		return ReasonDates
	case l.head.Named && savedIndex && !p.fractional:
		return "a saved row index"
	case l.isID(j), l.head.Named && namedID:
		return reasonID
	case declared.Role != "":
		return ""
	case p.prose():
		return reasonProse
	case p.unique() && (!p.numeric() || declared.Text && p.padded):
		return reasonText
	}
	return ""
}

// judgeByAllRows takes back the columns of text that seemed unique only because the sample is short. It
// returns those that have too many categories to be the label, and leaves the others open.
func (l *Layout) judgeByAllRows() (manyCategories []int) {
	for _, j := range l.having(dataset.Ignored) {
		reason := l.columns[j].Reason
		textID := reason == reasonID && !l.isID(j) && !l.profiles[j].numeric() && !idName().MatchString(l.head.Names[j])
		if l.head.Complete || reason != reasonText && !textID {
			continue
		}
		if l.survey == nil {
			l.fields[j].watch = watchRepeats
			continue
		}
		found := l.survey.columns[j]
		switch {
		case found == nil || isUnique(found.distinct(), found.cells):
		case found.distinct() > dataset.MaxClasses:
			manyCategories = append(manyCategories, j)
		default:
			l.columns[j].Role, l.columns[j].Reason = "", ""
		}
	}
	return manyCategories
}

// ignoreCounters leaves out the columns that count 1, 2, 3, …, unless nothing else could be a feature. It
// returns those whose name does not mark them as ids.
func (l *Layout) ignoreCounters() (named []int) {
	needed := 1
	if l.options.NeedsLabels() && l.options.Label == "" {
		needed++
	}
	counters := slices.DeleteFunc(l.having(""), func(j int) bool {
		p := &l.profiles[j]
		serial := j == 0 && p.steps && p.cells() >= serialRows
		return !p.counts && !serial || IsLabelName(l.columns[j].Name)
	})
	usable := 0
	for _, column := range l.columns {
		if column.Role == "" || column.IsFeature() || column.Reason == ReasonDates || column.Reason == reasonProse {
			usable++
		}
	}
	if usable-len(counters) < needed {
		return nil
	}
	for _, j := range counters {
		l.ignore(j, reasonCounter)
		name := l.head.Names[j]
		if name != "" && !counterName().MatchString(name) || stepName().MatchString(name) {
			named = append(named, j)
		}
	}
	return named
}

// restoreCounters makes features of counters such as a day or a dose, unless the rows are sorted by
// their labels. A counter would then give the label away.
func (l *Layout) restoreCounters(counters []int) error {
	if len(counters) == 0 {
		return nil
	}
	order, final := l.labelOrder()
	l.needsOrder = !final && l.survey == nil
	for _, j := range counters {
		name := strconv.Quote(l.columns[j].Name)
		switch {
		case !order.sorted():
			l.makeFeature(j)
		case final && order.isQuantity():
			return option.Errorf("the column %s counts the rows, and the label rises or falls with it: "+
				"give %v if the rows were numbered after sorting, or %v if it is a cause", name, option.Ignore.Is(name), option.Features.Is(name))
		default:
			l.ignore(j, reasonCounter+", which are sorted by the label")
		}
	}
	return nil
}

// labelOrder returns what is known of the labels' order, and whether no further row can change it.
func (l *Layout) labelOrder() (_ *order, final bool) {
	if l.survey != nil && l.survey.order.rows > 0 {
		return &l.survey.order, true
	}
	var o order
	if l.options.LabelFile != "" {
		return &o, false
	}
	labels := l.having(dataset.Label)
	if len(labels) == 0 {
		return &o, true
	}
	for _, text := range l.head.column(labels[0], nil) {
		if !IsMissing(text) {
			value, isNumber := l.profiles[labels[0]].mark.Number(text)
			o.add(text, value, isNumber)
		}
	}
	return &o, l.head.Complete || o.rows > 0 && !o.sorted()
}
