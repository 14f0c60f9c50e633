package source

import (
	"context"
	"sync"

	"gputrain/dataset"
	"gputrain/internal/frontend/job"
)

// loan is a Source on borrowed memory. A job that is cancelled does not wait for its reading, so the loan does.
type loan struct {
	job.Source
	lock  sync.RWMutex // held for reading while the memory is in use
	ended bool
}

// end waits for the readings under way, and refuses any later one.
func (l *loan) end() {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.ended = true
}

func (l *loan) Open(ctx context.Context, options dataset.Options) (dataset.Stream, error) {
	l.lock.RLock()
	defer l.lock.RUnlock()
	if l.ended {
		return nil, context.Canceled
	}
	stream, err := l.Source.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	return lentStream{stream, l}, nil
}

type lentStream struct {
	dataset.Stream
	loan *loan
}

func (s lentStream) Next(ctx context.Context) (*dataset.Dataset, error) {
	s.loan.lock.RLock()
	defer s.loan.lock.RUnlock()
	if s.loan.ended {
		return nil, context.Canceled
	}
	return s.Stream.Next(ctx)
}
