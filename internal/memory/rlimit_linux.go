package memory

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// mappedShare allows for the heap's holes. They count against an rlimit, since Go never unmaps them.
	mappedShare = 0.7
	// arenaBytes is how much address space the heap reserves at a time.
	arenaBytes = 64 << 20
)

// mappedLimit returns the most that the heap may hold under the rlimits on data and on address space.
func mappedLimit() int64 {
	data, space := rlimit(unix.RLIMIT_DATA), rlimit(unix.RLIMIT_AS)
	if min(data, space) == unlimited {
		return unlimited
	}
	var spacePages, dataPages, other int64
	if sizes, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(sizes), &spacePages, &other, &other, &other, &other, &dataPages) // What is not known counts as 0.
	}
	own, page := Metric("/memory/classes/total:bytes"), int64(os.Getpagesize())
	data -= max(0, dataPages*page-own)
	space -= max(0, spacePages*page-own) + arenaBytes
	return int64(mappedShare * float64(max(0, min(data, space))))
}

func rlimit(resource int) int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return unlimited
	}
	return int64(min(limit.Cur, unlimited))
}
