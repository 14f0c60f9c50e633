package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"gputrain/dataset"
	"gputrain/dataset/internal/table"
)

// part is one file of a table.
type part struct {
	name   string
	whole  *io.SectionReader
	file   *parquet.File
	rows   int
	notes  map[string]*note // by the name of a column
	byName map[string]*parquet.Column

	keys, values []string // the columns that folders such as year=2024 stand for
}

func openPart(source io.ReaderAt, size int64, name string) (*part, error) {
	p := &part{name: name, whole: io.NewSectionReader(source, 0, size)}
	if err := guard(p.open); err != nil {
		return nil, &dataset.PlaceError{File: name, Err: err}
	}
	return p, nil
}

func (p *part) open() (err error) {
	var magic [4]byte
	_, _ = p.whole.ReadAt(magic[:], 0) // What cannot be read is for the decoder to report.
	if string(magic[:]) == "PARE" {
		return unsupported("encryption")
	}
	p.file, err = parquet.OpenFile(p.whole, p.whole.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	for _, group := range p.file.RowGroups() {
		p.rows += int(group.NumRows())
	}
	if p.rows < 0 || len(p.file.Root().Columns()) == 0 {
		return errors.New("it has no columns, or no count of its rows")
	}
	p.byName = map[string]*parquet.Column{}
	for _, stored := range p.file.Root().Columns() {
		p.byName[stored.Name()] = stored
	}
	p.notes, err = readNotes(p.file)
	return err
}

// unsupported names a feature of a valid file that the decoder lacks.
type unsupported string

func (u unsupported) Error() string {
	return fmt.Sprintf("the Parquet file uses %s, which is not supported: save it again without", string(u))
}

// guard turns a fault of the decoder, which may panic on a damaged file, into an error.
func guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if _, isValid := errors.AsType[unsupported](err); err != nil && !isValid {
			err = fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
		}
	}()
	return decode()
}

// addTo gives c this part's cells of the column that the first part has at a position.
func (p *part) addTo(c *column, position int, first *part) error {
	stored := first.file.Root().Columns()[position]
	if p != first {
		stored = p.byName[c.name]
	}
	sameColumns := stored != nil && len(p.byName) == len(first.byName) && slices.Equal(p.keys, first.keys)
	if !sameColumns {
		return &dataset.PlaceError{File: p.name, Err: fmt.Errorf("this part has other columns than %s", first.name)}
	}
	if err := guard(func() error { p.addChunks(c, stored); return nil }); err != nil {
		return &dataset.PlaceError{File: p.name, Err: err}
	}
	return nil
}

func (p *part) addChunks(c *column, stored *parquet.Column) {
	leaf := stored
	for len(leaf.Columns()) == 1 {
		leaf = leaf.Columns()[0]
	}
	isList := leaf.MaxRepetitionLevel() > 0
	if !leaf.Leaf() || leaf != stored && !isList || len(c.chunks) > 0 && isList != c.isList {
		c.kind.Err = table.ErrNested
		return
	}
	kind, convert := readType(leaf, cmp.Or(p.notes[c.name], &note{}))
	if isList && kind.Role != dataset.Numeric {
		c.kind.Err = table.ErrNested
	}
	if c.kind.Err == nil && (len(c.chunks) == 0 || c.kind.Ignore == table.ReasonEmpty) {
		c.kind = kind
	}
	c.isList = isList
	for k, group := range p.file.RowGroups() {
		stored := storedChunk{group.ColumnChunks()[leaf.Index()], &p.file.Metadata().RowGroups[k].Columns[leaf.Index()].MetaData, p, leaf}
		if group.NumRows() > 0 {
			c.chunks = append(c.chunks, chunk{p.name, convert, stored.open})
			c.stored += stored.claims.NumValues
		}
	}
}

// keyChunk returns the cells of a column that the name of a folder holds.
func (p *part) keyChunk(k int) chunk {
	value := parquet.ByteArrayValue([]byte(p.values[k]))
	return chunk{p.name, readString, func() (values, error) { return &repeated{value, p.rows}, nil }}
}
