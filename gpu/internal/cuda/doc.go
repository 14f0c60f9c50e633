// Package cuda is the driver layer of the GPU backend. It knows nothing of learning.
//
// A Device owns a context, compiled Modules and a pool of Streams. A Stream is a queue of launches,
// products and copies, with Arenas for what they read and write. Its methods return no errors: the
// first failure sticks, makes the later calls do nothing, and comes out of Submit or Wait. Any
// goroutine may call: each entry into the driver binds the context to a locked thread, and unbinds it.
//
// The package is empty without the build tag gpu.
package cuda

//go:generate ../../scripts/list-symbols
