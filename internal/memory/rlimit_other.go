//go:build !linux

package memory

// mappedLimit is no limit, since only Linux's rlimits are known to bind the heap.
func mappedLimit() int64 { return unlimited }
