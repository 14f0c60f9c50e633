package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The decoder bounds the footer and the runs inside a page, but allocates whatever size a page's header
// claims. Those claims are first checked against the footer's.
var errSize = errors.New("a page claims a size that does not fit")

// harmlessBytes is a size that need not be checked, so that a writer's loose totals do no harm.
const harmlessBytes = 4 << 20

// bounded reads Thrift, and refuses a list or a text that is longer than all of its input.
type bounded struct {
	thriftReader
	size int64
}

type thriftReader = thrift.Reader // whose method Reader the embedded field's name must not hide

// decode reads one structure from the start of a section, and returns its length.
func decode(section *io.SectionReader, into any) (int64, error) {
	buffered := bufio.NewReaderSize(section, 1024)
	err := thrift.NewDecoder(bounded{new(thrift.CompactProtocol).NewReader(buffered), section.Size()}).Decode(into)
	read, _ := section.Seek(0, io.SeekCurrent) // A section always knows its place.
	return read - int64(buffered.Buffered()), err
}

func (b bounded) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if int64(list.Size) > b.size {
		err = errSize
	}
	return list, err
}

func (b bounded) ReadLength() (int, error) {
	length, err := b.thriftReader.ReadLength()
	if int64(length) > b.size {
		err = errSize
	}
	return length, err
}

func (b bounded) ReadBytes() ([]byte, error) {
	length, err := b.ReadLength()
	if err != nil {
		return nil, err
	}
	text := make([]byte, length)
	_, err = io.ReadFull(b.Reader(), text)
	return text, err
}

func (b bounded) ReadString() (string, error) {
	text, err := b.ReadBytes()
	return string(text), err
}

// page is a page's header, and the place of its content.
type page struct {
	format.PageHeader
	at int64
}

// checkPages compares the header of each page with what the footer says of them all, and returns them.
func (c storedChunk) checkPages() (pages []page, _ error) {
	file := c.part.whole
	at := cmp.Or(c.claims.DictionaryPageOffset, c.claims.DataPageOffset)
	for end := min(at+c.claims.TotalCompressedSize, file.Size()); at < end; {
		var header format.PageHeader
		length, err := decode(io.NewSectionReader(file, at, end-at), &header)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page{header, at + length})
		unpacked := max(int64(header.UncompressedPageSize), c.snappyLength(&header, at+length))
		at += length + int64(header.CompressedPageSize)
		values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues)
		bytesFit := header.CompressedPageSize >= 0 && at <= end && unpacked <= max(c.claims.TotalUncompressedSize, harmlessBytes)
		valuesFit := int64(values) <= c.claims.NumValues &&
			int64(header.DictionaryPageHeader.V.NumValues) <= 8*int64(header.UncompressedPageSize)
		if !bytesFit || !valuesFit {
			return nil, errSize
		}
	}
	return pages, nil
}

// snappyLength returns the length that a page's content claims for itself, if the codec is Snappy.
func (c storedChunk) snappyLength(page *format.PageHeader, at int64) int64 {
	v2 := page.DataPageHeaderV2.V // Only such a page has levels in front, or may be left uncompressed.
	levels := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength
	if c.claims.Codec != format.Snappy || v2.IsCompressed.Valid && !v2.IsCompressed.V || levels >= page.CompressedPageSize {
		return 0
	}
	var start [binary.MaxVarintLen32]byte
	_, _ = c.part.whole.ReadAt(start[:], at+int64(levels)) // What cannot be read is for the decoder to report.
	length, _ := binary.Uvarint(start[:])
	return int64(length)
}
