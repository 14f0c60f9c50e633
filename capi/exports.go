package capi

// #include "gputrain.h"
import "C"

import (
	"time"
	"unsafe"

	"gputrain/capi/internal/call"
)

// handles holds all that the C caller can refer to.
var handles call.Handles

func newCall(function, settings *C.gputrain_text, buffers *C.gputrain_buffer, count C.int64_t) (*call.Call, func()) {
	var borrowed [][]byte
	for _, buffer := range unsafe.Slice(buffers, count) {
		borrowed = append(borrowed, unsafe.Slice((*byte)(buffer.data), buffer.bytes))
	}
	c := call.New(&handles, borrowed)
	work, request := functions.Find(C.GoString(function)), []byte(C.GoString(settings))
	return c, func() { c.Run(work, request) }
}

//export gputrain_start
func gputrain_start(function, settings *C.gputrain_text, buffers *C.gputrain_buffer, count C.int64_t) C.gputrain_handle {
	c, run := newCall(function, settings, buffers, count)
	go heap.during(run)
	return C.gputrain_handle(handles.Add(c))
}

//export gputrain_run
func gputrain_run(function, settings *C.gputrain_text, buffers *C.gputrain_buffer, count C.int64_t) C.gputrain_handle {
	c, run := newCall(function, settings, buffers, count)
	heap.during(run)
	return C.gputrain_handle(handles.Add(c))
}

//export gputrain_wait
func gputrain_wait(handle C.gputrain_handle, seconds C.double) C.int64_t {
	c, err := call.Find[*call.Call](&handles, call.Handle(handle))
	if err != nil {
		return -1
	}
	return C.int64_t(len(c.Wait(time.Duration(float64(seconds) * float64(time.Second)))))
}

//export gputrain_read
func gputrain_read(handle C.gputrain_handle, buffer C.int64_t, to unsafe.Pointer, bytes C.int64_t) C.int {
	c, err := call.Find[*call.Call](&handles, call.Handle(handle))
	if err != nil {
		return -1
	}
	output, found := c.Output(int(buffer))
	if !found || len(output) != int(bytes) {
		return -1
	}
	copy(unsafe.Slice((*byte)(to), bytes), output)
	return 0
}

//export gputrain_cancel
func gputrain_cancel(handle C.gputrain_handle) {
	if c, err := call.Find[*call.Call](&handles, call.Handle(handle)); err == nil {
		c.Cancel()
	}
}

//export gputrain_free
func gputrain_free(handle C.gputrain_handle) { handles.Free(call.Handle(handle)) }
