// Package arff reads Weka's ARFF files, with dense or sparse rows.
package arff

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
	"gputrain/option"
)

const sampleCells = 1 << 16

// Read reads all of source. Errors call it by the given name.
func Read(ctx context.Context, source io.Reader, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewStream(source, name, o) })
}

// NewStream reads source a chunk at a time. Closing the stream does not close the source.
func NewStream(source io.Reader, name string, options dataset.Options) (dataset.Stream, error) {
	return table.NewTextStream(source, options, func(text io.Reader) (*table.Head, func(*table.Layout) table.Source, error) {
		return open(text, name)
	})
}

func open(text io.Reader, name string) (*table.Head, func(*table.Layout) table.Source, error) {
	reader := lines.NewReader(text, name)
	attributes, err := readHeader(reader, name)
	if err != nil {
		return nil, nil, err
	}
	start, err := reader.Head(1)
	if err != nil {
		return nil, nil, err
	}
	head := &table.Head{File: name, Format: "ARFF", Named: true, LabelLast: true}
	for _, a := range attributes {
		head.Names, head.Declared = append(head.Names, a.name), append(head.Declared, a.kind)
	}
	p := &parser{attributes: attributes}
	if err := p.sample(head, start); err != nil {
		return nil, nil, err
	}
	reader.Unread(start)
	return head, func(layout *table.Layout) table.Source {
		for j, a := range attributes {
			if !layout.Skipped(j) && (!layout.Numeric(j) || a.zero != "0") {
				p.neverOmitted = append(p.neverOmitted, j)
			}
		}
		return layout.Lines(reader, p.parse)
	}, nil
}

type parser struct {
	attributes   []attribute
	neverOmitted []int // the columns that the builder needs even where a sparse row omits them
}

// cell is a value with its column.
type cell struct {
	column int
	text   string
}

// sample fills in the first rows, and stops before the first faulty one unless that leaves none.
func (p *parser) sample(head *table.Head, start lines.Block) error {
	head.Complete = start.Last
	line := start.Line - 1
	for text := range bytes.Lines(start.Text) {
		line++
		cells, column, err := p.split(nil, string(text))
		if err != nil && head.Sample == nil {
			return &dataset.PlaceError{File: head.File, Line: line, Column: column + 1, Err: err}
		}
		if err != nil || len(head.Sample)*len(p.attributes) > sampleCells {
			head.Complete = false
			break
		}
		if cells == nil {
			continue
		}
		row := make([]string, len(p.attributes))
		for j, a := range p.attributes {
			row[j] = a.zero
		}
		for _, c := range cells {
			row[c.column] = c.text
		}
		head.Sample = append(head.Sample, row)
	}
	return nil
}

func (p *parser) parse(builder *table.Builder, block lines.Block) error {
	buffer, line := []cell{}, block.Line-1
	for text := range strings.Lines(decimal.String(block.Text)) {
		line++
		builder.Start(line)
		cells, column, err := p.split(buffer, text)
		if err != nil {
			return builder.Fault(column, err)
		}
		if cells != nil {
			if err := p.addRow(builder, cells); err != nil {
				return err
			}
			buffer = cells[:0]
		}
	}
	return nil
}

func (p *parser) addRow(builder *table.Builder, cells []cell) error {
	needed := p.neverOmitted
	for len(cells)+len(needed) > 0 {
		var next cell
		if len(cells) > 0 && (len(needed) == 0 || cells[0].column <= needed[0]) {
			next, cells = cells[0], cells[1:]
		} else {
			next = cell{needed[0], p.attributes[needed[0]].zero}
		}
		if len(needed) > 0 && needed[0] == next.column {
			needed = needed[1:]
		}
		if values := p.attributes[next.column].values; values != nil && !values[next.text] {
			return builder.Fault(next.column, fmt.Errorf("%s is not one of the values that the header declares", lines.Quote(next.text)))
		}
		if err := builder.Text(next.column, next.text); err != nil {
			return err
		}
	}
	builder.End()
	return nil
}

// split appends the cells of a line by rising column. It returns nil for a line that holds no row, and
// with an error the column at fault, or −1.
func (p *parser) split(cells []cell, line string) (_ []cell, column int, err error) {
	s := scanner{line}
	if s.ended() {
		return nil, 0, nil
	}
	if s.take('{') {
		cells, err = p.splitSparse(slices.Grow(cells, 1), &s)
		return cells, -1, err
	}
	for more := true; more; more = s.take(',') || !s.ended() {
		if s.take('{') {
			return nil, -1, errInstanceWeight
		}
		text, err := s.value()
		if err != nil {
			return nil, min(len(cells), len(p.attributes)-1), err
		}
		cells = append(cells, cell{len(cells), text})
	}
	if last := len(cells) - 1; last == len(p.attributes) && cells[last].text == "" {
		cells = cells[:last]
	}
	if len(cells) != len(p.attributes) {
		return nil, -1, table.WrongWidth(len(cells), len(p.attributes))
	}
	return cells, 0, nil
}

var errInstanceWeight = option.Errorf(
	"a weight in braces after a row is not supported: make it an attribute, and give %v", option.Weight)

func (p *parser) splitSparse(cells []cell, s *scanner) ([]cell, error) {
	for !s.take('}') {
		index, _ := s.word()
		column, err := strconv.Atoi(index)
		if err != nil || column < 0 || column >= len(p.attributes) || len(cells) > 0 && column <= cells[len(cells)-1].column {
			return nil, fmt.Errorf("expected a rising index below %d or a closing brace, found %s", len(p.attributes), lines.Quote(index))
		}
		text, err := s.value()
		if err != nil {
			return nil, err
		}
		cells = append(cells, cell{column, text})
		s.take(',')
	}
	if !s.ended() {
		return nil, errInstanceWeight
	}
	return cells, nil
}
