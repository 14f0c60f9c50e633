// Package lines cuts text into blocks of whole lines, and parses those in parallel.
package lines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"gputrain/dataset"
	"gputrain/internal/parallel"
)

const (
	// BlockBytes is the usual size of a block: its text and its numbers stay in a core's cache.
	BlockBytes = 256 << 10
	// MaxLineBytes is the length of the longest line.
	MaxLineBytes = 256 << 20
)

// Block is a run of whole lines. Each ends in a line feed, the last one too.
type Block struct {
	Text []byte
	Line int  // the number of the first line, from 1
	Last bool // no text follows
}

// Reader cuts text into blocks. Lines end in LF or CRLF, or all in CR.
type Reader struct {
	// Quote, unless 0, is a character between pairs of which a line end does not end a block.
	Quote byte

	name   string
	source io.Reader
	rest   []byte // read from the source, but not yet in a block
	line   int
	ended  bool
	endsCR bool
	sawLF  bool
}

// NewReader returns a Reader of the named source.
func NewReader(source io.Reader, name string) *Reader {
	return &Reader{name: name, source: source, line: 1}
}

// Unread puts back the text of a block, or the end of it, that was the last to be read.
func (r *Reader) Unread(block Block) {
	r.rest, r.line = slices.Concat(block.Text, r.rest), block.Line
}

// Head returns the first lines as a sample: one block, and more, within reason, until it has so many.
func (r *Reader) Head(lines int) (Block, error) {
	for size := BlockBytes; ; size *= 4 {
		block, err := r.Next(nil, size)
		if errors.Is(err, io.EOF) {
			return block, &dataset.PlaceError{File: r.name, Err: dataset.ErrEmpty}
		}
		if err != nil || block.Last || r.line-block.Line >= lines || size >= 16*BlockBytes && r.line-block.Line > 2 || size >= MaxLineBytes {
			return block, err
		}
		r.Unread(block)
	}
}

// Next returns a block of about the given size, in the storage of buffer if that suffices, or io.EOF.
func (r *Reader) Next(buffer []byte, size int) (Block, error) {
	text := buffer[:0]
	for ; ; size *= 2 {
		var err error
		if text, err = r.fill(text, min(size, MaxLineBytes)); err != nil {
			return Block{}, &dataset.PlaceError{File: r.name, Err: err}
		}
		if len(text) == 0 {
			return Block{}, io.EOF
		}
		end := r.lastEnd(text)
		if r.ended && len(r.rest) == 0 {
			if text[len(text)-1] != '\n' {
				text = append(text, '\n')
			}
			end = len(text)
		}
		if end > 0 {
			return r.cut(text, end), nil
		}
		if size >= MaxLineBytes {
			return Block{}, &dataset.PlaceError{File: r.name, Line: r.line,
				Err: fmt.Errorf("a line, or a quoted field, is longer than the limit of %d MB", MaxLineBytes>>20)}
		}
	}
}

// fill extends text to the given size, or to the end of the source.
func (r *Reader) fill(text []byte, size int) ([]byte, error) {
	text = slices.Grow(text, size-len(text)+1)
	taken := min(len(r.rest), size-len(text))
	text, r.rest = append(text, r.rest[:taken]...), r.rest[taken:]
	for len(text) < size && !r.ended {
		count, err := r.source.Read(text[len(text):size])
		text = text[:len(text)+count]
		if r.ended = err != nil; r.ended && err != io.EOF { // A wrapped EOF would be a file cut short.
			return nil, err
		}
	}
	r.translate(text)
	return text, nil
}

// translate turns carriage returns into line feeds, in a source whose first lines end in those alone.
func (r *Reader) translate(text []byte) {
	if !r.sawLF && !r.endsCR {
		r.sawLF = bytes.IndexByte(text, '\n') >= 0
		first := bytes.IndexByte(text, '\r')
		r.endsCR = !r.sawLF && first >= 0 && first < len(text)-1
	}
	if r.endsCR {
		for i, c := range text {
			if c == '\r' {
				text[i] = '\n'
			}
		}
	}
}

// lastEnd returns the length of the whole lines at the start of text.
func (r *Reader) lastEnd(text []byte) int {
	end := bytes.LastIndexByte(text, '\n') + 1
	if r.Quote == 0 {
		return end
	}
	quote := []byte{r.Quote}
	for open := bytes.Count(text[:end], quote)%2 == 1; open; {
		previous := bytes.LastIndexByte(text[:end-1], '\n') + 1
		open, end = bytes.Count(text[previous:end], quote)%2 == 0, previous
	}
	return end
}

func (r *Reader) cut(text []byte, end int) Block {
	if len(r.rest) == 0 {
		r.rest = slices.Clone(text[end:])
	} else { // The tail came from just before what is left of rest.
		r.rest = slices.Concat(text[end:], r.rest)
	}
	block := Block{text[:end], r.line, r.ended && len(r.rest) == 0}
	r.line += bytes.Count(block.Text, []byte{'\n'})
	return block
}

// Parser turns a block into a result that does not share its text. One goroutine uses it at a time.
type Parser[T any] func(Block) (T, error)

// Parse parses blocks until they add up to limit bytes or the text ends, and returns their results in
// order: none at the end. Of several errors it returns the first in the text. It returns at once when
// the context is cancelled, even from a source that blocks; the Reader is then of no further use.
func Parse[T any](ctx context.Context, r *Reader, pool *parallel.Pool, limit int, newParser func() Parser[T]) ([]T, error) {
	job := &parsing[T]{reader: r, left: limit}
	done := make(chan error, 1)
	go func() {
		done <- pool.For(ctx, pool.Threads(), 1, func(int, int) { job.work(ctx, newParser) })
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err == nil {
			err = job.err
		}
		return job.results, err
	}
}

// parsing is the state that the threads of one call of Parse share.
type parsing[T any] struct {
	reading  sync.Mutex
	reader   *Reader
	left     int
	started  int
	finished sync.Mutex
	results  []T
	err      error
	errAt    int
}

func (p *parsing[T]) work(ctx context.Context, newParser func() Parser[T]) {
	var parse Parser[T]
	var block Block
	for ctx.Err() == nil {
		number, err := p.take(&block)
		if errors.Is(err, io.EOF) {
			return
		}
		var result T
		if err == nil {
			if parse == nil {
				parse = newParser()
			}
			result, err = parse(block)
		}
		p.put(number, result, err)
	}
}

func (p *parsing[T]) take(block *Block) (number int, err error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	p.finished.Lock()
	failed := p.err != nil
	p.finished.Unlock()
	if failed || p.left <= 0 || p.reader.ended && len(p.reader.rest) == 0 {
		return 0, io.EOF
	}
	*block, err = p.reader.Next(block.Text, min(p.left+minBlockBytes, BlockBytes))
	p.left -= len(block.Text)
	p.started++
	return p.started - 1, err
}

// minBlockBytes keeps the last block before a limit from being tiny.
const minBlockBytes = 64

func (p *parsing[T]) put(number int, result T, err error) {
	p.finished.Lock()
	defer p.finished.Unlock()
	if err != nil && (p.err == nil || number < p.errAt) {
		p.err, p.errAt = err, number
	}
	p.results = append(p.results, make([]T, max(0, number+1-len(p.results)))...)
	p.results[number] = result
}
