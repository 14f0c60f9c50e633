package formats

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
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
	if err == io.EOF { // A wrapped EOF would be a file cut short.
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
	if start, err = in.peek(text); err == nil && in.format == "" {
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
		return nil, 0, in.fault(err)
	}
	return bytes.NewReader(content), int64(len(content)), nil
}
