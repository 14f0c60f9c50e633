package label

import (
	"context"
	"errors"
	"fmt"
	"io"

	"gputrain/dataset"
	"gputrain/internal/buffer"
)

// Attach gives the rows of a stream labels that come from elsewhere, and notices.
func Attach(rows dataset.Stream, labels *dataset.Labels, file string, options dataset.Options, notices ...string) dataset.Stream {
	return &attached{Stream: rows, labels: labels, file: file, whole: options.ChunkBytes == dataset.WholeFile, notices: notices}
}

type attached struct {
	dataset.Stream
	labels  *dataset.Labels
	file    string
	whole   bool
	notices []string
	done    int
}

func (a *attached) Next(ctx context.Context) (*dataset.Dataset, error) {
	d, err := a.Stream.Next(ctx)
	if errors.Is(err, io.EOF) && a.done < a.labels.Len() {
		return nil, a.mismatch("")
	} else if err != nil {
		return nil, err
	}
	rows := buffer.Sequence(d.Rows())
	for i := range rows {
		rows[i] += int32(a.done)
	}
	switch a.done += len(rows); {
	case a.whole && a.done != a.labels.Len():
		return nil, a.mismatch("")
	case a.done > a.labels.Len():
		return nil, a.mismatch("at least ")
	}
	d.Labels, d.Notices, a.notices = a.labels.Take(rows), append(d.Notices, a.notices...), nil
	return d, nil
}

func (a *attached) mismatch(bound string) error {
	return &dataset.PlaceError{File: a.file, Err: fmt.Errorf("there are %d labels for %s%d rows", a.labels.Len(), bound, a.done)}
}
