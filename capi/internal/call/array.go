package call

import (
	"fmt"
	"unsafe"
)

// Element is a type that an Array may hold.
type Element interface {
	uint8 | int32 | int64 | float32 | float64
}

// Array is how JSON refers to a buffer. The zero Array stands for none.
type Array struct {
	Buffer int    `json:"$buffer"`
	Type   string `json:"type"` // the name of an Element
	Length int    `json:"length"`
}

func typeName[T Element]() string { return fmt.Sprintf("%T", T(0)) }

// Borrow returns an array of the request without copying it, or nil for the zero Array. The function must
// not write to it, and nothing may point into it once the function has returned.
func Borrow[T Element](c *Call, a Array) ([]T, error) {
	if a == (Array{}) {
		return nil, nil
	}
	if a.Type != typeName[T]() {
		return nil, fmt.Errorf("buffer %d must hold %s, not %s", a.Buffer, typeName[T](), a.Type)
	}
	if a.Buffer < 0 || a.Buffer >= len(c.inputs) {
		return nil, fmt.Errorf("there is no buffer %d", a.Buffer)
	}
	bytes, size := c.inputs[a.Buffer], unsafe.Sizeof(T(0))
	start := unsafe.Pointer(unsafe.SliceData(bytes))
	switch {
	case len(bytes)/int(size) != a.Length:
		return nil, fmt.Errorf("buffer %d does not hold %d values", a.Buffer, a.Length)
	case a.Length == 0:
		return []T{}, nil
	case uintptr(start)%size != 0:
		return nil, fmt.Errorf("buffer %d is not aligned", a.Buffer)
	}
	return unsafe.Slice((*T)(start), a.Length), nil
}

// Return makes values an array of the result. They are not copied, so they must not be borrowed ones.
func Return[T Element](c *Call, values []T) Array {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
	c.lock.Lock()
	defer c.lock.Unlock()
	c.outputs = append(c.outputs, bytes)
	return Array{Buffer: len(c.outputs) - 1, Type: typeName[T](), Length: len(values)}
}
