//go:build library

package main

import "C"

import _ "gputrain/capi" // The shared library is the command, with the C interface.

// gputrain_main runs the command on the process's arguments, and ends the process. The wheel's launcher
// calls it, so that the wheel holds the Go code only once.
//
//export gputrain_main
func gputrain_main() {
	go main() // The caller's goroutine is tied to its thread, which would slow every switch to it.
	select {}
}
