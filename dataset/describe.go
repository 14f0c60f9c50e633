package dataset

import (
	"fmt"
	"strconv"
	"strings"
)

const listedItems = 12

// Describe returns a few lines on how the rows were read.
func (d *Dataset) Describe() []string {
	lines := []string{counted(d.Rows(), "row") + ", " + counted(d.Features(), "feature")}
	if d.Format != "" {
		lines[0] += " (" + d.Format + ")"
	}
	if d.Schema != nil {
		lines = append(lines, d.Schema.Describe()...)
	}
	return lines
}

// Describe returns a line each for the label, the weights and the ignored columns, where there are any.
func (s *Schema) Describe() []string {
	var lines []string
	for _, role := range []Role{Label, Weight, Ignored} {
		var items []string
		for _, column := range s.Columns {
			if column.Role == role && column.Reason != "" {
				items = append(items, column.Name+" ("+column.Reason+")")
			} else if column.Role == role {
				items = append(items, column.Name)
			}
		}
		lines = appendList(lines, string(role), items)
	}
	return lines
}

// Describe returns a line each for the columns that are encoded, filled, clipped, dropped and scaled,
// where there are any.
func (t *Transform) Describe() []string {
	var encoded, dated, texts, filled []string
	for j, cells := range t.saved.Filled {
		feature := t.encoder.features[j]
		fill := fmt.Sprintf("the mean, %.4g", t.saved.Fill[j])
		if feature.Role == Categorical {
			encoded, fill = append(encoded, fmt.Sprintf("%s (%d)", feature.Name, len(feature.Categories))), "no category"
		}
		if c := t.encoder.calendars[j]; c != nil {
			dated, fill = append(dated, feature.Name+" ("+c.describe()+")"), "the mean date"
		}
		if terms := t.encoder.terms[j]; terms != nil {
			texts, fill = append(texts, feature.Name+" ("+counted(len(terms.Terms), "term")+")"), "no words"
		}
		if cells > 0 {
			filled = append(filled, fmt.Sprintf("%s (%s with %s)", feature.Name, counted(cells, "cell"), fill))
		}
	}
	lines := appendList(nil, "encoded, a column for each category", encoded)
	lines = appendList(lines, "dates and times", dated)
	lines = appendList(lines, "text, by its words and pairs of words", texts)
	lines = appendList(lines, "filled", filled)
	lines = appendList(lines, "categories read alike", t.saved.Merged)
	var clipped, dropped []string
	for _, c := range t.saved.Scaling.Clips {
		clipped = append(clipped, fmt.Sprintf("%s (%s such as %.6g, to the range from %.6g to %.6g)",
			t.Name(c.Column), counted(c.Cells, "cell"), c.Example, c.Low, c.High))
	}
	for _, column := range t.saved.Scaling.Dropped {
		dropped = append(dropped, t.Name(column))
	}
	lines = appendList(lines, "wild cells, clipped", clipped)
	lines = appendList(lines, "constant, left out", dropped)
	return appendList(lines, "scaled", t.describeScaling())
}

func (t *Transform) describeScaling() []string {
	shifted, divided := "shifted and divided", "divided but not shifted"
	switch t.saved.Scale {
	case ScaleAuto, ScaleLearned:
		shifted, divided = "standardised", "divided by the largest magnitude"
	case ScaleStandard:
		shifted, divided = "standardised", "divided by the standard deviation"
	case ScaleMinMax:
		shifted, divided = "mapped onto [0, 1]", "divided by the range"
	case ScaleNone:
	}
	var shifts, divisions int
	for k, centre := range t.saved.Scaling.Centre {
		if centre != 0 {
			shifts++
		} else if t.saved.Scaling.Spread[k] != 1/t.saved.Weights.of(t.saved.Scaling.Columns[k]) {
			divisions++
		}
	}
	var parts []string
	if shifts > 0 {
		parts = append(parts, counted(shifts, "column")+" "+shifted)
	}
	if divisions > 0 {
		parts = append(parts, counted(divisions, "column")+" "+divided)
	}
	return parts
}

func appendList(lines []string, title string, items []string) []string {
	if len(items) == 0 {
		return lines
	}
	return append(lines, title+": "+listed(items))
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}

func listed(items []string) string {
	if len(items) > listedItems {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:listedItems], ", "), len(items)-listedItems)
	}
	return strings.Join(items, ", ")
}

func quoted(texts []string) []string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = strconv.Quote(text)
	}
	return items
}
