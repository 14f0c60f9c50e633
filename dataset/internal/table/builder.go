package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/pack"
	"gputrain/internal/dates"
	"gputrain/option"
)

// Block is a run of rows that a Builder has read.
type Block struct {
	rows, missing *pack.Block
	labels        label.Column
	weights       []float64
	extras        extras
	notices       []string

	unlabelled, firstUnlabelled int // how many rows lack their label, and the first one's line
	labelledNA                  int // how many of those have NA in its place

	malformed malformedDates

	observed map[int]*observed // by watched column
	misread  bool              // a cell of such a column was no number
}

// dictionary numbers the categories or the texts of one column for all the builders of a chunk.
type dictionary struct {
	mutex sync.Mutex
	codes map[string]int
	names []string
}

func (d *dictionary) code(name string) int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	code, seen := d.codes[name]
	if !seen {
		code, d.codes[name], d.names = len(d.names), len(d.names), append(d.names, name)
	}
	return code
}

// Builder turns cells into blocks. For each row call Start, then Text or Number for the columns in
// their order, then End. Columns that are Skipped, and zeros in Numeric ones, may be left out.
type Builder struct {
	layout        *Layout
	dictionaries  []*dictionary         // by column
	known         []map[string]int      // by column: the codes that this builder has met
	dateParsers   map[int]*dates.Parser // by column
	timeParser    dates.Parser
	rows, missing pack.Rows
	block         *Block

	line     int
	labelled bool
	weight   float64
	extras   extras
}

// Start begins the row on a line.
func (b *Builder) Start(line int) { b.line, b.labelled = line, false }

// Fault places an error in the current row, and in a column if that is not negative.
func (b *Builder) Fault(column int, err error) error { return b.layout.fault(b.line, column, err) }

// Notice tells the user something about the file. The arguments are those of option.Textf.
func (b *Builder) Notice(format string, arguments ...any) {
	b.block.notices = append(b.block.notices, b.layout.options.Spelling.Text(option.Textf(format, arguments...)))
}

// Text takes a cell as it was written, without the spaces around it. It does not keep the text.
func (b *Builder) Text(column int, text string) error {
	f := &b.layout.fields[column]
	if f.extra {
		if err := b.takeExtra(column, text); err != nil {
			return b.Fault(column, err)
		}
	}
	if f.watch != unwatched {
		b.block.observe(column, f.watch, text)
	}
	var err error
	switch f.use {
	case numberUse:
		if value, ok := f.mark.Number(text); ok {
			b.rows.Add(f.feature, value)
		} else if IsMissingNumber(text) {
			b.missing.Add(f.feature, 1)
		} else if value, ok := f.amount(text); ok {
			b.rows.Add(f.feature, value)
		} else if f.watch != unwatched {
			b.block.misread = true
		} else {
			err = strayCell(text)
		}
	case categoryUse:
		err = b.addCategory(column, text)
	case dateUse:
		err = b.addDate(column, text)
	case textUse:
		err = b.addText(column, text)
	case labelUse:
		err = b.addLabel(f, text)
	case weightUse:
		var ok bool
		if b.weight, ok = f.mark.Number(text); !ok || b.weight < 0 {
			err = fmt.Errorf("the weight %s is not a number from 0 up", lines.Quote(text))
		}
	case skipped:
	}
	if err != nil {
		return b.Fault(column, err)
	}
	return nil
}

// strayCell refuses a cell of a numeric feature.
func strayCell(text string) error {
	return option.Errorf("%v; correct it, or give %v or %v for this column", notANumber(text), option.Ignore, option.Categorical)
}

func notANumber(text string) error {
	switch {
	case label.NonFinite(text):
		return fmt.Errorf("%s is not a finite number", lines.Quote(text))
	case IsNumber(text):
		return markInDoubt(text)
	}
	return fmt.Errorf("%s is not a number", lines.Quote(text))
}

// Number takes a cell from a format that stores numbers. NaN is a missing cell.
func (b *Builder) Number(column int, value float64) error {
	f := &b.layout.fields[column]
	needsText := f.extra || f.watch != unwatched || !(math.Abs(value) <= math.MaxFloat64)
	switch {
	case needsText:
	case f.use == numberUse:
		b.rows.Add(f.feature, value)
		return nil
	case f.use == labelUse && !f.verbatim:
		b.block.labels.AddNumber(value)
		b.labelled = true
		return nil
	}
	return b.Text(column, Format(value))
}

// Format writes a number as a cell, and NaN as a missing one.
func Format(value float64) string {
	switch {
	case math.IsNaN(value):
		return ""
	case value == math.Trunc(value) && math.Abs(value) < 1e18:
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// amount reads a number with the column's symbol. As in a spreadsheet, 50% is 0.5.
func (f *field) amount(text string) (float64, bool) {
	bare := without(text, f.symbol)
	if bare == text {
		return 0, false
	}
	value, ok := f.mark.Number(bare)
	if f.symbol == "%" {
		value /= 100
	}
	return value, ok
}

func (f *field) lacks(text string) bool {
	if f.declared {
		return text == ""
	}
	if f.numbers {
		return IsMissingNumber(text)
	}
	return IsMissing(text) && !slices.Contains(f.known, text)
}

func (b *Builder) addCategory(column int, text string) error {
	f := &b.layout.fields[column]
	code, seen := b.known[column][text]
	if !seen {
		if f.lacks(text) {
			b.missing.Add(f.feature, 1)
			return nil
		}
		if err := lines.CheckText(text); err != nil {
			return err
		}
		text = strings.Clone(text)
		code = b.dictionaries[column].code(norm.NFC.String(strings.ReplaceAll(text, "\u00a0", " ")))
		b.known[column][text] = code
	}
	b.rows.Add(f.feature, float64(code))
	return nil
}

func (b *Builder) addLabel(f *field, text string) error {
	if f.lacks(text) {
		if text == "NA" {
			b.block.labelledNA++
		}
		return nil
	}
	b.labelled = true
	if b.block.labels.AddAgain(text) {
		return nil
	}
	if f.verbatim {
		return b.block.labels.AddVerbatim(text, b.line)
	}
	if value, ok := f.mark.Number(text); ok && text[0]|0x20 != 't' && text[0]|0x20 != 'f' { // True and false stay words.
		b.block.labels.AddSpelled(value, text)
		return nil
	}
	if value, ok := f.amount(text); ok {
		b.block.labels.AddSpelled(value, text)
		return nil
	}
	_, plain := decimal.Parse(text)
	otherMark := plain || strings.Contains(text, ",") && IsNumber(text)
	if f.quantity || f.numbers && otherMark {
		return notANumber(text)
	}
	return b.block.labels.Add(text, b.line)
}

// End finishes a row. One that lacks its label is left out of training data.
func (b *Builder) End() {
	if b.layout.label >= 0 && !b.labelled {
		b.block.unlabelled, b.block.firstUnlabelled = b.block.unlabelled+1, cmp.Or(b.block.firstUnlabelled, b.line)
		if b.layout.options.NeedsLabels() {
			b.rows.DropRow()
			b.missing.DropRow()
			return
		}
	}
	b.rows.EndRow()
	b.missing.EndRow()
	if b.layout.weighted {
		b.block.weights = append(b.block.weights, b.weight)
	}
	b.block.extras.add(&b.extras)
}

// Row takes a whole row of text.
func (b *Builder) Row(line int, cells []string) error {
	b.Start(line)
	if len(cells) != len(b.layout.fields) {
		return b.Fault(-1, WrongWidth(len(cells), len(b.layout.fields)))
	}
	for column, text := range cells {
		if text == "0" && b.layout.Numeric(column) {
			continue
		}
		if err := b.Text(column, Trim(text)); err != nil {
			return err
		}
	}
	b.End()
	return nil
}

// WrongWidth describes a row that does not fit its table.
func WrongWidth(cells, columns int) error {
	return fmt.Errorf("the table has %d columns, but this row has %d", columns, cells)
}

// Finish returns the rows since the last call.
func (b *Builder) Finish() *Block {
	block := b.block
	block.rows, block.missing = b.rows.Pack(b.layout.features), b.missing.Pack(b.layout.features)
	b.rows.Reset()
	b.missing.Reset()
	b.block = &Block{}
	return block
}
