package formats

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

// startBytes is how much of a file its format is told from.
const startBytes = 32 << 10

// input is an open file or folder.
type input struct {
	name     string
	file     *os.File
	regular  bool // the file can be read again
	isFolder bool
	content  io.Reader // unpacked, and decoded if it is text
	size     int64     // of a regular file that is not packed; otherwise 0
	format   string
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
			in.size, in.regular = info.Size(), true
		} else if err == nil && info.IsDir() && slices.Contains([]string{"", "auto", Parquet}, options.Format) {
			in.isFolder = true
			return in, nil
		}
	}
	if err := in.identify(options); err != nil {
		in.close()
		return nil, in.fault(err)
	}
	return in, nil
}

// text returns the content, as a [lines.Reopener] if the file can be read again.
func (in *input) text(options dataset.Options) io.Reader {
	if !in.regular {
		return in.content
	}
	return reopener{in.content, in, options}
}

type reopener struct {
	io.Reader
	in      *input
	options dataset.Options
}

func (r reopener) Reopen() (io.Reader, error) {
	size, err := r.in.file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = r.in.file.Seek(0, io.SeekStart)
	}
	if err == nil {
		r.in.size = size
		err = r.in.identify(r.options)
	}
	if err != nil {
		return nil, r.in.fault(err)
	}
	return r.in.content, nil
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
	if err == io.EOF { // A wrapped EOF would be a file cut short.
		in.content, err = bytes.NewReader(start), nil // A terminal would wait for a second end of input.
	}
	return start, err
}

// identify unpacks and decodes the file, and finds its format.
func (in *input) identify(options dataset.Options) error {
	start, err := in.peek(in.file)
	if err == nil {
		start, err = in.decompress(start)
	}
	if err == nil && isZip(start) && options.Format != NPZ {
		start, err = in.unzip(start)
	}
	if err != nil {
		return err
	}
	in.format = options.Format
	if in.format == "" || in.format == "auto" {
		in.format = binaryFormat(start)
	}
	if in.format == Parquet || in.format == NPY || in.format == NPZ {
		return nil
	}
	if in.format == "" {
		if err := refuseForeign(start); err != nil {
			return err
		}
	}
	var text io.Reader
	if options.Encoding == "" {
		text = lines.Decode(in.content)
	} else {
		encoding, err := htmlindex.Get(options.Encoding)
		if err != nil {
			return option.Invalid(option.Encoding, "%v %q is not known", option.Encoding, options.Encoding)
		}
		text = transform.NewReader(in.content, unicode.BOMOverride(encoding.NewDecoder()))
	}
	start, err = in.peek(text)
	if err == nil && in.format == "" {
		in.format, err = textFormat(start, in.name, options)
	}
	return err
}

// randomAccess returns the content in a form that can be read at any place: the file itself if it is
// a plain one, and otherwise a copy in memory.
func (in *input) randomAccess() (io.ReaderAt, int64, error) {
	if in.size > 0 {
		return in.file, in.size, nil
	}
	content, err := io.ReadAll(in.content)
	if err != nil {
		return nil, 0, err
	}
	return bytes.NewReader(content), int64(len(content)), nil
}
