//go:build gpu

package gputest

// #include <signal.h>
//
// static unsigned long handler(int number, int *flags) {
//   struct sigaction action = {0};
//   sigaction(number, 0, &action);
//   *flags = action.sa_flags;
//   return (unsigned long)action.sa_sigaction;
// }
import "C"

import (
	"fmt"
	"syscall"
)

// SignalHandlers describes the handlers of the signals that NVRTC takes over if it is let.
func SignalHandlers() (handlers []string) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGXFSZ} {
		var flags C.int
		address := C.handler(C.int(signal), &flags)
		handlers = append(handlers, fmt.Sprintf("%v: %#x with flags %#x", signal, address, flags))
	}
	return handlers
}
