"""The binding of libgputrain.so, whose interface is in capi/gputrain.h."""

from __future__ import annotations

import atexit
import ctypes
import functools
import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Listener = Callable[[float, list[str]], None]
"""Receives the share of a call's work that is done, and its new notices."""

Replier = Callable[[list[bytes]], Sequence[bytes]]
"""Returns the reply to a call's question."""

_STATUS = -1
_POLL_SECONDS = 0.1  # Python handles signals between two waits.
_STOP_SECONDS = 0.5  # An interrupt waits so long for the call to stop.
_EXIT_SECONDS = 5.0
_ERRORS: dict[str, type[BaseException]] = {
    "invalid": ValueError,
    "memory": MemoryError,
    "file": OSError,
    "no file": FileNotFoundError,
    "internal": RuntimeError,
    "cancelled": SystemExit,  # Only the interpreter's exit cancels a call that somebody waits for.
}

_loaded_in: int | None = None  # the process that loaded the library
_running: set[_Call] = set()  # the calls that borrow arrays


class _Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_int64))


@functools.cache
def _load() -> ctypes.CDLL:
    global _loaded_in
    _loaded_in = os.getpid()
    library = ctypes.CDLL(str(Path(__file__).with_name("libgputrain.so")))
    handle = size = ctypes.c_int64
    request = (ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(_Buffer), size)
    for function, arguments, result in (
        (library.gputrain_start, request, handle),
        (library.gputrain_run, request, handle),
        (library.gputrain_wait, (handle, ctypes.c_double), size),
        (library.gputrain_read, (handle, size, ctypes.c_void_p, size), ctypes.c_int),
        (library.gputrain_cancel, (handle,), None),
        (library.gputrain_free, (handle,), None),
    ):
        function.argtypes, function.restype = arguments, result
    return library


def _forked() -> bool:
    """Whether the library was loaded before a fork, which leaves Go's threads behind."""
    return _loaded_in not in (None, os.getpid())


def default_threads() -> int:
    """Return OMP_NUM_THREADS, by which joblib and Dask share the cores among their workers, or 0 for all cores."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else 0


class Handle:
    """Owns something in the library, by the number that a call returned. It may be a part of a request."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._free = _load().gputrain_free
        self._process = os.getpid()

    def __del__(self, current_process: Callable[[], int] = os.getpid) -> None:
        if self._process == current_process():
            self._free(self.number)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"cannot pickle a {type(self).__name__}")


class _Call:
    """One call, and the arrays and handles that it borrows."""

    def __init__(self) -> None:
        if _forked():
            raise RuntimeError(
                "gputrain cannot run in a process that was forked after its first use: start processes with "
                "multiprocessing.get_context('spawn') or 'forkserver', or with joblib"
            )
        self._library = _load()
        self._arrays: list[NDArray[Any]] = []
        self._handles: list[Handle] = []
        self._handle = 0  # until it has started

    def start(self, function: str, request: Mapping[str, Any], brief: bool) -> None:
        settings = json.dumps(request, default=self._encode, allow_nan=False).encode()
        buffers = (_Buffer * len(self._arrays))(*[_Buffer(array.ctypes.data, array.nbytes) for array in self._arrays])
        start = self._library.gputrain_run if brief else self._library.gputrain_start
        _running.add(self)
        # An interrupt is raised as soon as a function returns to Python. Here the handle is stored before that.
        started: list[int] = []
        try:
            started.extend(map(start, [function.encode()], [settings], [buffers], [len(buffers)]))
        finally:
            self._handle = started[0] if started else 0

    def _encode(self, value: object) -> Any:
        if isinstance(value, Handle):
            self._handles.append(value)
            return value.number
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            value = np.frombuffer(value, np.uint8)
        if not isinstance(value, np.ndarray):
            raise TypeError(f"gputrain cannot take a {type(value).__name__}")
        array: NDArray[Any] = value
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
        self._arrays.append(array)
        return {"$buffer": len(self._arrays) - 1, "type": array.dtype.type.__name__, "length": array.size}

    def _decode(self, value: dict[str, Any]) -> Any:
        if "$buffer" not in value:
            return value
        if not value["type"]:
            return None
        array = np.empty(value["length"], value["type"])
        self._read(value["$buffer"], array.ctypes.data, array.nbytes)
        return array

    def _read(self, buffer: int, to: object, size: int) -> None:
        if self._library.gputrain_read(self._handle, buffer, to, size) != 0:
            raise RuntimeError("gputrain lost the result of a call")

    def status(self, seconds: float) -> dict[str, Any]:
        """Wait until the call is done or has a notice, for at most so long."""
        size = self._library.gputrain_wait(self._handle, seconds)
        if size < 0:
            return {"done": True}
        text = ctypes.create_string_buffer(size)
        self._read(_STATUS, text, size)
        status: dict[str, Any] = json.loads(text.raw.decode(), object_hook=self._decode)
        return status

    def wait(self, listener: Listener | None) -> dict[str, Any]:
        """Return the status once the call is done or has a question."""
        while True:
            status = self.status(_POLL_SECONDS)
            if listener is not None:
                listener(status.get("progress", 0.0), status.get("notices", []))
            if status["done"] or "question" in status:
                return status

    def reply(self, parts: Sequence[bytes]) -> None:
        call("call.reply", {"Call": self._handle, "Parts": list(parts)}, brief=True)

    def cancel(self) -> None:
        self._library.gputrain_cancel(self._handle)

    def abandon(self) -> None:
        """Stop the call. If it is slow to stop, a thread keeps its arrays until it has."""
        self.cancel()
        if self.status(_STOP_SECONDS)["done"]:
            self.close()
        else:
            threading.Thread(target=self._close_when_done, daemon=True).start()

    def _close_when_done(self) -> None:
        while not self.status(_POLL_SECONDS)["done"]:
            pass
        self.close()

    def close(self) -> None:
        self._library.gputrain_free(self._handle)
        _running.discard(self)


def _question_of(status: Mapping[str, Any]) -> list[bytes]:
    return [part.tobytes() for part in status["question"]["parts"]]


def _result_of(status: Mapping[str, Any]) -> Any:
    if "error" in status:
        raise _ERRORS[status["error"]["kind"]](status["error"]["message"])
    return status["result"]


def call(
    function: str,
    request: Mapping[str, Any],
    *,
    listener: Listener | None = None,
    replier: Replier | None = None,
    brief: bool = False,
) -> Any:
    """Call one of the functions in capi/capi.go, without the GIL, and return its result.

    The request may hold arrays, bytes and handles at any depth. Arrays in the result come back flat.
    A brief call runs on this thread, which is quicker, but cannot be interrupted.
    """
    running = _Call()
    try:
        running.start(function, request, brief)
        status = running.wait(listener)
        while replier is not None and not status["done"]:
            running.reply(replier(_question_of(status)))
            status = running.wait(listener)
    except BaseException:
        running.abandon()
        raise
    running.close()
    return _result_of(status)


class Service:
    """A call that stays open, and keeps its request's arrays. It takes each reply as a query, and asks its answer."""

    def __init__(self, function: str, request: Mapping[str, Any]) -> None:
        self._running = _Call()
        self._running.start(function, request, brief=False)
        self._ready = False

    def answer(self, query: Sequence[bytes], listener: Listener) -> bytes:
        """Return the answer to a query. After an exception, the service can only be closed."""
        if not self._ready:
            self._next_question(listener)
            self._ready = True
        self._running.reply(query)
        return self._next_question(listener)

    def _next_question(self, listener: Listener) -> bytes:
        status = self._running.wait(listener)
        if status["done"]:
            _result_of(status)  # A service ends only with an error.
        return _question_of(status)[0]

    def close(self) -> None:
        self._running.abandon()


@atexit.register
def _stop_calls() -> None:
    """Stop the calls of daemon threads, before the interpreter frees their arrays."""
    if _forked():
        return
    calls = list(_running)
    for running in calls:
        running.cancel()
    for running in calls:
        _load().gputrain_wait(running._handle, _EXIT_SECONDS)
