package table

import (
	"cmp"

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
