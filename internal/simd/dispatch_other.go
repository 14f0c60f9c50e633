//go:build (!amd64 && !arm64) || purego

package simd

import (
	"gputrain/matrix"
)

// Levels lists the levels that this processor runs, narrowest first.
func Levels() []Level { return []Level{Portable} }

func accelerate[T matrix.Float](*Routines[T], Level) {}
