// Package capi is gputrain's C interface, which gputrain.h describes. The Python package calls it.
//
// To add a function, write it with a type for its request and one for its result, and list it here.
package capi

import "gputrain/capi/internal/call"

var functions = call.Functions{
	"model.read":  call.Typed(readModel),
	"model.write": call.Typed(writeModel),
}
