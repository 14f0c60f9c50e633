/* The C interface of gputrain. Build it with:
 *
 *   go build -buildmode=c-shared -tags library -o libgputrain.so ./cmd/gputrain
 *
 * A call names one of the functions in capi/capi.go, and gives it settings as JSON. Arrays travel beside
 * the JSON, which refers to one as {"$buffer": NUMBER, "type": "float64", "length": ELEMENTS}. The types
 * are uint8, int32, int64, float32 and float64.
 *
 * Any thread may use any handle. A handle that has been freed is an error, and is never used again.
 * The library does not work in a process that was forked after loading it.
 */
#ifndef GPUTRAIN_H
#define GPUTRAIN_H

#include <stdint.h>

/* A call, or something that a call has made, such as a model. */
typedef int64_t gputrain_handle;

typedef const char gputrain_text;

/* Memory that a call borrows. It is never written to, and must stay as it is until the call is done. */
typedef const struct gputrain_buffer {
	const void *data;
	int64_t bytes;
} gputrain_buffer;

/* Starts a call in the background. Its errors are reported in its status. */
gputrain_handle gputrain_start(gputrain_text *function, gputrain_text *settings, gputrain_buffer *buffers, int64_t count);

/* Makes a call on this thread, and returns when it is done. That saves a short call some microseconds. */
gputrain_handle gputrain_run(gputrain_text *function, gputrain_text *settings, gputrain_buffer *buffers, int64_t count);

/* Waits until a call is done or has a notice or a question, for at most so many seconds. It then takes the
 * call's status, and returns the size of that in bytes, or -1 if the handle is no call. The status is JSON:
 *
 *   {"done": true, "progress": 0.5, "notices": ["lines since the last status"],
 *    "result": ..., "error": {"kind": "invalid", "message": "..."}}
 *
 * The functions "cluster.…" may have "question": {"parts": [arrays of uint8]} there, once. The call then waits until
 * another, to "call.reply" with {"Call": its handle, "Parts": [arrays of uint8]}, has replied.
 *
 * A call that is done has a result or an error, of the kind invalid, memory, file, "no file", cancelled or internal.
 */
int64_t gputrain_wait(gputrain_handle call, double seconds);

/* The number under which gputrain_read gives the last status. */
#define GPUTRAIN_STATUS (-1)

/* Copies the status, or a buffer of the result. Returns 0, or -1 if there is no such buffer of that size. */
int gputrain_read(gputrain_handle call, int64_t buffer, void *to, int64_t bytes);

/* Asks a call to stop. It borrows its buffers until it is done, and gputrain_wait now waits for that alone.
 * Handles in its result are freed with it.
 */
void gputrain_cancel(gputrain_handle call);

/* Frees a handle. Calls that are using it go on. Free a call only when it is done. */
void gputrain_free(gputrain_handle handle);

#endif
