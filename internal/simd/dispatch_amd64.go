//go:build !purego

package simd

import (
	"golang.org/x/sys/cpu"

	"gputrain/matrix"
)

// Levels lists the levels that this processor runs, narrowest first.
func Levels() []Level {
	levels := []Level{Portable}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		levels = append(levels, AVX2)
		if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW {
			levels = append(levels, AVX512)
		}
	}
	return levels
}

// accelerate puts a level's assembly in place of the portable routines.
func accelerate[T matrix.Float](routines *Routines[T], level Level) {
	switch r := any(routines).(type) {
	case *Routines[float32]:
		switch level {
		case AVX2:
			useAVX2F32(r)
		case AVX512:
			useAVX512F32(r)
			if cpu.X86.HasAVX512VNNI {
				useAVX512VNNIF32(r)
			}
			if cpu.X86.HasAVX512VPOPCNTDQ {
				useAVX512VPOPCNTDQF32(r)
			}
		}
	case *Routines[float64]:
		switch level {
		case AVX2:
			useAVX2F64(r)
		case AVX512:
			useAVX512F64(r)
		}
	}
}
