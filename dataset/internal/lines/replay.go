package lines

import (
	"bytes"
	"io"
)

// Reopener is a source that can be read again from its start.
type Reopener interface {
	Reopen() (io.Reader, error)
}

// Replay lets a source be read a second time, once it has been read to its end.
type Replay struct {
	source  io.Reader
	started bool
	record  *bytes.Buffer // what a source that is no Reopener has given so far; nil if it is not kept
}

// NewReplay returns a Replay of source. If that is no Reopener, such as a pipe, it can be read again
// only if a copy may be kept in memory.
func NewReplay(source io.Reader, mayCopy bool) *Replay {
	r := &Replay{source: source}
	if _, reopens := source.(Reopener); mayCopy && !reopens {
		r.record = new(bytes.Buffer)
	}
	return r
}

// Possible reports whether Start can be called a second time.
func (r *Replay) Possible() bool {
	_, reopens := r.source.(Reopener)
	return reopens || r.record != nil
}

// Forget says that the source will not be read a second time.
func (r *Replay) Forget() { r.record = nil }

// Start returns the source from its first byte on.
func (r *Replay) Start() (io.Reader, error) {
	if !r.started {
		r.started = true
		return r, nil
	}
	if source, reopens := r.source.(Reopener); reopens {
		return source.Reopen()
	}
	return r.record, nil
}

// Read is the first reading.
func (r *Replay) Read(buffer []byte) (int, error) {
	count, err := r.source.Read(buffer)
	if r.record != nil {
		r.record.Write(buffer[:count])
	}
	return count, err
}
