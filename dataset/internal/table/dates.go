package table

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/internal/dates"
	"gputrain/option"
)

const reasonDateOrder = "dates whose day and month are in doubt"

// parseDateOrder returns the order that Options.DateOrder names, if it names one.
func parseDateOrder(name string) (string, error) {
	switch dates.Order(name) {
	case "", "auto":
		return "", nil
	case dates.DayFirst, dates.MonthFirst:
		return name, nil
	}
	return "", option.Invalid(option.DateOrder, "%v is dmy or mdy, not %q", option.DateOrder, name)
}

func lacksDate(text string) bool { return IsMissingNumber(text) || dates.IsMissing(text) }

// dateSample is what some cells show when they are read as dates.
type dateSample struct {
	evidence dates.Evidence
	cells    int
	kinds    map[dates.Kind]int
}

func sampleDates(cells []string, layout string) *dateSample {
	s := &dateSample{kinds: map[dates.Kind]int{}}
	declared := dates.Parser{Layout: layout}
	for _, text := range cells {
		if lacksDate(text) {
			continue
		}
		kind := dates.Malformed
		if layout != "" {
			_, kind = declared.Parse(text)
		}
		if kind == dates.Malformed {
			kind = s.evidence.Add(text)
		}
		s.cells++
		s.kinds[kind]++
		if s.cells == patternCells && s.kinds[dates.Malformed] == s.cells {
			break
		}
	}
	return s
}

// role returns Date or TimeOfDay if nine cells in ten are such, and otherwise no role.
func (s *dateSample) role() dataset.Role {
	for _, role := range []dataset.Role{dataset.Date, dataset.TimeOfDay} {
		if s.cells > 0 && 10*s.kinds[dateKind(role)] >= 9*s.cells {
			return role
		}
	}
	return ""
}

func dateKind(role dataset.Role) dates.Kind {
	if role == dataset.TimeOfDay {
		return dates.TimeOfDay
	}
	return dates.Date
}

// looksLikeDates reports whether a column of words holds dates or times. A few that repeat and could be
// something else, such as 2019-20 or 16:10, make good categories.
func (p *profile) looksLikeDates() bool {
	if len(p.words) <= p.numbers {
		return false
	}
	if p.mostWordsMatch(dateOrTime()) {
		return true
	}
	varied := p.distinct() > fewValues || p.unique()
	return varied && sampleDates(p.words[:min(len(p.words), patternCells)], "").role() != ""
}

// restoreDates makes features of the dates and times that were set aside while the label was chosen.
func (l *Layout) restoreDates() {
	for _, j := range l.having(dataset.Ignored) {
		switch {
		case l.columns[j].Reason != ReasonDates || l.isID(j):
		case l.profiles[j].cells() == 0 && l.head.Complete:
			l.ignore(j, ReasonEmpty)
		case !l.makeDate(j):
			l.ignore(j, "dates or times in a form that cannot be read")
		}
	}
}

// makeDate gives a column of dates or times its role, and reports whether it could read them. It leaves
// the column out if the order of day and month is in doubt.
func (l *Layout) makeDate(j int) bool {
	column, declared := &l.columns[j], l.declared(j)
	cells := l.head.column(j, nil)
	var found *findings
	if l.survey != nil {
		found = l.survey.columns[j]
	}
	if found != nil {
		cells = append(cells, found.examples...)
	}
	sample := sampleDates(cells, declared.DateLayout)
	role := sample.role()
	if sample.cells == 0 && !l.head.Complete {
		role = declared.Dates
	}
	if role == "" {
		return false
	}
	if found != nil {
		sample.evidence.Merge(&found.dates)
	}
	order, certain := sample.evidence.Order()
	if certain || l.options.DateOrder != "" {
		column.Role, column.Reason, column.DateOrder = role, "", cmp.Or(l.options.DateOrder, string(order))
		return true
	}
	l.ignore(j, reasonDateOrder)
	l.layoutNotices = append(l.layoutNotices, l.options.Spelling.Text(option.Textf("the column %s is left out, since %v",
		lines.Quote(column.Name), orderInDoubt("its dates"))))
	if l.survey == nil && !l.head.Complete {
		l.fields[j].watch = watchDateOrder
	}
	return true
}

func orderInDoubt(subject string) error {
	return option.Errorf("the order of day and month in %s is in doubt (%v or %v settles it)",
		subject, option.DateOrder.Is(dates.DayFirst), option.DateOrder.Is(dates.MonthFirst))
}

// followDates reads a model's column of dates in the order of its training table. It refuses a column that
// holds something else.
func (l *Layout) followDates(j int) error {
	column := &l.columns[j]
	cells := l.head.column(j, nil)
	sample := sampleDates(cells, l.declared(j).DateLayout)
	if 2*sample.kinds[dateKind(column.Role)] < sample.cells {
		example := cells[slices.IndexFunc(cells, func(text string) bool { return !lacksDate(text) })]
		return fmt.Errorf("the model needs a %s in the column %s, but most of its cells hold none; the first is %s",
			column.Role, lines.Quote(column.Name), lines.Quote(example))
	}
	proven, _ := sample.evidence.Order()
	column.DateOrder = cmp.Or(l.options.DateOrder, l.trained[j].DateOrder, string(proven))
	return nil
}

// addDate takes a cell that is no date as missing, unless another order of day and month would make it one.
func (b *Builder) addDate(column int, text string) error {
	f, role := &b.layout.fields[column], b.layout.columns[column].Role
	if lacksDate(text) {
		b.missing.Add(f.feature, 1)
		return nil
	}
	parser := b.dateParsers[column]
	seconds, kind := parser.Parse(text)
	if kind == dateKind(role) {
		b.rows.Add(f.feature, seconds)
		return nil
	}
	if kind == dates.Malformed && new(dates.Evidence).Add(text) == dateKind(role) {
		if parser.Order == "" {
			return orderInDoubt(lines.Quote(text))
		}
		return option.Errorf("%s is no date in the order %s: correct it, or give the column's order with %v",
			lines.Quote(text), parser.Order, option.DateOrder)
	}
	b.missing.Add(f.feature, 1)
	b.block.malformed.add(malformedCells{column: column, count: 1, line: b.line, text: lines.Quote(text)})
	return nil
}

// Moment takes a cell of a Dated column, as Text would take it written out.
func (b *Builder) Moment(column int, t time.Time) error {
	seconds, ok := dates.Seconds(t)
	if !ok {
		return b.Text(column, t.Format(MomentLayout))
	}
	b.rows.Add(b.layout.fields[column].feature, seconds)
	return nil
}

// malformedCells counts the cells of a column of dates that hold none, and tells of the first.
type malformedCells struct {
	column, count, line int
	text                string
}

type malformedDates []malformedCells

func (m *malformedDates) add(more ...malformedCells) {
	for _, cells := range more {
		k := slices.IndexFunc(*m, func(known malformedCells) bool { return known.column == cells.column })
		if k < 0 {
			*m = append(*m, cells)
		} else {
			(*m)[k].count += cells.count
		}
	}
}

// noteMalformedDates adds a notice for each column that has such cells in the blocks.
func (p *pass) noteMalformedDates(blocks []*Block) {
	var all malformedDates
	for _, b := range blocks {
		all.add(b.malformed...)
	}
	for _, cells := range all {
		column := &p.columns[cells.column]
		p.notices = append(p.notices, fmt.Sprintf("cells of %s that hold no %s are taken as missing: %d, the first at %s %d (%s)",
			lines.Quote(column.Name), column.Role, cells.count, p.head.place(), cells.line, cells.text))
	}
}
