package libsvm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
)

// lookahead is how much is read at first to find the end of a piece's last line.
const lookahead = 4 << 10

// OpenPieces cuts an uncompressed file into pieces of about pieceBytes, or of 256 KB if that is 0. A
// piece holds the lines that start in it.
func OpenPieces(path string, pieceBytes int, options dataset.Options) (dataset.Pieces, error) {
	options.ChunkBytes = 0
	p := &pieces{file: newFile(path, options), pieceBytes: int64(min(cmp.Or(max(pieceBytes, 0), lines.BlockBytes), lines.MaxLineBytes))}
	if err := p.checkOptions(); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &dataset.PlaceError{File: path, Err: dataset.ErrSequential}
	}
	if p.source, err = os.Open(path); err != nil {
		return nil, err
	}
	p.size = info.Size()
	if err := p.checkStart(); err != nil {
		return nil, errors.Join(&dataset.PlaceError{File: path, Err: err}, p.Close())
	}
	return p, nil
}

type pieces struct {
	*file
	source           *os.File
	size, pieceBytes int64
	workers          sync.Pool // of *worker
}

type worker struct {
	parser parser
	text   []byte
}

// checkStart refuses text in which line feeds cannot be found byte by byte.
func (p *pieces) checkStart() error {
	start, err := p.extend(nil, 0, 64<<10)
	switch {
	case err != nil:
		return err
	case len(start) == 0:
		return dataset.ErrEmpty
	case start[0] >= 0xfe, !bytes.ContainsRune(start, '\n') && bytes.ContainsRune(start, '\r'):
		return dataset.ErrSequential // UTF-16, or lines that end in CR.
	}
	return nil
}

func (p *pieces) Len() int { return int((p.size + p.pieceBytes - 1) / p.pieceBytes) }

func (p *pieces) Close() error { return p.source.Close() }

func (p *pieces) Read(ctx context.Context, numbers []int) (*dataset.Dataset, error) {
	blocks, faults := make([]*block, len(numbers)), make([]error, len(numbers))
	err := p.pool.For(ctx, len(numbers), 1, func(k, _ int) {
		w, ok := p.workers.Get().(*worker)
		if !ok {
			w = &worker{parser: parser{name: p.name}}
		}
		blocks[k], faults[k] = p.parse(w, numbers[k])
		p.workers.Put(w)
	})
	if err != nil {
		return nil, err
	}
	var d *dataset.Dataset
	if err = cmp.Or(faults...); err == nil {
		d, err = p.join(ctx, blocks)
	}
	if place := (*dataset.PlaceError)(nil); errors.As(err, &place) {
		return nil, p.locate(ctx, place)
	}
	return d, err
}

// locate finds the first fault in the file, with its line: a piece does not know its lines' numbers.
func (p *pieces) locate(ctx context.Context, fault *dataset.PlaceError) error {
	stream := NewStream(io.NewSectionReader(p.source, 0, p.size), p.name, p.options)
	for {
		if _, err := stream.Next(ctx); errors.Is(err, io.EOF) {
			return &dataset.PlaceError{File: p.name, Err: fault.Err}
		} else if err != nil {
			return err
		}
	}
}

func (p *pieces) parse(w *worker, number int) (*block, error) {
	if number < 0 || number >= p.Len() {
		return nil, fmt.Errorf("%s has no piece %d", p.name, number)
	}
	// The byte before the piece tells whether a line starts with it.
	offset := max(int64(number)*p.pieceBytes-1, 0)
	length := int(min(int64(number+1)*p.pieceBytes, p.size) - offset)
	var err error
	if w.text, err = p.extend(w.text[:0], offset, length+lookahead); err != nil {
		return nil, err
	}
	start := 0
	if number > 0 {
		if start = bytes.IndexByte(w.text[:length-1], '\n') + 1; start == 0 {
			return w.parser.parse(lines.Block{})
		}
	}
	for {
		if end := bytes.IndexByte(w.text[length-1:], '\n'); end >= 0 {
			return w.parser.parse(lines.Block{Text: w.text[start : length+end], Line: 1})
		}
		switch {
		case offset+int64(len(w.text)) == p.size:
			w.text = append(w.text, '\n')
		case len(w.text)-length > lines.MaxLineBytes:
			return nil, &dataset.PlaceError{File: p.name, Err: errors.New("a line is too long")}
		default:
			if w.text, err = p.extend(w.text, offset, len(w.text)-length); err != nil {
				return nil, err
			}
		}
	}
}

// extend appends up to count more bytes to text, which starts at the given offset of the file.
func (p *pieces) extend(text []byte, offset int64, count int) ([]byte, error) {
	offset += int64(len(text))
	count = int(min(int64(count), p.size-offset))
	text = slices.Grow(text, count+1)
	_, err := p.source.ReadAt(text[len(text):][:count], offset)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s became shorter while it was read", p.name)
	}
	return text[:len(text)+count], err
}
