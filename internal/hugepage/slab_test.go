package hugepage_test

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"gputrain/internal/hugepage"
)

func TestASlabsSlicesAreAlignedZerosOfTheirOwn(t *testing.T) {
	var slab hugepage.Slab[float32]
	for _, n := range slices.Repeat([]int{1, 100, 20_001, 500_003, 600_000}, 6) {
		values := slab.Make(n)
		require.Equal(t, []int{n, n}, []int{len(values), cap(values)})
		require.Zero(t, uintptr(unsafe.Pointer(&values[0]))%64)
		require.Zero(t, slices.Max(values))
		for i := range values {
			values[i] = 1
		}
	}
}
