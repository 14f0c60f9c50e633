package arff

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
)

// attribute is the declaration of a column.
type attribute struct {
	name   string
	kind   table.Type
	values map[string]bool // what a nominal attribute's cells may hold
	zero   string          // what a sparse row means by omitting it
}

// readHeader leaves the reader after the line @data.
func readHeader(reader *lines.Reader, file string) (attributes []attribute, _ error) {
	for {
		block, err := reader.Next(nil, lines.BlockBytes)
		if errors.Is(err, io.EOF) {
			return nil, &dataset.PlaceError{File: file, Err: fmt.Errorf("the line @data is missing: %w", dataset.ErrEmpty)}
		} else if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(block.Text)) {
			data, err := declare(&attributes, line)
			if err != nil {
				return nil, &dataset.PlaceError{File: file, Line: block.Line, Err: err}
			}
			if block.Text, block.Line = block.Text[len(line):], block.Line+1; data {
				reader.Unread(block)
				return attributes, nil
			}
		}
	}
}

// declare reads one line of the header, and reports whether it is the last.
func declare(attributes *[]attribute, line string) (data bool, err error) {
	s := scanner{line}
	if s.ended() {
		return false, nil
	}
	switch keyword, _ := s.word(); strings.ToLower(keyword) {
	case "@relation":
		return false, nil
	case "@data":
		if len(*attributes) == 0 {
			return false, errors.New("no @attribute comes before @data")
		}
		return true, nil
	case "@attribute":
		if len(*attributes) == table.MaxColumns {
			return false, table.ErrTooWide
		}
		a, err := parseAttribute(&s)
		*attributes = append(*attributes, a)
		return false, err
	}
	return false, fmt.Errorf("expected @relation, @attribute or @data, found %s", lines.Quote(strings.TrimSpace(line)))
}

func parseAttribute(s *scanner) (a attribute, err error) {
	if a.name, err = s.word(); err != nil {
		return a, err
	}
	if s.take('{') {
		return a, a.parseValues(s)
	}
	kind, _ := s.word()
	switch kind, _, _ = strings.Cut(strings.ToLower(kind), "["); kind {
	case "numeric", "real", "integer":
		a.kind.Role, a.zero = dataset.Numeric, "0"
	case "string":
		a.kind.Text = true
	case "date":
		a.kind = table.Type{Role: dataset.Categorical, Ignore: table.ReasonDates, Dates: dataset.Date}
		if !s.ended() {
			pattern, err := s.word()
			a.kind.DateLayout = goLayout(pattern)
			return a, err
		}
	default:
		return a, fmt.Errorf("the attribute %s has the type %s; the supported ones are numeric, a list in braces, string and date",
			lines.Quote(a.name), lines.Quote(kind))
	}
	return a, nil
}

// goLayout turns a pattern of Java's SimpleDateFormat into a layout of package time.
func goLayout(pattern string) string {
	return strings.NewReplacer(
		"'T'", "T", "'Z'", "Z", "'", "",
		"yyyy", "2006", "yy", "06", "MMMM", "January", "MMM", "Jan", "MM", "01", "M", "1", "dd", "02", "d", "2",
		"EEEE", "Monday", "EEE", "Mon", "HH", "15", "H", "15", "hh", "03", "h", "3", "mm", "04", "ss", "05", "SSS", "000",
		"a", "PM", "XXX", "Z07:00", "XX", "Z0700", "X", "Z07", "Z", "-0700",
	).Replace(pattern)
}

func (a *attribute) parseValues(s *scanner) error {
	a.kind.Role, a.values = dataset.Categorical, map[string]bool{"": true}
	for first := true; !s.take('}'); first = false {
		before := len(s.rest)
		value, err := s.word()
		if err != nil {
			return err
		}
		if s.take(','); len(s.rest) == before {
			return fmt.Errorf("the values of %s have no closing brace", lines.Quote(a.name))
		}
		if a.values[value] = true; first {
			a.zero = value
		}
	}
	return nil
}
