package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
	"gputrain/option"
)

const (
	maxPreamble   = 100  // rows of titles and the like above the data
	maxSample     = 5000 // rows
	rowsPerHeader = 50   // at least, in files that were joined
)

// record is a row that is not blank, with its place in the text.
type record struct {
	cells       []string
	offset, end int
	broken      bool // by a quote, in the last of these cells
}

// top is the first rows of a file.
type top struct {
	records []record
	columns int
	numeric []bool // by column, as the later rows show
	like    *dataset.Schema
}

// readHead returns the head of the table, and the part of start from the first row of data on.
func (p *parser) readHead(start lines.Block, name string, options dataset.Options) (*table.Head, lines.Block, error) {
	fault := func(err error) (*table.Head, lines.Block, error) {
		return nil, start, &dataset.PlaceError{File: name, Err: err}
	}
	if bytes.Count(start.Text, []byte{p.separator}) > (table.MaxColumns+8*lines.BlockBytes)*bytes.Count(start.Text, []byte{'\n'}) {
		return fault(table.ErrTooWide)
	}
	t := newTop(p.sample(start.Text), options.Like)
	if len(t.records) == 0 {
		return fault(dataset.ErrEmpty)
	}
	header, first, err := t.split(options.Header)
	if err != nil {
		return fault(err)
	}
	head := &table.Head{File: name, Format: "CSV", Names: make([]string, t.columns), Named: header >= 0,
		Complete: start.Last && len(t.records) < maxSample}
	if p.separator == ',' { // Whoever separates fields with commas and quotes "1,234" means thousands.
		head.Mark = table.PointMark
	}
	head.Semicolons = p.separator == ';'
	lineOf := func(k int) int { return start.Line + bytes.Count(start.Text[:t.records[k].offset], []byte{'\n'}) }
	if head.Named {
		head.Names = t.names(t.records[header].cells)
		if cells := t.records[header].cells; slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && !table.IsNumber(cell) }) {
			p.header = cells
		}
	}
	var skipped []string
	for k := range first {
		if k != header {
			skipped = append(skipped, fmt.Sprint(lineOf(k)))
		}
	}
	if skipped != nil {
		head.Notices = []string{"text above the data is skipped, in line " + strings.Join(skipped, ", ")}
	}
	for _, r := range t.records[first:] {
		if len(r.cells) == t.columns && !p.repeatsHeader(r.cells) {
			head.Sample = append(head.Sample, r.cells)
		}
	}
	body := start
	if first > 0 { // Empty rows may come before the first record of data.
		body.Text = start.Text[t.records[first-1].end:]
		body.Line += bytes.Count(start.Text[:t.records[first-1].end], []byte{'\n'})
	}
	if first == len(t.records) {
		if !p.predicting || !bytes.ContainsRune(body.Text, rune(p.separator)) {
			return fault(dataset.ErrEmpty)
		}
		head.Sample = [][]string{make([]string, t.columns)}
		return head, body, nil
	}
	head.BareNA = start.Text[t.records[0].offset] == '"' && !bytes.Contains(start.Text, []byte(`"NA"`)) &&
		bytes.ContainsRune(body.Text, '"')
	if cells := t.records[first].cells; t.records[first].broken {
		return nil, start, &dataset.PlaceError{File: name, Line: lineOf(first), Column: len(cells), Err: errQuote}
	} else if len(cells) != t.columns {
		return nil, start, &dataset.PlaceError{File: name, Line: lineOf(first), Err: table.WrongWidth(len(cells), t.columns)}
	}
	if last := len(head.Sample) - 1; start.Last && last > 0 && isTotal(head.Sample[last]) {
		head.Sample = head.Sample[:last]
	}
	return head, body, nil
}

// sample reads leniently: the rows of data are read again, and their faults reported then.
func (p *parser) sample(text []byte) (records []record) {
	reader := p.records(text)
	for len(records) < maxSample {
		offset := int(reader.InputOffset())
		cells, err := reader.Read()
		end := int(reader.InputOffset())
		if offset == end {
			break
		}
		for j, cell := range cells {
			cells[j] = trim(cell)
		}
		offset = len(text) - len(bytes.TrimLeft(text[offset:], "\r\n"))
		if err != nil {
			records = append(records, record{append(cells, `"`), offset, end, true})
		} else if !isBlank(cells) {
			records = append(records, record{p.trimEnd(cells), offset, end, false})
		}
	}
	return records
}

func newTop(records []record, like *dataset.Schema) *top {
	t := &top{records: records, like: like}
	body := records[min(len(records)/2, maxPreamble):min(len(records), maxPreamble+sampleLines)]
	widths := make([]int, len(body))
	for k, r := range body {
		widths[k] = len(r.cells)
	}
	t.columns, _ = mostCommon(widths)
	for k := range records {
		records[k].cells = fit(records[k].cells, t.columns)
	}
	t.numeric = make([]bool, t.columns)
	body = slices.DeleteFunc(slices.Clone(body), func(r record) bool {
		return len(r.cells) != t.columns || slices.Equal(r.cells, records[0].cells) && !slices.ContainsFunc(r.cells, table.IsNumber)
	})
	for j := range t.numeric {
		numbers, words := 0, 0
		for _, r := range body {
			if table.IsNumber(r.cells[j]) {
				numbers++
			} else if !table.IsMissingNumber(r.cells[j]) {
				words++
			}
		}
		t.numeric[j] = numbers > 4*words
	}
	return t
}

// names returns a row as the table's header, or nil if it has the wrong length.
func (t *top) names(cells []string) []string {
	if cells[0] == "#" && len(cells) == t.columns+1 { // NumPy writes a header as a comment.
		cells = cells[1:]
	}
	switch {
	case len(cells) == t.columns:
		return append([]string{strings.TrimPrefix(cells[0], "# ")}, cells[1:]...)
	case len(cells) != t.columns-1:
		return nil
	case t.endsInSeparator():
		return append(slices.Clone(cells), "")
	case t.startsWithRowNames(): // R gives those no heading.
		return append([]string{""}, cells...)
	}
	return nil
}

// endsInSeparator reports whether the last field is empty in every row of data.
func (t *top) endsInSeparator() bool {
	return !slices.ContainsFunc(t.records, func(r record) bool { return len(r.cells) == t.columns && r.cells[t.columns-1] != "" })
}

func (t *top) startsWithRowNames() bool {
	seen := map[string]bool{}
	for _, r := range t.records {
		if seen[r.cells[0]] || t.numeric[0] && strings.ContainsAny(r.cells[0], ".,") && table.IsNumber(r.cells[0]) {
			return false
		}
		seen[r.cells[0]] = true
	}
	return true
}

// split returns which record is the header, or −1, and which is the first row of data.
func (t *top) split(given string) (header, first int, err error) {
	switch given {
	case "no":
		return -1, 0, nil
	case "yes":
		header = slices.IndexFunc(t.records, func(r record) bool { return t.names(r.cells) != nil })
		return header, header + 1, nil
	case "", "auto":
	default:
		return 0, 0, option.Invalid(option.Header, "%v is yes or no, not %q", option.Header, given)
	}
	header, best := -1, 0
	for k, r := range t.records[:min(len(t.records), maxPreamble)] {
		if r.broken && (header >= 0 || len(r.cells) > 1) {
			break
		}
		names := t.names(r.cells)
		if score := t.headerScore(names, k, header >= 0); score > best {
			header, best, first = k, score, k+1
		} else if score > 0 {
			first = k + 1 // Units, or a second row of names.
		} else if t.isData(r.cells, header >= 0 && 2*best > t.columns) {
			break
		} else if header < 0 && len(r.cells) != t.columns && first == k {
			first = k + 1
		}
	}
	if header < 0 && first > 0 && len(t.records[first-1].cells) > 2 && !strings.HasPrefix(t.records[first-1].cells[0], "#") &&
		2*len(t.records[first-1].cells) > t.columns {
		first-- // This is a header or a row of the wrong length, which is an error, and not a title.
	}
	return header, first, nil
}

// isData reports whether a row that is no header ends the search for one.
func (t *top) isData(cells []string, belowHeader bool) bool {
	filled, numbers := 0, 0
	for _, cell := range cells {
		if cell != "" {
			filled++
		}
		if table.IsNumber(cell) {
			numbers++
		}
	}
	return belowHeader || 2*numbers > filled || len(cells) == t.columns && filled > min(2, t.columns-1)
}

// headerScore returns the number of distinct names in row k, or 0 if it is not made of names.
func (t *top) headerScore(names []string, k int, belowHeader bool) int {
	if names == nil {
		return 0
	}
	distinct := len(slices.Compact(slices.Sorted(slices.Values(append([]string{""}, names...))))) - 1
	if t.like != nil && t.like.Named && !belowHeader {
		if _, err := t.like.FindFeatures(names); err == nil {
			return t.columns + 1
		}
	}
	words, numbers := 0, []float64(nil)
	for j, name := range names {
		if value, ok := table.PointMark.Number(name); ok && t.numeric[j] {
			numbers = append(numbers, value)
		} else if t.numeric[j] && table.IsNumber(name) {
			return 0
		} else if t.numeric[j] && !table.IsMissingNumber(name) {
			words++
		}
	}
	switch {
	case len(numbers) == 0 && (words > 1 || words == 1 && !belowHeader):
	case len(numbers) == 0 && belowHeader && (words == 1 || slices.Contains(names, "-")) && t.unitsAlone(names):
	case belowHeader && slices.Contains(t.numeric, true):
		return 0
	case len(numbers) > 0 && t.numberedNames(names, k, numbers, words):
	case !slices.Contains(t.numeric, true) && !belowHeader && t.unlikeTheRest(names, k):
	default:
		return 0
	}
	return distinct
}

// unitsAlone reports whether a row has nothing but a dash in the columns that do not hold numbers.
func (t *top) unitsAlone(cells []string) bool {
	for j, cell := range cells {
		if !t.numeric[j] && cell != "" && cell != "-" {
			return false
		}
	}
	return t.like == nil || t.columns > 1
}

// numberedNames recognises headers such as "class,400,410,420" and pandas' own "0,1,2".
func (t *top) numberedNames(names []string, k int, numbers []float64, words int) bool {
	counting := true
	for j, value := range numbers {
		if j > 0 && value <= numbers[j-1] {
			return false
		}
		counting = counting && value == float64(j)
	}
	switch {
	case words > 0:
		return len(numbers) >= 5 || counting && len(numbers) >= 2 || words > 2*len(numbers)
	case !counting || len(numbers) < 2 || slices.ContainsFunc(names, hasPoint):
		return false
	}
	next := t.records[min(k+1, len(t.records)):min(k+20, len(t.records))]
	whole := func(r record) bool { return len(r.cells) < 2 || !hasPoint(r.cells[1]) }
	return len(numbers) >= 6 || len(next) > 0 && !slices.ContainsFunc(next, whole)
}

func hasPoint(cell string) bool { return strings.Contains(cell, ".") }

// unlikeTheRest tells a header in a table of words: its cells do not recur in their columns.
func (t *top) unlikeTheRest(names []string, k int) bool {
	if t.like != nil {
		for _, column := range t.like.Features() {
			if slices.ContainsFunc(names, func(name string) bool { _, known := slices.BinarySearch(column.Categories, name); return known }) {
				return false
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(t.records[k+1:]), func(r record) bool { return slices.Equal(r.cells, names) })
	if rest := t.records[k+1:]; len(names) == 1 || (len(rest)-len(others))*rowsPerHeader > len(rest) {
		others = rest // So many twins are rows of data, and not the headers of joined files.
	}
	recurring := 0
	for j, name := range names {
		if name == "" || slices.ContainsFunc(others, func(r record) bool { return j < len(r.cells) && r.cells[j] == name }) {
			recurring++
		}
	}
	return recurring == 0 || recurring == 1 && names[0] == "" && len(names) > 2 || 4*recurring < len(names)
}
