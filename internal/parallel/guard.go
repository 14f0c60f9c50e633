package parallel

import (
	"fmt"
	"runtime/debug"

	"gputrain/internal/memory"
)

// PanicError is a panic that was stopped before it could end the program.
type PanicError struct {
	Value any
	Stack []byte // of the goroutine that panicked
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("internal error: %v\n\n%s", e.Value, e.Stack)
}

// Guard calls work, and returns its error, or a *PanicError if it panics. Every goroutine that the
// library starts must run under it, since no caller can recover from another goroutine's panic.
func Guard(work func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *PanicError: // passed on from another goroutine
			err = value
		case *memory.Error: // from an allocation that was refused
			err = value
		default:
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return work()
}
