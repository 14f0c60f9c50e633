package call

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A caller that exits cancels its calls, waits once, and then frees what they borrow.
func TestANoticeDoesNotEndTheWaitForACancelledCall(t *testing.T) {
	c := New(new(Handles), nil)
	c.Notice("unread")
	c.Cancel()
	go c.Run(func(ctx context.Context, _ *Call, _ []byte) (any, error) {
		time.Sleep(20 * time.Millisecond) // It is slow to stop.
		return nil, ctx.Err()
	}, nil)
	require.Contains(t, string(c.Wait(time.Hour)), `"done":true`)
}
