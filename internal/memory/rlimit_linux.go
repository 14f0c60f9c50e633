package memory

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// arenaBytes is how much address space the heap reserves at a time.
const arenaBytes = 64 << 20

// mappable returns how much Go's runtime may map in all, under the rlimits on data and on address space.
func mappable() int64 {
	data, space := rlimit(unix.RLIMIT_DATA), rlimit(unix.RLIMIT_AS)
	if min(data, space) == unlimited {
		return unlimited
	}
	var spacePages, dataPages, other int64
	if sizes, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(sizes), &spacePages, &other, &other, &other, &other, &dataPages) // What is not known counts as 0.
	}
	own, page := Metric(mappedBytes), int64(os.Getpagesize())
	data -= max(0, dataPages*page-own)
	space -= max(0, spacePages*page-own) + arenaBytes
	return max(0, min(data, space))
}

func rlimit(resource int) int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return unlimited
	}
	return int64(min(limit.Cur, unlimited))
}
