// Package report turns the library's results into text for a person and keys for a program.
package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Report is a command's result, as keys for a program and as lines for a person.
type Report struct {
	Keys  map[string]any
	Lines []string
}

// Set adds a key.
func (r *Report) Set(key string, value any) {
	if r.Keys == nil {
		r.Keys = map[string]any{}
	}
	r.Keys[key] = value
}

// Linef adds a line.
func (r *Report) Linef(format string, arguments ...any) {
	r.Lines = append(r.Lines, fmt.Sprintf(format, arguments...))
}

// addTable adds an empty line, and rows of cells in right-aligned columns.
func (r *Report) addTable(rows [][]any) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, cell, "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // A strings.Builder takes every write.
	r.Lines = append(r.Lines, "\n"+strings.TrimSuffix(text.String(), "\n"))
}
