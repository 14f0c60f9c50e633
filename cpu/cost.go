package cpu

import "gputrain/internal/simd"

// What it takes to compute a kernel value, and to keep one. A cost counts the dense multiply-adds of the
// instruction set in use. A time counts those of AVX-512, so that it compares with the speed of memory.
const (
	// memoryTime is that of a byte from main memory, which is read in lines of memoryLineBytes.
	memoryTime, memoryLineBytes = 6, 64
	// From cachedTime, a value is cheaper cached than computed each time that it is needed.
	cachedTime = 256
	// From wholeTime, a value that is needed many times is worth a place in a whole kernel matrix.
	wholeTime = 120
)

// valueCost returns the cost of a kernel value's product.
func (e *engine[T]) valueCost() float64 {
	if e.dense {
		return e.cost
	}
	return sparseCost * e.cost
}

// valueTime returns the time of a kernel value's product. Narrower vectors take about twice as long over a dense
// one, and little longer over a sparse one.
func (e *engine[T]) valueTime() float64 {
	if e.dense && e.level != simd.AVX512 {
		return 2 * e.valueCost()
	}
	return e.valueCost()
}

// caches reports whether the engine's values are dear enough to cache.
func (e *engine[T]) caches() bool { return e.valueTime() >= cachedTime }
