//go:build !linux

package memory

// mappable is no limit, since only Linux's rlimits are known to bind the heap.
func mappable() int64 { return unlimited }
