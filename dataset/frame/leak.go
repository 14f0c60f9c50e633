package frame

import (
	"math"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

// checkLeak refuses to train on labels that are kept apart, if their own column has stayed among the features.
// That column has their name, or their cells.
func (t *Table) checkLeak(options dataset.Options) error {
	if t.Labels == nil || options.Like != nil || options.Predicting {
		return nil
	}
	settled := slices.Concat(options.Ignore, options.Features, []string{options.Weight, options.Group})
	position := 0
	for j := range t.Columns {
		c := &t.Columns[j]
		for element := range c.width() {
			position++
			name := tidy(c.Name)
			hasName := name != "" && name == tidy(t.Labels.Name)
			isList := c.Length > 0 && !t.isArray
			if c.Index || isList || !hasName && !t.copiesLabels(c, element) {
				continue
			}
			if t.Unnamed {
				name = dataset.PositionName(position - 1)
			}
			if slices.Contains(dataset.Find([]string{name}, settled...), 0) {
				continue
			}
			name = lines.Quote(name)
			return option.Invalid(option.Label, "%s holds the labels, and would give them away: drop it, or give %v or %v; "+
				"to learn from it all the same, give %v", name, option.Label.Is(name), option.Ignore.Is(name), option.Features.Is(name))
		}
	}
	return nil
}

// copiesLabels reports whether a column, or one element of its lists, equals the labels in every row.
func (t *Table) copiesLabels(c *Column, element int) bool {
	if t.Rows < label.LeastCopiedRows {
		return false
	}
	readLabel, labels := t.Labels.cells(false)
	readCell, cells := c.cells(false)
	if labels == 0 || cells == 0 {
		return false
	}
	for row := range t.Rows {
		value, labelText := cellAt(t.Labels, readLabel, row, 0)
		cell, text := cellAt(c, readCell, row, element)
		bothMissing := math.IsNaN(value) && math.IsNaN(cell)
		if text != labelText || text == "" && cell != value && !bothMissing {
			return false
		}
	}
	return true
}

// cellAt returns a row's cell as a cellReader does. A missing one is NaN.
func cellAt(c *Column, read cellReader, row, element int) (float64, string) {
	if place := c.place(row); place >= 0 {
		return read(place + element)
	}
	return math.NaN(), ""
}
