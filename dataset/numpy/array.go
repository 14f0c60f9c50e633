package numpy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gputrain/dataset"
	"gputrain/dataset/internal/half"
	"gputrain/dataset/internal/lines"
	"gputrain/internal/hugepage"
	"gputrain/matrix"
)

const (
	maxHeaderBytes = 1 << 16
	maxTextLength  = 1 << 12
	pieceBytes     = 256 << 10
)

var errShort = errors.New("the file ends before the array does")

// array is an .npy file whose header has been read. An array of more than two dimensions has all but
// the first as its columns.
type array struct {
	name          string
	source        io.Reader
	available     int // bytes that the source is known to have, or 0
	kind          byte
	itemBytes     int
	bigEndian     bool
	fortran       bool
	shape         []int
	rows, columns int
}

func openArray(source io.Reader, size int64, name string) (*array, error) {
	a := &array{name: name, source: source, available: int(max(size, 0))}
	if err := a.readHeader(); err != nil {
		return nil, a.fault(err)
	}
	return a, nil
}

func (a *array) fault(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errShort
	}
	return &dataset.PlaceError{File: a.name, Err: err}
}

var errHeader = errors.New("this is not a NumPy array, or its header is damaged")

// readDictionary returns the text of the header, which is a Python dictionary.
func readDictionary(source io.Reader) (string, error) {
	var start [12]byte // the mark, two bytes of version, and the length in two bytes or, from version 2 on, in four
	if _, err := io.ReadFull(source, start[:10]); err != nil {
		return "", err
	}
	if string(start[:6]) != "\x93NUMPY" || start[6] < 1 || start[6] > 3 {
		return "", errHeader
	}
	if start[6] > 1 {
		if _, err := io.ReadFull(source, start[10:]); err != nil {
			return "", err
		}
	}
	length := binary.LittleEndian.Uint32(start[8:])
	if length > maxHeaderBytes {
		return "", errHeader
	}
	text := make([]byte, length)
	_, err := io.ReadFull(source, text)
	return string(text), err
}

// entry matches a key of that dictionary with its value: a string, a word, a tuple or the start of a list.
var entry = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`['"](descr|fortran_order|shape)['"]\s*:\s*(['"][^'"]*['"]|\w+|\([^)]*\)|\[)`)
})

func (a *array) readHeader() error {
	text, err := readDictionary(a.source)
	if err != nil {
		return err
	}
	header := map[string]string{}
	for _, match := range entry().FindAllStringSubmatch(text, -1) {
		header[match[1]] = strings.Trim(match[2], `'"()`)
	}
	order := header["fortran_order"]
	if len(header) != 3 || order != "True" && order != "False" {
		return errHeader
	}
	if err := a.setType(header["descr"]); err != nil {
		return err
	}
	for _, word := range strings.Fields(strings.ReplaceAll(header["shape"], ",", " ")) {
		length, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 marks long integers so.
		if err != nil {
			return errHeader
		}
		a.shape = append(a.shape, length)
	}
	a.rows, a.columns = 1, 1
	for k, length := range a.shape {
		if k == 0 {
			a.rows = length
		} else {
			a.columns *= length
		}
		if length < 0 || length > matrix.MaxSize || a.columns > matrix.MaxSize || a.rows*a.columns > math.MaxInt/(8*a.itemBytes) {
			return fmt.Errorf("the shape %v is beyond the limit of %d rows and as many columns", a.shape, matrix.MaxSize)
		}
	}
	a.fortran = order == "True" && a.columns > 1
	if a.available > 0 && a.rows*a.columns*a.itemBytes > a.available {
		return errShort
	}
	return nil
}

func (a *array) setType(name string) error {
	if len(name) > 2 {
		a.bigEndian, a.kind = name[0] == '>', name[1]
		a.itemBytes, _ = strconv.Atoi(name[2:])
	}
	switch {
	case slices.Contains([]string{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"}, name[min(1, len(name)):]):
	case a.isText() && a.itemBytes > 0 && a.itemBytes <= maxTextLength:
		if a.kind == 'U' {
			a.itemBytes *= 4
		}
	case name == "[":
		return errors.New("the array is one of records: save it after numpy.lib.recfunctions.structured_to_unstructured")
	case name == "|O":
		return errors.New("the array holds pickled Python objects: save it after .astype(float), or .astype(str) for labels")
	default:
		return fmt.Errorf("arrays of type %s are not supported: save it after .astype(float)", lines.Quote(name))
	}
	return nil
}

func (a *array) isText() bool { return a.kind == 'U' || a.kind == 'S' }

// fitsSingles reports whether float32 holds every value of the array's type.
func (a *array) fitsSingles() bool { return a.itemBytes <= 2 || a.kind == 'f' && a.itemBytes == 4 }

// each hands the next count items to use, a piece at a time and in little-endian order.
func (a *array) each(ctx context.Context, count int, use func(raw []byte)) error {
	buffer := make([]byte, min(count, pieceBytes/a.itemBytes)*a.itemBytes)
	unit := map[byte]int{'U': 4, 'S': 1}[a.kind]
	if unit == 0 {
		unit = a.itemBytes
	}
	for left := count * a.itemBytes; left > 0 && ctx.Err() == nil; left -= len(buffer) {
		buffer = buffer[:min(left, len(buffer))]
		if _, err := io.ReadFull(a.source, buffer); err != nil {
			return a.fault(err)
		}
		for at := 0; a.bigEndian && at < len(buffer); at += unit {
			slices.Reverse(buffer[at : at+unit])
		}
		use(buffer)
	}
	return ctx.Err()
}

// finish reads to the end of the source, where a decompressor checks its sum.
func (a *array) finish() error {
	switch _, err := io.ReadFull(a.source, make([]byte, 1)); err { // A wrapped EOF would be a file cut short.
	case io.EOF:
		return nil
	case nil:
		return a.fault(errors.New("more follows the array: save one array to a file"))
	default:
		return a.fault(err)
	}
}

// readNumbers returns the next count items. Memory grows with the data, not with what a header claims.
func readNumbers[F matrix.Float](ctx context.Context, a *array, count int) ([]F, error) {
	if a.isText() {
		return nil, a.fault(errors.New("the array holds text, where numbers are needed"))
	}
	values := hugepage.Make[F](min(count, max(a.available, pieceBytes)))[:0]
	err := a.each(ctx, count, func(raw []byte) {
		done := len(values)
		if done+len(raw)/a.itemBytes > cap(values) {
			values = append(hugepage.Make[F](min(count, 4*cap(values)))[:0], values...)
		}
		values = values[:done+len(raw)/a.itemBytes]
		convert(values[done:], raw, a.kind, a.itemBytes)
	})
	return values, err
}

func convert[F matrix.Float](out []F, raw []byte, kind byte, size int) {
	order := binary.LittleEndian
	switch {
	case kind == 'f' && size == 8:
		for i := range out {
			out[i] = F(math.Float64frombits(order.Uint64(raw[8*i:])))
		}
	case kind == 'f' && size == 4:
		for i := range out {
			out[i] = F(math.Float32frombits(order.Uint32(raw[4*i:])))
		}
	case kind == 'f':
		for i := range out {
			out[i] = F(half.Value(order.Uint16(raw[2*i:])))
		}
	case kind != 'i' && size == 1:
		for i := range out {
			out[i] = F(raw[i])
		}
	default:
		unused := 64 - 8*size
		for i := range out {
			var word [8]byte
			copy(word[:], raw[size*i:][:size])
			if bits := order.Uint64(word[:]); kind == 'i' {
				out[i] = F(int64(bits<<unused) >> unused)
			} else {
				out[i] = F(bits)
			}
		}
	}
}

// readTexts returns all items of an array of strings.
func (a *array) readTexts(ctx context.Context) ([]string, error) {
	var texts []string
	err := a.each(ctx, a.rows*a.columns, func(raw []byte) {
		for item := range slices.Chunk(raw, a.itemBytes) {
			if a.kind == 'U' {
				var text []byte
				for code := range slices.Chunk(item, 4) {
					text = append(text, string(rune(binary.LittleEndian.Uint32(code)))...)
				}
				item = text
			}
			texts = append(texts, string(bytes.TrimRight(item, "\x00")))
		}
	})
	return texts, err
}
