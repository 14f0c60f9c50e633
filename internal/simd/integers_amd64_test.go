//go:build !purego

package simd

import (
	"slices"
	"testing"
)

func TestIntegerProductsOfAVX512WithoutExtensions(t *testing.T) {
	if !slices.Contains(Levels(), AVX512) {
		t.Skip("this processor has no AVX-512")
	}
	r := portable[float32]()
	useAVX512F32(r)
	integerProducts(t, r)
}
