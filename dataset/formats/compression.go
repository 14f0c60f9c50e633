package formats

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"gputrain/internal/memory"
)

// The most history that a file may ask its decompressor to keep. These are the largest that the zstd and
// xz programs write.
const (
	maxWindowBytes     = 2 << 30
	maxDictionaryBytes = 1536 << 20
)

// decompress replaces content that is compressed, and returns its new start.
func (in *input) decompress(start []byte) ([]byte, error) {
	name, newReader := compression(start)
	if newReader == nil {
		return start, nil
	}
	plain, err := newReader(in.content)
	if err != nil {
		return nil, damaged(name, err)
	}
	in.size = 0
	return in.peek(checked{plain, name})
}

// compression returns the name and the decompressor that a file's first bytes call for, if any.
func compression(start []byte) (name string, decompress func(io.Reader) (io.Reader, error)) {
	starts := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case starts("\x1f\x8b"):
		return "gzip", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // a frame, or the skippable one that pzstd writes first
		// Without concurrency the decoder starts no goroutines, and need not be closed.
		return "zstd", func(r io.Reader) (io.Reader, error) {
			window := min(maxWindowBytes, memory.Limit()/2) // The decoder reserves it at once.
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(window)))
		}
	case starts("BZh") && len(start) > 4 && (start[4] == 0x31 || start[4] == 0x17):
		return "bzip2", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	case starts("\xfd7zXZ\x00"):
		return "xz", func(r io.Reader) (io.Reader, error) {
			return xz.ReaderConfig{DictCap: maxDictionaryBytes}.NewReader(bufio.NewReader(&xzSource{Reader: r}))
		}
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
	if errors.Is(err, zstd.ErrUnknownDictionary) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return fmt.Errorf("the zstd data needs a dictionary, or a window of over 2 GB or half the memory: unpack it (%w)", err)
	}
	return fmt.Errorf("the %s data is damaged or cut short (%v)", compression, err) //nolint:errorlint // It must not pass for io.EOF.
}

// xzSource fails if its data ends without the mark of an xz footer. The decompressor would take a file
// that is cut between two blocks for a whole one.
type xzSource struct {
	io.Reader
	last uint16 // the last two bytes that are not padding
}

func (s *xzSource) Read(buffer []byte) (int, error) {
	count, err := s.Reader.Read(buffer)
	data := bytes.TrimRight(buffer[:count], "\x00")
	for _, c := range data[max(0, len(data)-2):] {
		s.last = s.last<<8 | uint16(c)
	}
	if errors.Is(err, io.EOF) && s.last != 'Y'<<8|'Z' {
		err = io.ErrUnexpectedEOF
	}
	return count, err
}
