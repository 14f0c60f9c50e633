package table

import (
	"context"
	"errors"
	"io"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
)

// Opener starts to read a table at its first byte. It returns the head, and a function that makes the
// Source once the layout is known.
type Opener func() (*Head, func(*Layout) Source, error)

// NewStream returns the chunks of a table. The layout is decided from the head. Where that leaves a
// doubt, the first call of Next reads all the rows to settle it, and the table is opened again.
func NewStream(open Opener, options dataset.Options) (dataset.Stream, error) {
	return newReader(open, options)
}

// NewTextStream is NewStream for a table that open reads from text. Read in chunks, a source that is no
// [lines.Reopener] cannot be read twice, so that its head alone decides.
func NewTextStream(source io.Reader, options dataset.Options,
	open func(text io.Reader) (*Head, func(*Layout) Source, error),
) (dataset.Stream, error) {
	replay := lines.NewReplay(source, options.ChunkBytes == dataset.WholeFile)
	r, err := newReader(func() (*Head, func(*Layout) Source, error) {
		text, err := replay.Start()
		if err != nil {
			return nil, nil, err
		}
		return open(lines.Decode(text))
	}, options)
	if err != nil {
		return nil, err
	}
	if !replay.Possible() && r.pass.inDoubt() {
		r.pass.survey = nil
		if err := r.pass.trustSample(); err != nil {
			return nil, err
		}
	}
	if r.pass.survey == nil {
		replay.Forget()
	}
	return r, nil
}

// reader is a Stream that reads its table twice if it has to.
type reader struct {
	open   Opener
	pass   *pass
	labels *dataset.Labels // from another file
}

func newReader(open Opener, options dataset.Options) (*reader, error) {
	head, newSource, err := open()
	if err != nil {
		return nil, err
	}
	layout, err := newLayout(head, options, nil)
	if err != nil {
		return nil, err
	}
	r := &reader{open: open, pass: newPass(layout, newSource(layout))}
	if layout.inDoubt() {
		r.pass.survey = &survey{columns: map[int]*findings{}}
	}
	return r, nil
}

// trustSample ends the doubts of a layout that cannot be checked against all the rows.
func (l *Layout) trustSample() error {
	for j := range l.fields {
		l.fields[j].watch = unwatched
	}
	if l.features == 0 {
		return l.fault(0, -1, l.noFeatures())
	}
	return nil
}

// UseLabels tells a table's stream the labels that its rows will get from another file. It does nothing
// to other streams.
func UseLabels(stream dataset.Stream, labels *dataset.Labels) {
	if r, isTable := stream.(*reader); isTable {
		r.labels = labels
	}
}

func (r *reader) Close() error { return nil }

func (r *reader) Next(ctx context.Context) (*dataset.Dataset, error) {
	if r.pass.survey != nil {
		whole, err := r.settle(ctx)
		if whole != nil || err != nil {
			return whole, err
		}
	}
	return r.pass.next(ctx)
}

// settle surveys all the rows, and decides the layout again. It returns the rows if they make one chunk
// and have been read rightly. Otherwise it starts a new pass.
func (r *reader) settle(ctx context.Context) (*dataset.Dataset, error) {
	first := r.pass
	found := first.survey
	var last *dataset.Dataset
	chunks := 0
	for {
		d, err := first.next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if first.needsOrder && d.Labels != nil {
			found.order.addAll(d.Labels)
		}
		last = d
		chunks++
	}
	if first.needsOrder && r.labels != nil {
		found.order.addAll(r.labels)
	}
	first.survey = nil
	layout, err := newLayout(first.head, first.options, found)
	if err != nil {
		return nil, err
	}
	if chunks == 1 && !found.misread && slices.EqualFunc(layout.columns, first.columns, sameReading) {
		return last, nil
	}
	_, newSource, err := r.open()
	if err != nil {
		return nil, err
	}
	r.pass = newPass(layout, newSource(layout))
	return nil, nil
}

func sameReading(a, b dataset.Column) bool { return a.Role == b.Role && a.Decimal == b.Decimal }
