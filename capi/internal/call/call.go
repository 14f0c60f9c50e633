// Package call runs one call of the C interface: its request and result, its arrays, its progress and its end.
package call

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/option"
)

// Function is something that a caller can ask for. Its request is JSON, and its result becomes JSON.
type Function func(ctx context.Context, c *Call, request []byte) (result any, err error)

// Typed makes a Function of work that takes a decoded request. An unknown field in the request is an error.
func Typed[Request, Result any](work func(context.Context, *Call, Request) (Result, error)) Function {
	return func(ctx context.Context, c *Call, text []byte) (any, error) {
		var request Request
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			return nil, err
		}
		return work(ctx, c, request)
	}
}

// Functions holds functions by name.
type Functions map[string]Function

// Find returns the function of a name, or one that reports that there is none.
func (f Functions) Find(name string) Function {
	if function, found := f[name]; found {
		return function
	}
	return func(context.Context, *Call, []byte) (any, error) {
		return nil, fmt.Errorf("the library has no function %q", name)
	}
}

// Call is one use of a Function.
type Call struct {
	Handles *Handles
	// Spelling writes the options that the call's error mentions. The function may set it.
	Spelling option.Speller

	ctx     context.Context
	cancel  context.CancelFunc
	inputs  [][]byte
	changed chan struct{} // holds a token when there is a new notice or question
	done    chan struct{}
	replies chan [][]byte // see Ask

	lock       sync.Mutex
	outputs    [][]byte
	kept       []Handle
	status     status
	lastStatus []byte
}

type status struct {
	Done     bool            `json:"done"`
	Progress float64         `json:"progress,omitempty"`
	Notices  []string        `json:"notices,omitempty"`
	Question *question       `json:"question,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *failure        `json:"error,omitempty"`
}

type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// New returns a call that borrows the inputs until it is done.
func New(handles *Handles, inputs [][]byte) *Call {
	c := &Call{Handles: handles, inputs: inputs, changed: make(chan struct{}, 1), done: make(chan struct{})}
	c.replies = make(chan [][]byte, 1)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Run does the call's work. A panic becomes the call's error.
func (c *Call) Run(function Function, request []byte) {
	var encoded []byte
	err := parallel.Guard(func() error {
		result, err := function(c.ctx, c, request)
		if err == nil {
			encoded, err = json.Marshal(result)
		}
		return err
	})
	c.lock.Lock()
	defer c.lock.Unlock()
	c.status.Done, c.status.Result, c.inputs = true, encoded, nil
	c.status.Question = nil
	if err != nil {
		c.status.Error = &failure{Kind: kindOf(err), Message: c.Spelling.Error(err)}
	}
	close(c.done)
}

func kindOf(err error) string {
	_, panicked := errors.AsType[*parallel.PanicError](err)
	_, ofFile := errors.AsType[*fs.PathError](err)
	switch {
	case panicked:
		return "internal"
	case memory.Exceeded(err):
		return "memory"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case ofFile && errors.Is(err, fs.ErrNotExist):
		return "no file"
	case ofFile:
		return "file"
	}
	return "invalid"
}

// Notice passes a line to the caller. It suits trainer.Options.Notice.
func (c *Call) Notice(line string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.status.Notices = append(c.status.Notices, line)
	c.endWait()
}

// endWait makes the present or the next Wait return at once.
func (c *Call) endWait() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Progress records the share of the work that is done. It suits trainer.Options.Progress.
func (c *Call) Progress(done float64) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if done >= 0 { // JSON has no NaN.
		c.status.Progress = min(done, 1)
	}
}

// Keep returns a handle for the result. It is the caller's to free, unless the call fails or is cancelled.
func (c *Call) Keep(value any) Handle {
	c.lock.Lock()
	defer c.lock.Unlock()
	handle := c.Handles.Add(value)
	c.kept = append(c.kept, handle)
	return handle
}

// Wait waits until the call is done or has a notice or a question, for at most so long, and returns its status as JSON.
// Once the call is cancelled, only its end counts: the caller is waiting to free the inputs.
func (c *Call) Wait(limit time.Duration) []byte {
	changed := c.changed
	if c.ctx.Err() != nil {
		changed = nil
	}
	select {
	case <-c.done: // without the cost of a timer
	default:
		select {
		case <-c.done:
		case <-changed:
		case <-time.After(limit):
		}
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.lastStatus, _ = json.Marshal(c.status) // Every part of a status can be encoded.
	c.status.Notices, c.status.Question = nil, nil
	return c.lastStatus
}

// StatusOutput is the number under which Output gives what Wait last returned.
const StatusOutput = -1

// Output returns the bytes of an array in the result, and whether there is one of that number.
func (c *Call) Output(number int) ([]byte, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if number == StatusOutput {
		return c.lastStatus, true
	}
	if number < 0 || number >= len(c.outputs) {
		return nil, false
	}
	return c.outputs[number], true
}

// Cancel asks the call to stop.
func (c *Call) Cancel() { c.cancel() }

// Close ends the call. If it failed or was cancelled, that frees the handles that it kept.
func (c *Call) Close() error {
	c.lock.Lock()
	kept, unwanted := c.kept, c.ctx.Err() != nil || c.status.Error != nil
	c.lock.Unlock()
	c.cancel()
	if unwanted {
		for _, handle := range kept {
			c.Handles.Free(handle)
		}
	}
	return nil
}
