package main

import (
	"encoding/csv"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"gputrain/model"
)

// rowWriter writes a line for each prediction: the label alone, or, with more columns, CSV under a
// header.
type rowWriter struct {
	model   *model.Model
	out     io.Writer
	table   *csv.Writer
	sheet   bool // the file's name says that it is for a spreadsheet
	started bool
	cells   []string
}

func newRowWriter(out io.Writer, path string, m *model.Model) *rowWriter {
	w := &rowWriter{model: m, out: out, table: csv.NewWriter(out)}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".tsv":
		w.sheet, w.table.Comma = true, '\t'
	case ".csv":
		w.sheet = true
	}
	return w
}

func (w *rowWriter) write(batch *model.Predictions, ids []string) error {
	columns := len(ids) > 0 || batch.Probabilities != nil || batch.Scores != nil
	if columns && !w.started {
		if err := w.table.Write(w.header(batch, len(ids) > 0)); err != nil {
			return err
		}
	}
	w.started = true
	for row := range batch.Rows() {
		var label string
		if batch.Classes != nil {
			label = w.model.Classes.Names[batch.Classes[row]]
		} else {
			label = formatNumber(batch.Values[row])
		}
		var err error
		if columns || w.sheet || strings.ContainsAny(label, "\r\n") {
			err = w.table.Write(w.record(batch, ids, row, label))
		} else {
			w.table.Flush()
			_, err = io.WriteString(w.out, label+"\n")
		}
		if err != nil {
			return err
		}
	}
	w.table.Flush()
	return w.table.Error()
}

func (w *rowWriter) header(batch *model.Predictions, withIDs bool) (names []string) {
	if withIDs {
		names = append(names, "id")
	}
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
	return names
}

func (w *rowWriter) record(batch *model.Predictions, ids []string, row int, label string) []string {
	w.cells = w.cells[:0]
	if len(ids) > 0 {
		w.cells = append(w.cells, asText(ids[row]))
	}
	w.cells = append(w.cells, asText(label))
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
		if _, err := parseNumber(start); err != nil {
			return "'" + cell
		}
	}
	return cell
}
