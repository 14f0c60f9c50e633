//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

// lines prefetches each cache line of 64 bytes that holds part of a range.
//
//go:noescape
func lines(start unsafe.Pointer, bytes int)
