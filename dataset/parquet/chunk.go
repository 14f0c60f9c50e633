package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// chunk is a run of a column's values: those of one row group, or of one part.
type chunk struct {
	file    string
	convert converter
	open    func() (values, error)
}

// values reads a chunk that is open.
type values interface {
	// read returns some values, which are valid until the next call, or else none and io.EOF.
	read(buffer []parquet.Value) (int, error)
}

// repeated is so many copies of one value.
type repeated struct {
	value parquet.Value
	left  int
}

func (r *repeated) read(buffer []parquet.Value) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	count := min(len(buffer), r.left)
	for k := range count {
		buffer[k] = r.value
	}
	r.left -= count
	return count, nil
}

// storedChunk is one row group's part of a column.
type storedChunk struct {
	parquet.ColumnChunk
	claims *format.ColumnMetaData
	part   *part
	leaf   *parquet.Column
}

func (c storedChunk) open() (values, error) {
	if c.claims.Codec == format.LZO {
		return nil, unsupported("LZO compression")
	}
	pages, err := c.checkPages()
	if err != nil {
		return nil, err
	}
	if c.hasPaddedStrings(pages) {
		return &paddedStrings{storedChunk: c, pages: pages}, nil
	}
	return &decodedPages{pages: c.Pages()}, nil
}

// decodedPages is the values of a chunk as the library decodes them.
type decodedPages struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
}

func (d *decodedPages) read(buffer []parquet.Value) (int, error) {
	for {
		if d.page != nil {
			count, err := d.values.ReadValues(buffer)
			if count > 0 {
				return count, nil
			} else if !errors.Is(err, io.EOF) {
				return 0, errors.Join(io.ErrNoProgress, err)
			}
			parquet.Release(d.page)
		}
		page, err := d.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return 0, cmp.Or(d.pages.Close(), io.EOF)
		} else if err != nil {
			return 0, err
		}
		d.page, d.values = page, page.Values()
	}
}

// hasPaddedStrings reports whether the chunk is of plain strings by fastparquet, which puts zeros after
// those of each page. The library prints a warning about such a page, and cannot be told not to.
func (c storedChunk) hasPaddedStrings(pages []page) bool {
	isOther := func(p page) bool { return p.Type != format.DataPage || p.DataPageHeader.V.Encoding != format.Plain }
	return c.claims.Type == format.ByteArray && strings.HasPrefix(c.part.file.Metadata().CreatedBy, "fastparquet") &&
		c.leaf.MaxRepetitionLevel() == 0 && c.leaf.MaxDefinitionLevel() <= 1 && !slices.ContainsFunc(pages, isOther)
}

// paddedStrings is the values of such a chunk.
type paddedStrings struct {
	storedChunk
	pages   []page
	left    int    // values in the current page
	present []byte // for each of those, 0 if it is null; empty if none can be
	content []byte // for each of the others, its length in four bytes, and its text
}

func (s *paddedStrings) read(buffer []parquet.Value) (int, error) {
	for s.left == 0 {
		if len(s.pages) == 0 {
			return 0, io.EOF
		}
		if err := s.nextPage(); err != nil {
			return 0, err
		}
	}
	count := min(len(buffer), s.left)
	for k := range count {
		buffer[k] = parquet.NullValue()
		if s.present == nil || s.present[k] != 0 {
			buffer[k] = parquet.ByteArrayValue(s.cut())
		}
	}
	s.left -= count
	s.present = s.present[min(count, len(s.present)):]
	return count, nil
}

// cut takes a length, and so many bytes, off the content.
func (s *paddedStrings) cut() []byte {
	end := 4 + int(binary.LittleEndian.Uint32(s.content))
	taken := s.content[4:end]
	s.content = s.content[end:]
	return taken
}

func (s *paddedStrings) nextPage() (err error) {
	next := s.pages[0]
	s.pages, s.left = s.pages[1:], int(next.DataPageHeader.V.NumValues)
	stored := make([]byte, next.CompressedPageSize)
	if _, err := s.part.whole.ReadAt(stored, next.at); err != nil {
		return err
	}
	s.content, err = parquet.LookupCompressionCodec(s.claims.Codec).Decode(make([]byte, next.UncompressedPageSize), stored)
	if err == nil && s.leaf.MaxDefinitionLevel() > 0 {
		s.present, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(nil, s.cut())
	}
	return err
}
