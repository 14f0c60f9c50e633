package output

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/model"
)

// RowWriter writes a line for each prediction: the label alone, or, with more columns, CSV under a
// header.
type RowWriter struct {
	model *model.Model
	out   io.Writer
	table *csv.Writer
	// quoted makes CSV of a single column too: the file is named for a spreadsheet, or a label has lines.
	quoted  bool
	started bool
	cells   []string
}

// NewTable returns a writer of TSV if the path ends in .tsv, and otherwise of CSV.
func NewTable(out io.Writer, path string) *csv.Writer {
	table := csv.NewWriter(out)
	if Extension(path) == ".tsv" {
		table.Comma = '\t'
	}
	return table
}

// NewRowWriter returns a RowWriter for the file at path, whose name says which format it has.
func NewRowWriter(out io.Writer, path string, m *model.Model) *RowWriter {
	w := &RowWriter{model: m, out: out, table: NewTable(out, path)}
	extension := Extension(path)
	w.quoted = extension == ".csv" || extension == ".tsv" || strings.ContainsAny(strings.Join(m.Classes.Names, ""), "\r\n")
	return w
}

// Write writes a batch of predictions, behind their ids if there are any.
func (w *RowWriter) Write(batch *model.Predictions, ids []dataset.IDColumn) error {
	columns := len(ids) > 0 || batch.Probabilities != nil || batch.Scores != nil
	if !columns && !w.quoted {
		var text []byte
		for row := range batch.Rows() {
			text = append(append(text, w.label(batch, row)...), '\n')
		}
		_, err := w.out.Write(text)
		return err
	}
	if columns && !w.started {
		if err := w.table.Write(w.header(batch, ids)); err != nil {
			return err
		}
	}
	w.started = true
	for row := range batch.Rows() {
		if err := w.table.Write(w.record(batch, ids, row)); err != nil {
			return err
		}
	}
	w.table.Flush()
	return w.table.Error()
}

func (w *RowWriter) label(batch *model.Predictions, row int) string {
	if batch.Classes == nil {
		return formatNumber(batch.Values[row])
	}
	return w.model.Classes.Names[batch.Classes[row]]
}

func (w *RowWriter) header(batch *model.Predictions, ids []dataset.IDColumn) (names []string) {
	names = append(names, "prediction")
	if batch.Probabilities != nil {
		for _, class := range w.model.Classes.Names {
			names = append(names, "probability_"+class)
		}
	}
	if batch.Scores != nil {
		for _, score := range w.model.ScoreNames() {
			names = append(names, "decision_"+score)
		}
	}
	for place, column := range ids {
		name := asText(cmp.Or(column.Name, "id"))
		for slices.Contains(names, name) {
			name += "_id"
		}
		names = slices.Insert(names, place, name)
	}
	return names
}

func (w *RowWriter) record(batch *model.Predictions, ids []dataset.IDColumn, row int) []string {
	w.cells = w.cells[:0]
	for _, column := range ids {
		w.cells = append(w.cells, asText(column.Cells[row]))
	}
	w.cells = append(w.cells, asText(w.label(batch, row)))
	for _, numbers := range [][]float64{batch.Probabilities, batch.Scores} {
		width := len(numbers) / batch.Rows()
		for _, number := range numbers[row*width:][:width] {
			w.cells = append(w.cells, formatNumber(number))
		}
	}
	return w.cells
}

func formatNumber(number float64) string {
	var buffer [32]byte
	if size := max(number, -number); size >= 1e-4 && size < 1e15 {
		return string(strconv.AppendFloat(buffer[:0], number, 'f', -1, 64))
	}
	return string(strconv.AppendFloat(buffer[:0], number, 'g', -1, 64))
}

// asText puts an apostrophe before a cell that a spreadsheet would run as a formula. Numbers, and
// signs on their own, are left as they are.
func asText(cell string) string {
	if start := strings.TrimLeft(cell, " \t\r\n"); len(start) > 1 && strings.ContainsAny(start[:1], "=+-@") {
		if number, err := strconv.ParseFloat(start, 64); err != nil || math.IsInf(number, 0) {
			return "'" + cell
		}
	}
	return cell
}
