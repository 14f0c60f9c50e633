package table

import (
	"cmp"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

// parseMark returns the mark that Options.Decimal or Column.Decimal names.
func parseMark(name string) (Mark, error) {
	switch name {
	case "", "auto":
		return UnknownMark, nil
	case "point", ".":
		return PointMark, nil
	case "comma", ",":
		return CommaMark, nil
	}
	return 0, option.Invalid(option.Decimal, "%v is point or comma, not %q", option.Decimal, name)
}

func (m Mark) name() string { return [...]string{PointMark: "point", CommaMark: "comma"}[m] }

// marks returns each column's decimal mark. Unless one is given, the first of these decides: what the
// column's cells prove, a mark that the table's other columns prove against the model's, the mark that
// the model remembers, and what the other columns prove.
func (l *Layout) marks(given Mark) []Mark {
	proven, remembered := make([]Mark, len(l.columns)), make([]Mark, len(l.columns))
	var all, changed votes // of columns
	var cells []string
	for j := range proven {
		if given != UnknownMark || l.declared(j).Role != "" {
			continue
		}
		cells = l.head.column(j, cells[:0])
		proven[j] = provenMark(cells)
		all[proven[j]]++
		if trained := l.trained[j]; trained != nil {
			remembered[j], _ = parseMark(trained.Decimal) // A name that is not known is no mark.
		}
		if remembered[j] != UnknownMark && remembered[j] != proven[j] {
			changed[proven[j]]++
		}
	}
	for j := range proven {
		switch declared := l.declared(j); {
		case declared.Binary:
		case declared.Role != "":
			proven[j] = given
		default:
			proven[j] = cmp.Or(given, proven[j], changed.unanimous(), remembered[j], all.unanimous(), l.head.Mark)
		}
	}
	return proven
}

// checkPoints refuses a column of numbers such as 1.250 if nothing proves its mark, and there is a sign
// that the point groups thousands.
func (l *Layout) checkPoints() error {
	var cells []string
	for _, j := range l.having(dataset.Numeric, dataset.Label, dataset.Weight) {
		p, declared := &l.profiles[j], l.declared(j)
		if p.mark != UnknownMark || !p.fractional || declared.Role != "" || l.columns[j].Verbatim {
			continue
		}
		cells = l.head.column(j, cells[:0])
		withPoint := slices.IndexFunc(cells, func(text string) bool { return strings.Contains(text, ".") && IsNumber(text) })
		// Whoever writes the fraction 1.250 writes 800 as 800.000.
		endsInZero := slices.ContainsFunc(cells, func(text string) bool { return strings.Contains(text, ".") && strings.HasSuffix(text, "0") })
		hasInteger := slices.ContainsFunc(cells, func(text string) bool { return text != "0" && !strings.Contains(text, ".") && IsNumber(text) })
		if withPoint >= 0 && (l.head.Semicolons || endsInZero && hasInteger) {
			return option.Errorf("in %s, %v", lines.Quote(l.columns[j].Name), markInDoubt(cells[withPoint]))
		}
	}
	return nil
}

func markInDoubt(text string) error {
	return option.Errorf("the decimal mark of %s is in doubt (%v or %v settles it)",
		lines.Quote(text), option.Decimal.Is("point"), option.Decimal.Is("comma"))
}

// provenMark returns the mark that most of the cells prove, if any does.
func provenMark(cells []string) Mark {
	var v votes
	for _, text := range cells {
		v[markOf(text)]++
	}
	return v.majority()
}

// votes counts, by Mark, the cells or the columns that prove it.
type votes [3]int

func (v votes) majority() Mark {
	switch {
	case v[CommaMark] > v[PointMark]:
		return CommaMark
	case v[PointMark] > 0:
		return PointMark
	}
	return UnknownMark
}

func (v votes) unanimous() Mark {
	if v[PointMark] > 0 && v[CommaMark] > 0 {
		return UnknownMark
	}
	return v.majority()
}
