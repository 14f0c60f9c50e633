// Package libsvm reads LIBSVM text: on each line a label, then index:value for each feature that is
// not zero.
//
// An index is the column of the matrix, so that two files always line up. Indices may start at 0 and
// come in any order, labels may be words, and comments and query ids are skipped.
package libsvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/pack"
	"gputrain/internal/parallel"
	"gputrain/option"
)

// ReadFile reads all of an uncompressed file.
func ReadFile(ctx context.Context, path string, options dataset.Options) (*dataset.Dataset, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(ctx, file, path, options)
}

// Read reads all of source. Errors call it by the given name.
func Read(ctx context.Context, source io.Reader, name string, options dataset.Options) (*dataset.Dataset, error) {
	options.ChunkBytes = dataset.WholeFile
	return NewStream(source, name, options).Next(ctx)
}

// NewStream reads source a chunk at a time. Closing the stream does not close the source.
func NewStream(source io.Reader, name string, options dataset.Options) dataset.Stream {
	return &stream{file: newFile(name, options), lines: lines.NewReader(lines.Decode(source), name)}
}

type stream struct {
	*file
	lines   *lines.Reader
	started bool
	strays  label.Strays
}

func (s *stream) Next(ctx context.Context) (*dataset.Dataset, error) {
	if err := s.checkOptions(); err != nil {
		return nil, err
	}
	for {
		blocks, err := lines.Parse(ctx, s.lines, s.pool, s.options.Chunk(), func() lines.Parser[*block] {
			return (&parser{name: s.name}).parse
		})
		switch {
		case err != nil:
			return nil, err
		case len(blocks) == 0 && s.started && s.options.NeedsLabels():
			return nil, cmp.Or(s.findStrays(), io.EOF)
		case len(blocks) == 0 && s.started:
			return nil, io.EOF
		case len(blocks) == 0:
			return nil, &dataset.PlaceError{File: s.name, Err: dataset.ErrEmpty}
		}
		for _, b := range blocks {
			s.strays.Add(&b.labels)
		}
		d, err := s.join(ctx, blocks)
		if err == nil && s.options.ChunkBytes == dataset.WholeFile {
			err = s.findStrays()
		}
		if err != nil {
			return nil, err
		}
		if d.Rows() > 0 {
			s.started = true
			return d, nil
		}
	}
}

func (s *stream) findStrays() error {
	if line, err := s.strays.Find(); err != nil {
		return &dataset.PlaceError{File: s.name, Line: line, Column: 1, Err: err}
	}
	return nil
}

func (s *stream) Close() error { return nil }

// file is what the chunks of one file share.
type file struct {
	name    string
	options dataset.Options
	pool    *parallel.Pool

	mutex sync.Mutex
	first block // the first line of each kind so far
	told  map[string]bool
}

func newFile(name string, options dataset.Options) *file {
	return &file{name: name, options: options, pool: parallel.NewPool(options.Threads), told: map[string]bool{}}
}

func (f *file) checkOptions() error {
	if f.options.NamesColumns() {
		err := option.Errorf("this is LIBSVM text, which has no columns for %v, %v, %v, %v, %v, %v, %v or %v to name",
			option.Label, option.Ignore, option.Features, option.Categorical, option.Weight, option.ID, option.Group, option.Time)
		return &dataset.PlaceError{File: f.name, Err: err}
	}
	return nil
}

// join makes one Dataset of blocks.
func (f *file) join(ctx context.Context, blocks []*block) (*dataset.Dataset, error) {
	notices, err := f.review(blocks)
	if err != nil {
		return nil, err
	}
	rows, labels := make([]*pack.Block, len(blocks)), make([]*label.Column, len(blocks))
	for k, b := range blocks {
		rows[k], labels[k] = b.rows, &b.labels
	}
	x, err := pack.Matrix(ctx, f.pool, rows)
	if err != nil {
		return nil, err
	}
	return &dataset.Dataset{X: x, Labels: label.Join(labels), Format: dataset.FormatLIBSVM, Notices: notices}, nil
}

// review checks that rows have labels as they should, and returns the notices that are new.
func (f *file) review(blocks []*block) (notices []string, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	first, anyRows := &f.first, false
	for _, b := range blocks {
		first.labelled, first.unlabelled = cmp.Or(first.labelled, b.labelled), cmp.Or(first.unlabelled, b.unlabelled)
		first.comment, first.query, first.blank = cmp.Or(first.comment, b.comment), cmp.Or(first.query, b.query), cmp.Or(first.blank, b.blank)
		anyRows = anyRows || b.rows.Rows() > 0
	}
	switch {
	case first.unlabelled > 0 && first.labelled > 0:
		err = errors.New("this row has no label, though others have")
	case first.unlabelled > 0 && f.options.NeedsLabels():
		err = option.Errorf("this row has no label; only prediction and %v need none", option.Task.Is(dataset.OneClass))
	}
	if err != nil {
		return nil, &dataset.PlaceError{File: f.name, Line: first.unlabelled, Column: 1, Err: err}
	}
	tell := func(happened bool, notice string) {
		if happened && anyRows && !f.told[notice] {
			f.told[notice], notices = true, append(notices, fmt.Sprintf("%s: %s", f.name, notice))
		}
	}
	tell(first.query > 0, "query ids (qid:) are skipped")
	tell(first.comment > 0, "comments (from # on) are skipped")
	tell(first.blank > 0 && first.unlabelled > 0, "blank lines are skipped; write an unlabelled row of zeros as 1:0")
	return notices, nil
}
