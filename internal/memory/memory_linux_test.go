package memory

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const testCap = 400 << 20

func capData(t *testing.T) {
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_DATA, &before))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: testCap, Max: before.Max}))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_DATA, &before)) })
}

func TestTheMachineBoundsTheLimit(t *testing.T) {
	var machine unix.Sysinfo_t
	require.NoError(t, unix.Sysinfo(&machine))
	require.Less(t, Limit(), int64(machine.Totalram)*int64(machine.Unit))
}

func TestANeedBeyondAnRlimitIsRefused(t *testing.T) {
	capData(t)
	require.NoError(t, Check(testCap/4))
	require.ErrorContains(t, Check(2e9), "at least 2.0 GB is needed")
}

func TestWatchStopsWorkThatOutgrowsTheLimit(t *testing.T) {
	capData(t)
	err := Watch(t.Context(), func(ctx context.Context) error {
		var kept [][]byte
		for int64(len(kept)<<20) <= Limit() {
			kept = append(kept, make([]byte, 1<<20))
		}
		<-ctx.Done()
		runtime.KeepAlive(kept)
		return ctx.Err()
	})
	require.True(t, Exceeded(err), "%v", err)
	require.NoError(t, Check(testCap/4), "garbage is not counted")
}

func TestABlockNeedsRoomBesideTheHeapsHoles(t *testing.T) {
	capData(t)
	var block []byte
	var err error
	for size := 8 << 20; err == nil; size += 8 << 20 { // No block fits where an earlier one was.
		err = Allocate(int64(size), func() { block = make([]byte, size) })
	}
	require.True(t, Exceeded(err), "%v", err)
	require.NotEmpty(t, block)
}
