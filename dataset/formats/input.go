package formats

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
)

// startBytes is how much of a file its format is told from.
const startBytes = 32 << 10

// input is an open file.
type input struct {
	name    string
	file    *os.File
	content io.Reader // decompressed, and decoded if it is text
	size    int64     // of a regular file that is not compressed; otherwise 0
	format  string
}

func openInput(path string, options dataset.Options) (*input, error) {
	in := &input{name: "standard input", file: os.Stdin}
	if path != StandardInput {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		in.name, in.file = path, file
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			in.size = info.Size()
		}
	}
	if err := in.identify(options); err != nil {
		in.close()
		return nil, in.fault(err)
	}
	return in, nil
}

func (in *input) fault(err error) error {
	if system := (*os.PathError)(nil); errors.As(err, &system) {
		err = system.Err
	}
	return &dataset.PlaceError{File: in.name, Err: err}
}

func (in *input) close() {
	if in.file != os.Stdin {
		_ = in.file.Close() // Nothing was written.
	}
}

// peek makes source the content, and returns its start.
func (in *input) peek(source io.Reader) ([]byte, error) {
	buffered := bufio.NewReaderSize(source, startBytes)
	in.content = buffered
	start, err := buffered.Peek(startBytes)
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a file cut short.
		in.content, err = bytes.NewReader(start), nil // A terminal would wait for a second end of input.
	}
	return start, err
}

func (in *input) identify(options dataset.Options) error {
	start, err := in.peek(in.file)
	if err != nil {
		return err
	}
	if name, decompress := compression(start); decompress != nil {
		plain, err := decompress(in.content)
		if err != nil {
			return damaged(name, err)
		}
		in.size = 0
		if start, err = in.peek(checked{plain, name}); err != nil {
			return err
		}
	}
	if in.format = options.Format; in.format == "" || in.format == "auto" {
		in.format = binaryFormat(start)
	}
	if in.format == Parquet || in.format == NPY || in.format == NPZ {
		return nil
	}
	text := lines.Decode(in.content)
	if options.Encoding != "" {
		encoding, err := htmlindex.Get(options.Encoding)
		if err != nil {
			return fmt.Errorf("--encoding %q is not known", options.Encoding)
		}
		text = transform.NewReader(in.content, unicode.BOMOverride(encoding.NewDecoder()))
	}
	if start, err = in.peek(text); err == nil && in.format == "" {
		in.format, err = textFormat(start, in.name, options)
	}
	return err
}

func compression(start []byte) (name string, decompress func(io.Reader) (io.Reader, error)) {
	starts := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case starts("\x1f\x8b"):
		return "gzip", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // a frame, or the skippable one that pzstd writes first
		// Without concurrency the decoder starts no goroutines, and need not be closed.
		return "zstd", func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }
	case starts("BZh") && len(start) > 4 && (start[4] == 0x31 || start[4] == 0x17):
		return "bzip2", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	case starts("\xfd7zXZ\x00"):
		return "xz", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }
	}
	return "", nil
}

// checked says of a decompressor's errors what they mean.
type checked struct {
	io.Reader
	compression string
}

func (c checked) Read(buffer []byte) (int, error) {
	count, err := c.Reader.Read(buffer)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a file cut short.
		err = damaged(c.compression, err)
	}
	return count, err
}

func damaged(compression string, err error) error {
	return fmt.Errorf("the %s data is damaged or cut short (%v)", compression, err) //nolint:errorlint // It must not pass for io.EOF.
}

// randomAccess returns the content in a form that can be read at any place: the file itself if it is
// a plain one, and otherwise a copy in memory.
func (in *input) randomAccess() (io.ReaderAt, int64, error) {
	if in.size > 0 {
		return in.file, in.size, nil
	}
	content, err := io.ReadAll(in.content)
	if err != nil {
		return nil, 0, in.fault(err)
	}
	return bytes.NewReader(content), int64(len(content)), nil
}
