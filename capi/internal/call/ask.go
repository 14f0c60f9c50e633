package call

import (
	"bytes"
	"context"
	"errors"
)

// question is what a call waits for a reply to.
type question struct {
	Parts []Array `json:"parts"`
}

// Ask puts some strings of bytes in the call's status, and waits for those of the caller's Reply. A function may
// ask many times, but one question after another.
func (c *Call) Ask(ctx context.Context, parts ...[]byte) ([][]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	q := &question{Parts: []Array{}}
	for _, part := range parts {
		q.Parts = append(q.Parts, Return(c, part))
	}
	c.lock.Lock()
	c.status.Question = q
	c.endWait()
	c.lock.Unlock()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case reply := <-c.replies:
		c.lock.Lock()
		defer c.lock.Unlock()
		c.outputs = c.outputs[:len(c.outputs)-len(parts)] // The caller has read them.
		return reply, nil
	}
}

// AskFor is Ask, for a reply of so many parts.
func (c *Call) AskFor(ctx context.Context, count int, parts ...[]byte) ([][]byte, error) {
	reply, err := c.Ask(ctx, parts...)
	if err == nil && len(reply) != count {
		return nil, errors.New("the reply has the wrong number of parts")
	}
	return reply, err
}

// ReplyRequest is the request of Reply.
type ReplyRequest struct {
	Call  Handle
	Parts []Array
}

// Reply is the function that replies to another call's question.
func Reply(_ context.Context, c *Call, request ReplyRequest) (none struct{}, _ error) {
	asking, callErr := Find[*Call](c.Handles, request.Call)
	parts, partsErr := CopyBytes(c, request.Parts)
	if err := errors.Join(callErr, partsErr); err != nil {
		return none, err
	}
	select {
	case asking.replies <- parts:
		return none, nil
	default:
		return none, errors.New("the call has had a reply already")
	}
}

// CopyBytes returns copies of some arrays of bytes in a request.
func CopyBytes(c *Call, arrays []Array) (copies [][]byte, _ error) {
	for _, array := range arrays {
		borrowed, err := Borrow[uint8](c, array)
		if err != nil {
			return nil, err
		}
		copies = append(copies, bytes.Clone(borrowed))
	}
	return copies, nil
}
