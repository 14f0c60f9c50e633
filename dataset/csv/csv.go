// Package csv reads tables whose fields are separated by commas, semicolons, tabs, bars or spaces.
//
// The separator, the header, the decimal mark and the use of each column are told from the first rows.
package csv

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
)

const sampleLines = 200

// Read reads all of source. Errors call it by the given name.
func Read(ctx context.Context, source io.Reader, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewStream(source, name, o) })
}

// NewStream reads source a chunk at a time. Closing the stream does not close the source.
func NewStream(source io.Reader, name string, options dataset.Options) (dataset.Stream, error) {
	return table.NewTextStream(source, options, func(text io.Reader) (*table.Head, func(*table.Layout) table.Source, error) {
		return open(text, name, options)
	})
}

func open(text io.Reader, name string, options dataset.Options) (*table.Head, func(*table.Layout) table.Source, error) {
	reader := lines.NewReader(text, name)
	reader.Quote = '"'
	start, err := reader.Head(sampleLines)
	if err != nil {
		return nil, nil, err
	}
	p := &parser{separator: findSeparator(start.Text), predicting: options.Predicting}
	if p.unescapeQuotes(start.Text) {
		p.separator = findSeparator(start.Text)
	}
	if isOneFeature(start.Text, options.Like) {
		p.separator = '\t'
	}
	head, body, err := p.readHead(start, name, options)
	if err != nil {
		return nil, nil, err
	}
	p.columns = len(head.Names)
	p.totalIsAValue = totalIsAValue(head.Sample, options.Like)
	reader.Unread(body)
	return head, func(layout *table.Layout) table.Source {
		p.labelled = layout.HasLabels()
		return layout.Lines(reader, p.parse)
	}, nil
}

// parser holds what is known of a file once its first rows have been seen.
type parser struct {
	separator     byte
	columns       int
	totalIsAValue bool
	header        []string // nil if it could be a row of data
	predicting    bool     // a row of empty cells needs a prediction too
	labelled      bool
}

// unescapeQuotes rewrites \" as "", and reports whether it has. That is how R's write.table writes a
// quote in a field. Text that is well formed as it stands is left alone, since "C:\" is a field too.
func (p *parser) unescapeQuotes(text []byte) bool {
	if !bytes.Contains(text, []byte(`\"`)) || p.wellFormed(text) {
		return false
	}
	doubled := bytes.ReplaceAll(text, []byte(`\"`), []byte(`""`))
	other := parser{separator: findSeparator(doubled)}
	if !other.wellFormed(doubled) {
		return false
	}
	copy(text, doubled)
	return true
}

func (p *parser) wellFormed(text []byte) bool {
	_, err := p.records(slices.Clone(text)).ReadAll()
	return err == nil
}

// repeatsHeader reports whether a row is the header again, as where files were joined.
func (p *parser) repeatsHeader(cells []string) bool {
	return slices.EqualFunc(cells, p.header, func(cell, name string) bool { return trim(cell) == name })
}

// trim also drops the byte-order mark that a joined file brings along.
func trim(cell string) string { return table.Trim(strings.TrimPrefix(cell, "\ufeff")) }

// records returns a reader of text, which it may change.
func (p *parser) records(text []byte) *csv.Reader {
	if p.separator == ' ' {
		for i, c := range text {
			if c == '\t' {
				text[i] = ' '
			}
		}
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = rune(p.separator), -1
	reader.TrimLeadingSpace = p.separator == ' ' || p.separator != '\t' && bytes.IndexByte(text, '"') >= 0
	return reader
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return table.Trim(cell) != "" })
}

// fit drops the empty fields by which a row is longer than the table.
func fit(cells []string, columns int) []string {
	if len(cells) > columns && isBlank(cells[columns:]) {
		return cells[:columns]
	}
	return cells
}

// trimEnd drops the field that spaces at the end of a line make, where spaces separate fields.
func (p *parser) trimEnd(cells []string) []string {
	if last := len(cells) - 1; p.separator == ' ' && cells[last] == "" {
		return cells[:last]
	}
	return cells
}

func (p *parser) parse(builder *table.Builder, block lines.Block) error {
	p.unescapeQuotes(block.Text)
	if p.predicting && p.columns == 1 {
		block.Text = markEmptyLines(block)
	}
	reader := p.records(block.Text)
	reader.ReuseRecord = true
	end := int64(len(bytes.TrimRight(block.Text, " \t\r\n"+string(p.separator))))
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return quoteFault(builder, block, len(cells), err)
		}
		line, _ := reader.FieldPos(0)
		line += block.Line - 1
		last := block.Last && reader.InputOffset() >= end
		cells = fit(p.trimEnd(cells), p.columns)
		padding := last && p.labelled // A spreadsheet's empty rows below the data must not stop the scoring.
		switch {
		case isBlank(cells) && (!p.predicting || len(cells) != p.columns || padding):
		case p.repeatsHeader(cells):
			builder.Notice("line %d repeats the header, and is skipped", line)
		case last && isTotal(cells) && !p.totalIsAValue:
			builder.Notice("line %d is a row of totals, and is skipped", line)
		default:
			if err := builder.Row(line, cells); err != nil {
				return err
			}
		}
	}
}

// markEmptyLines writes "" on the empty lines of a table of one column, where each is a missing cell.
// Those at the end of the file are dropped.
func markEmptyLines(block lines.Block) (text []byte) {
	if block.Last {
		block.Text = bytes.TrimRight(block.Text, " \t\r\n")
	}
	for line := range bytes.Lines(block.Text) {
		if len(bytes.TrimSpace(line)) == 0 {
			line = []byte(`""` + "\n")
		}
		text = append(text, line...)
	}
	return text
}

func quoteFault(builder *table.Builder, block lines.Block, column int, err error) error {
	var fault *csv.ParseError
	if !errors.As(err, &fault) {
		return err
	}
	builder.Start(block.Line + fault.StartLine - 1)
	return builder.Fault(column, errQuote)
}

var errQuote = errors.New(`a quote is out of place or not closed: a field that has " in it must be in quotes, with each of its own doubled`)

func isTotalWord(cell string) bool {
	return slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(strings.TrimSuffix(table.Trim(cell), ":")))
}

// isTotal reports whether a row's first text is a word such as "Total", and the rest are numbers.
func isTotal(cells []string) bool {
	first := slices.IndexFunc(cells, func(cell string) bool { return table.Trim(cell) != "" })
	return first >= 0 && isTotalWord(cells[first]) && !slices.ContainsFunc(cells[first+1:], func(cell string) bool {
		return table.Trim(cell) != "" && !table.IsNumber(table.Trim(cell))
	})
}

// totalIsAValue reports whether such a word is among the table's ordinary categories.
func totalIsAValue(sample [][]string, like *dataset.Schema) bool {
	hasSuchCategory := func(c dataset.Column) bool { return slices.ContainsFunc(c.Categories, isTotalWord) }
	if like != nil && slices.ContainsFunc(like.Columns, hasSuchCategory) {
		return true
	}
	return slices.ContainsFunc(sample[:max(len(sample)-1, 0)], isTotal)
}
