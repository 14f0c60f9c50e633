package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/internal/dates"
	"gputrain/option"
)

// extraColumns are the columns that rows carry beside their features, whatever other use those have.
type extraColumns struct {
	ids         []int
	group, time int          // −1 for none
	timeParser  dates.Parser // each builder takes a copy
}

// extras holds the cells of those columns, for one row or for many.
type extras struct {
	ids    []string // by row, then by column
	groups []string
	times  []float64
}

// resolveExtras finds the extra columns. It follows the options that give columns their roles.
func (l *Layout) resolveExtras() error {
	ids, idErr := l.resolve(option.ID, l.options.ID...)
	groups, groupErr := l.resolve(option.Group, l.options.Group)
	times, timeErr := l.resolve(option.Time, l.options.Time)
	l.extraColumns = extraColumns{ids: ids, group: append(groups, -1)[0], time: append(times, -1)[0]}
	for _, j := range slices.Concat(ids, groups, times) {
		l.fields[j].extra = true
	}
	if l.group >= 0 && l.columns[l.group].Role == "" && !slices.Contains(l.kept, l.group) {
		l.ignore(l.group, "it holds the groups")
	}
	l.settleTimeParser()
	return errors.Join(idErr, groupErr, timeErr)
}

func (l *Layout) isID(column int) bool { return slices.Contains(l.ids, column) }

// takeExtra notes the current row's cell of an extra column.
func (b *Builder) takeExtra(column int, text string) (err error) {
	l := b.layout
	for place, id := range l.ids {
		if id == column {
			b.extras.ids[place] = strings.Clone(text)
		}
	}
	if column == l.group {
		if text == "" {
			return errors.New("the row has no group")
		}
		b.extras.groups[0] = strings.Clone(text)
	}
	if column == l.time {
		b.extras.times[0], err = b.parseTime(text)
	}
	return err
}

// parseTime reads a cell of the column of times: a number, or a date or a time as seconds.
func (b *Builder) parseTime(text string) (float64, error) {
	if number, ok := b.layout.profiles[b.layout.time].mark.Number(text); ok {
		return number, nil
	}
	seconds, kind := b.timeParser.Parse(text)
	switch {
	case kind != dates.Malformed:
		return seconds, nil
	case lacksDate(text):
		return 0, errors.New("the row has no time")
	case b.timeParser.Order == "" && new(dates.Evidence).Add(text) != dates.Malformed:
		return 0, orderInDoubt(lines.Quote(text))
	}
	return 0, fmt.Errorf("%s is neither a number nor a date", lines.Quote(text))
}

// settleTimeParser decides how the column of times is read, whether or not it is a feature.
func (l *Layout) settleTimeParser() {
	if l.time < 0 {
		return
	}
	layout := l.declared(l.time).DateLayout
	proven, _ := sampleDates(l.head.column(l.time, nil), layout).evidence.Order()
	l.timeParser = dates.Parser{Order: cmp.Or(dates.Order(l.options.DateOrder), proven), Layout: layout}
}

// newExtras returns room for the extras of one row.
func (l *Layout) newExtras() extras {
	row := extras{ids: make([]string, len(l.ids))}
	if l.group >= 0 {
		row.groups = make([]string, 1)
	}
	if l.time >= 0 {
		row.times = make([]float64, 1)
	}
	return row
}

func (e *extras) add(more *extras) {
	e.ids = append(e.ids, more.ids...)
	e.groups = append(e.groups, more.groups...)
	e.times = append(e.times, more.times...)
}

// attachExtras gives a chunk the extras of its blocks.
func (l *Layout) attachExtras(d *dataset.Dataset, blocks []*Block) {
	var all extras
	for _, block := range blocks {
		all.add(&block.extras)
	}
	d.Groups, d.Times = all.groups, all.times
	for place, j := range l.ids {
		var column dataset.IDColumn
		if l.head.Names[j] != "" {
			column.Name = l.columns[j].Name
		}
		for at := place; at < len(all.ids); at += len(l.ids) {
			column.Cells = append(column.Cells, all.ids[at])
		}
		d.IDs = append(d.IDs, column)
	}
}
