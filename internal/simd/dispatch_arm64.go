//go:build !purego

package simd

import (
	"golang.org/x/sys/cpu"

	"gputrain/matrix"
)

// Levels lists the levels that this processor runs, narrowest first. Go needs NEON of every arm64 processor.
func Levels() []Level { return []Level{Portable, NEON} }

// accelerate puts a level's assembly in place of the portable routines.
func accelerate[T matrix.Float](routines *Routines[T], level Level) {
	if level != NEON {
		return
	}
	switch r := any(routines).(type) {
	case *Routines[float32]:
		useNEONF32(r)
		if cpu.ARM64.HasASIMDDP {
			useNEONDotF32(r)
		}
	case *Routines[float64]:
		useNEONF64(r)
	}
}
