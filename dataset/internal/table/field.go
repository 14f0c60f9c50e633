package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

// field is what reading a cell needs to know about its column.
type field struct {
	use     use
	feature int // the column of X
	mark    Mark
	symbol  string // the currency or per cent sign that its numbers may have
	watch   watch
	extra   bool // it is one of the extraColumns

	guessed  bool     // its cells are categories only because the sample has words
	declared bool     // only an empty cell is missing
	verbatim bool     // labels are classes by their text
	known    []string // categories of training that look like marks of a missing cell
	numbers  bool     // the labels are numbers
	quantity bool     // the labels are so many numbers that a word among them is a mistake
}

type use uint8

const (
	skipped use = iota
	numberUse
	categoryUse
	dateUse
	textUse
	labelUse
	weightUse
)

// setFields works out how to read each column, now that it has its role.
func (l *Layout) setFields() error {
	for j := range l.columns {
		column := &l.columns[j]
		if column.Role == dataset.Ignored {
			column.Name = strings.ToValidUTF8(column.Name, "?")
			continue
		}
		if err := errors.Join(l.declared(j).Err, lines.CheckText(column.Name)); err != nil {
			return fmt.Errorf("column %s: %w", lines.Quote(column.Name), err)
		}
		if column.HoldsDates() && l.trained[j] != nil {
			if err := l.followDates(j); err != nil {
				return err
			}
		}
		l.setField(j)
	}
	if l.features == 0 && !l.inDoubt() {
		return l.noFeatures()
	}
	return nil
}

func (l *Layout) noFeatures() error {
	schema := dataset.Schema{Columns: l.columns}
	reasons := strings.Join(append(schema.Describe(), l.layoutNotices...), "; ")
	return option.Errorf("no column is left as a feature (%s); %v or %v keeps one", reasons, option.Features, option.TextColumns)
}

func (l *Layout) setField(j int) {
	column, f, p := &l.columns[j], &l.fields[j], &l.profiles[j]
	f.mark = p.mark
	if column.Role == dataset.Categorical || column.Role == dataset.Label {
		l.setCategories(j)
	}
	if len(p.words) > 0 && !f.declared && p.mostWordsMatch(decoratedNumber()) {
		f.symbol = symbolIn(p.words[0])
	}
	switch column.Role {
	case dataset.Numeric:
		f.use = numberUse
	case dataset.Categorical:
		f.use = categoryUse
	case dataset.Date, dataset.TimeOfDay:
		f.use = dateUse
	case dataset.Text:
		f.use = textUse
	case dataset.Label:
		f.use, l.label = labelUse, j
		f.numbers = !f.verbatim && p.numbers > len(p.words)
		f.quantity = f.numbers && p.distinctNumbers > fewValues && p.numeric()
	case dataset.Weight:
		f.use, l.weighted = weightUse, true
	case dataset.Ignored:
	}
	if column.IsFeature() {
		f.feature = l.features
		l.features++
	}
	if column.Role == dataset.Numeric || f.numbers {
		column.Decimal = f.mark.name()
	}
	if l.trained[j] == nil || l.trained[j].Unit != "" {
		column.Unit = l.declared(j).Unit
	}
}

// setCategories decides whether the cells of a column of categories or labels are kept as written.
func (l *Layout) setCategories(j int) {
	column, f, declared := &l.columns[j], &l.fields[j], l.declared(j)
	isLabel := column.Role == dataset.Label
	stringClasses := isLabel && declared.Text && !l.profiles[j].quantity()
	f.declared = declared.Role == dataset.Categorical || stringClasses
	switch trained := l.trained[j]; {
	case trained != nil:
		column.Verbatim = trained.Verbatim
		if trained.Verbatim {
			f.known = slices.DeleteFunc(slices.Clone(trained.Categories), func(name string) bool { return !IsMissing(name) })
		}
		f.declared = declared.Role == dataset.Categorical || stringClasses && trained.Verbatim
	case column.Verbatim: // The user has said so, which settles NA but not the other marks.
		f.known = []string{"NA"}
	default:
		column.Verbatim = f.declared
	}
	f.verbatim = column.Verbatim
}

// Numeric reports whether a column's cells are needed as numbers alone, so that a zero can be left out
// of a row.
func (l *Layout) Numeric(column int) bool {
	return l.fields[column].use == numberUse && l.fields[column].watch == unwatched && !l.fields[column].extra
}

// Dated reports whether a column's cells are needed as dates alone, so that Builder.Moment can take them.
func (l *Layout) Dated(column int) bool {
	return l.columns[column].Role == dataset.Date && l.fields[column].watch == unwatched && !l.fields[column].extra
}

// Skipped reports whether a column need not be read.
func (l *Layout) Skipped(column int) bool {
	return l.fields[column].use == skipped && l.fields[column].watch == unwatched && !l.fields[column].extra
}

// Unit returns the unit in which a column is to be read, or nothing for the file's own.
func (l *Layout) Unit(column int) string { return l.columns[column].Unit }

// HasLabels reports whether a column holds labels.
func (l *Layout) HasLabels() bool { return l.label >= 0 }
