package gpu

import (
	"fmt"
	"reflect"
)

// Tuning holds every size that decides the backend's speed. None changes an answer beyond rounding.
// A field that is 0 takes its value from DefaultTuning.
type Tuning struct {
	WorkingSet int // the most rows in a working set; see MaxWorkingSet
	Lanes      int // the most streams at work at once
	LaneRows   int // A lane takes on problems until they have this many rows together,
	BlockBytes int // or their blocks this many bytes.

	WideColumns int // Dense products go to cuBLAS from this many columns,
	WideWork    int // if they have this many multiply-adds. The fused kernel takes the others.

	CacheCost  int // Kernel values are cached from this many multiply-adds for each.
	CacheLines int // the most rows of the kernel matrix that one problem keeps

	Blocks       int // for each multiprocessor, up to which the sources of a product are shared out
	ScratchBytes int // of a lane, for operands and products on their way
	LaunchWork   int // thousands of multiply-adds between two looks at the context
	KeptBytes    int // of freed memory that wait for reuse, up to a sixteenth of the device
}

// MaxWorkingSet is the limit on Tuning.WorkingSet. On a GPU, the default solver has no use for more.
// It takes up to 1,024 rows into a round. A larger size only lets it solve up to that many active rows
// as one block.
const MaxWorkingSet = 2048

// DefaultTuning returns sizes that were worked out from the H100's data sheet.
func DefaultTuning() Tuning {
	return Tuning{
		WorkingSet: 1024, Lanes: 8, LaneRows: 1 << 15, BlockBytes: 8 << 20,
		WideColumns: 384, WideWork: 1 << 30,
		CacheCost: 256, CacheLines: 4096,
		Blocks: 16, ScratchBytes: 128 << 20, LaunchWork: 1 << 29, KeptBytes: 4 << 30,
	}
}

// complete fills in the defaults, and checks the rest.
func (t *Tuning) complete() error {
	defaults := reflect.ValueOf(DefaultTuning())
	for field, value := range reflect.ValueOf(t).Elem().Fields() {
		switch {
		case value.Int() < 0:
			return fmt.Errorf("the GPU tuning's %s is negative", field.Name)
		case value.Int() == 0:
			value.Set(defaults.FieldByIndex(field.Index))
		}
	}
	if t.WorkingSet > MaxWorkingSet {
		return fmt.Errorf("the GPU's working set has at most %d rows", MaxWorkingSet)
	}
	return nil
}
