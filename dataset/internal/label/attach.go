package label

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/internal/buffer"
)

// Separate is labels that are stored apart from their rows.
type Separate struct {
	Labels  *dataset.Labels
	File    string
	Notices []string
	// Heading says that the first label may be a heading, which it is if there is a label too many. A
	// stream of the whole file finds that out. For chunks, call DropHeading first.
	Heading bool
}

// DropHeading drops a first label that may be a heading, if that leaves one for each row.
func (s *Separate) DropHeading(rows int) {
	if s.Heading && s.Labels.Len() == rows+1 {
		s.Notices = append(s.Notices, fmt.Sprintf("%s: the first line, %s, is taken for a heading", s.File, lines.Quote(s.Labels.Text(0))))
		s.Labels = s.Labels.Take(buffer.Sequence(rows + 1)[1:])
	}
}

// Attach gives the rows of a stream these labels, and the notices.
func (s *Separate) Attach(rows dataset.Stream, options dataset.Options) dataset.Stream {
	return &attached{Stream: rows, Separate: s, options: options, whole: options.ChunkBytes == dataset.WholeFile}
}

type attached struct {
	dataset.Stream
	*Separate
	options dataset.Options
	whole   bool
	done    int
	copies  CopyFinder
}

func (a *attached) Next(ctx context.Context) (*dataset.Dataset, error) {
	d, err := a.Stream.Next(ctx)
	if errors.Is(err, io.EOF) && a.done < a.Labels.Len() {
		return nil, a.mismatch("")
	} else if err != nil {
		return nil, err
	}
	if a.whole {
		a.DropHeading(d.Rows())
	}
	rows := buffer.Sequence(d.Rows())
	for i := range rows {
		rows[i] += int32(a.done)
	}
	a.done += len(rows)
	switch {
	case a.whole && a.done != a.Labels.Len():
		return nil, a.mismatch("")
	case a.done > a.Labels.Len():
		return nil, a.mismatch("at least ")
	}
	d.Labels = a.Labels.Take(rows)
	d.Notices, a.Notices = slices.Concat(d.Notices, a.Notices, a.copies.Notices(d, &a.options)), nil
	return d, nil
}

func (a *attached) mismatch(bound string) error {
	return &dataset.PlaceError{File: a.File, Err: fmt.Errorf("there are %d labels for %s%d rows", a.Labels.Len(), bound, a.done)}
}
