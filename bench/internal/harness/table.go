package harness

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Table is a titled grid of text. It prints as aligned Markdown.
type Table struct {
	Title  string
	Header []string
	Labels int // leading columns that are aligned to the left
	Rows   [][]string
	Notes  []string
}

// Add appends a row, which may be shorter than the header.
func (t *Table) Add(cells ...string) {
	t.Rows = append(t.Rows, append(cells, make([]string, len(t.Header)-len(cells))...))
}

func (t Table) String() string {
	widths := make([]int, len(t.Header))
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		for column, cell := range row {
			widths[column] = max(2, widths[column], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for column, width := range widths {
		rule[column] = strings.Repeat("-", width)
		if column >= t.Labels {
			rule[column] = rule[column][1:] + ":"
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n", t.Title)
	for _, row := range append([][]string{t.Header, rule}, t.Rows...) {
		for column, cell := range row {
			width := widths[column]
			if column < t.Labels {
				width = -width
			}
			fmt.Fprintf(&text, "| %*s ", width, strings.ReplaceAll(cell, "|", `\|`))
		}
		text.WriteString("|\n")
	}
	if len(t.Notes) > 0 {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(t.Notes, "\n"))
	}
	return text.String()
}

// Figure prints a measurement to three significant digits, without an exponent. Zero, which stands
// for one that was not taken, prints as nothing.
func Figure(value float64) string {
	if value == 0 {
		return ""
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', max(0, decimals), 64)
}

// Quotient prints a/b, or nothing if either was not measured.
func Quotient(a, b float64) string {
	if b == 0 {
		return ""
	}
	return Figure(a / b)
}
