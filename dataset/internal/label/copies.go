package label

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

const (
	// LeastCopiedRows is the fewest rows on which a column is taken for a copy of the labels. Fewer may agree by chance.
	LeastCopiedRows = 30
	// leastRepeats is how many rows a label needs on average for a column to be seen to follow it. As many must
	// differ from the commonest label.
	leastRepeats = 5
)

// CopyFinder looks for features that give the labels of training rows away. It judges by the first chunk that has
// enough rows and labels. The zero value is ready for use.
type CopyFinder struct{ judged bool }

// Notices returns one for each feature that equals the labels, or that is their classes under other names.
func (f *CopyFinder) Notices(d *dataset.Dataset, options *dataset.Options) (notices []string) {
	forTraining := !options.Unlabelled && !options.Predicting && options.Like == nil
	if f.judged || !forTraining || d.Schema == nil || d.Labels == nil || d.Rows() < LeastCopiedRows {
		return nil
	}
	firstRows, varied := firstRowsOfClasses(d.Labels)
	if !varied {
		return nil
	}
	f.judged = true

	feature := -1
	for position, column := range d.Schema.Columns {
		if !column.IsFeature() {
			continue
		}
		feature++
		cell := func(row int) float64 { return cellAt(d, row, feature) }
		copies := column.Role == dataset.Numeric && equalsLabels(cell, d.Labels) || renamesClasses(cell, d.Labels, firstRows)
		if !copies || isNamed(column.Name, position, options.Features) {
			continue
		}
		name := lines.Quote(column.Name)
		notices = append(notices, options.Spelling.Text(option.Textf(
			"the column %s copies the label, so a model would learn little else: give %v to leave it out, or %v if it is meant",
			name, option.Ignore.Is(name), option.Features.Is(name))))
	}
	return notices
}

// firstRowsOfClasses returns the first row of each label, or nil if they repeat too rarely to be classes. It
// reports whether they vary enough that no column would follow them by chance.
func firstRowsOfClasses(labels *dataset.Labels) (firstRows map[float64]int, varied bool) {
	mostClasses := min(dataset.MaxClasses, labels.Len()/leastRepeats)
	firstRows, counts := map[float64]int{}, map[float64]int{}
	for row, value := range labels.Values {
		counts[value]++
		if counts[value] == 1 {
			firstRows[value] = row
		}
		if len(counts) > mostClasses {
			return nil, true
		}
	}
	commonest := slices.Max(slices.Collect(maps.Values(counts)))
	return firstRows, labels.Len()-commonest >= leastRepeats
}

// cellAt returns a cell of a feature. A missing one is infinite, as no other is.
func cellAt(d *dataset.Dataset, row, feature int) float64 {
	if d.Missing != nil && d.Missing.At(row, feature) != 0 {
		return math.Inf(1)
	}
	return d.X.At(row, feature)
}

func equalsLabels(cell func(row int) float64, labels *dataset.Labels) bool {
	if !labels.Numeric() {
		return false
	}
	for row, value := range labels.Values {
		if cell(row) != value {
			return false
		}
	}
	return true
}

// renamesClasses reports whether each class has one cell in all its rows, which no other class has.
func renamesClasses(cell func(row int) float64, labels *dataset.Labels, firstRows map[float64]int) bool {
	if firstRows == nil {
		return false
	}
	taken := map[float64]bool{}
	for _, row := range firstRows {
		if taken[cell(row)] {
			return false
		}
		taken[cell(row)] = true
	}
	for row, value := range labels.Values {
		if cell(row) != cell(firstRows[value]) {
			return false
		}
	}
	return true
}

// isNamed reports whether a column is among those given, by its name or by its number from 1.
func isNamed(name string, position int, given []string) bool {
	return slices.Contains(dataset.Find([]string{name}, given...), 0) || slices.Contains(given, strconv.Itoa(position+1))
}
