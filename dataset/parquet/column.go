package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
	"gputrain/internal/buffer"
)

// column reads one column of the file, a batch at a time.
type column struct {
	name     string
	number   int // in the file, from 1
	position int // in the table, where a list has a column for each element
	kind     table.Type
	stored   int64 // how many values it has in all
	isList   bool
	length   int  // of its lists
	rounded  bool // its cells are needed as float64 alone
	rawUnit  bool // its durations are for a model that was trained in the file's own unit

	chunks  []chunk // one for each row group that has not been begun
	current chunk
	values  values          // of the current chunk
	pending []parquet.Value // read from those, but not yet in a batch
	scratch []parquet.Value

	numbers []float64 // NaN for a null
	texts   []string  // empty until a cell of the batch has one
	ticks   []float64 // durations in the file's own unit
	starts  []int     // for lists: row i has the numbers from starts[i] up to starts[i+1]
}

func (c *column) isText(row int) bool { return len(c.texts) > 0 && c.texts[row] != "" }

func (c *column) list(row int) []float64 { return c.numbers[c.starts[row]:c.starts[row+1]] }

// isNull reports whether a list is null or empty. The file then holds one null for it.
func isNull(list []float64) bool { return len(list) == 1 && math.IsNaN(list[0]) }

// declare returns the table's columns for this one. The first batch gives the length of its lists.
func (c *column) declare() (names []string, kinds []table.Type) {
	for row := 0; c.isList && c.kind.Err == nil && row+1 < len(c.starts); row++ {
		switch list := c.list(row); {
		case isNull(list):
		case c.length == 0:
			c.length = len(list)
		case c.length != len(list):
			c.kind.Err = table.ErrNested
		}
	}
	if c.isList && c.length == 0 {
		c.kind.Err = table.ErrNested
	}
	if c.kind.Err != nil {
		c.length = 0
		return []string{c.name}, []table.Type{{Err: c.kind.Err}}
	}
	if !c.isList {
		return []string{c.name}, []table.Type{c.kind}
	}
	return c.kind.Elements(c.name, c.length)
}

// writeSample writes a row's cells as text.
func (c *column) writeSample(cells []string, row int) {
	switch {
	case c.kind.Err != nil:
	case c.isList:
		for k, value := range c.list(row) {
			cells[k] = table.Format(value)
		}
	case c.isText(row):
		cells[0] = c.texts[row]
	default:
		cells[0] = table.Format(c.numbers[row])
	}
}

func (c *column) isNeeded(layout *table.Layout) bool {
	for k := range max(1, c.length) {
		if c.kind.Err == nil && !layout.Skipped(c.position+k) {
			return true
		}
	}
	return false
}

func (c *column) addList(builder *table.Builder, row int) error {
	list := c.list(row)
	if len(list) != c.length && !isNull(list) {
		err := fmt.Errorf("the list in %s has %d values, but those before it have %d", lines.Quote(c.name), len(list), c.length)
		return builder.Fault(-1, err)
	}
	for k := range c.length {
		if err := builder.Number(c.position+k, list[min(k, len(list)-1)]); err != nil {
			return err
		}
	}
	return nil
}

// read replaces the batch with the next so many rows.
func (c *column) read(rows int) error {
	readable := c.kind.Err == nil // If it is not, the layout refuses it or leaves it out.
	if !readable || rows == 0 {
		return nil
	}
	read := c.readCells
	if c.isList {
		read = c.readLists
	}
	if err := guard(func() error { return read(rows) }); err != nil {
		return &dataset.PlaceError{File: c.current.file, Column: c.number, Err: err}
	}
	return nil
}

func (c *column) readCells(rows int) error {
	c.numbers, c.texts, c.ticks = buffer.Resize(c.numbers, rows), c.texts[:0], c.ticks[:0]
	isDuration := c.kind.Unit != ""
	for row := 0; row < rows; {
		if err := c.fill(); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		taken := c.pending[:min(len(c.pending), rows-row)]
		c.pending = c.pending[len(taken):]
		for _, v := range taken {
			if v.Kind() == parquet.Double && !isDuration { // The commonest type is spared the call of its converter.
				c.numbers[row] = v.Double()
				row++
				continue
			}
			number, text := math.NaN(), ""
			if !v.IsNull() {
				number, text = c.current.convert(v, c.rounded)
			}
			c.numbers[row] = number
			if text != "" {
				if len(c.texts) == 0 {
					c.texts = append(c.texts, make([]string, rows)...)
				}
				c.texts[row] = text
			}
			if isDuration {
				c.addTicks(v, number)
			}
			row++
		}
	}
	return nil
}

func (c *column) addTicks(v parquet.Value, seconds float64) {
	ticks := math.NaN()
	if !math.IsNaN(seconds) {
		ticks = float64(v.Int64())
	}
	c.ticks = append(c.ticks, ticks)
}

func (c *column) readLists(rows int) error {
	c.numbers, c.starts = c.numbers[:0], c.starts[:0]
	for {
		err := c.fill()
		switch {
		case errors.Is(err, io.EOF) && len(c.starts) == rows:
			c.starts = append(c.starts, len(c.numbers))
			return nil
		case errors.Is(err, io.EOF):
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		}
		for k, v := range c.pending {
			if v.RepetitionLevel() == 0 { // It starts a row.
				c.starts = append(c.starts, len(c.numbers))
			}
			if len(c.starts) > rows {
				c.pending = c.pending[k:]
				return nil
			}
			c.numbers = append(c.numbers, c.element(v))
		}
		c.pending = nil
	}
}

func (c *column) element(v parquet.Value) float64 {
	if v.IsNull() {
		return math.NaN()
	}
	number, text := c.current.convert(v, true)
	if text != "" {
		number, _ = table.UnknownMark.Number(text) // It is a boolean or a large integer.
	}
	return number
}

// fill makes at least one value pending, or returns io.EOF. It keeps one chunk open at a time, since an
// open one holds its last page and its dictionary.
func (c *column) fill() error {
	const scratchValues = 256
	for len(c.pending) == 0 {
		if c.values == nil {
			if len(c.chunks) == 0 {
				return io.EOF
			}
			c.current, c.chunks = c.chunks[0], c.chunks[1:]
			values, err := c.current.open()
			if err != nil {
				return notEOF(err)
			}
			c.values = values
		}
		c.scratch = buffer.Resize(c.scratch, scratchValues)
		count, err := c.values.read(c.scratch)
		c.pending = c.scratch[:count]
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a page cut short.
			c.values = nil
		} else if err != nil {
			return notEOF(err)
		}
	}
	return nil
}

// notEOF keeps a chunk that is cut short from passing for the end of the column.
func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
