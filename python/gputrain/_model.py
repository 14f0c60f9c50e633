"""Models that live in the library."""

from __future__ import annotations

import threading
from typing import Any

from ._library import Handle, call


class ModelHandle(Handle):
    """A trained model. It pickles as the bytes of its model file."""

    @classmethod
    def from_bytes(cls, file: bytes) -> ModelHandle:
        return cls(call("model.read", {"File": file}))

    def to_bytes(self) -> bytes:
        return bytes(call("model.write", {"Model": self}))

    def __reduce__(self) -> tuple[Any, ...]:
        return UnpickledModel, (self.to_bytes(),)


class UnpickledModel(ModelHandle):
    """A model that the library reads at its first use.

    Unpickling must not fail in a forked process: a multiprocessing.Pool would wait for ever for its worker.
    """

    def __init__(self, file: bytes) -> None:
        self._source: bytes | ModelHandle = file
        self._reading = threading.Lock()

    def __del__(self) -> None:  # type: ignore[override]
        """Leave the freeing to the handle that was read."""

    @property
    def number(self) -> int:  # type: ignore[override]
        with self._reading:
            if isinstance(self._source, bytes):
                self._source = ModelHandle.from_bytes(self._source)
            return self._source.number

    def to_bytes(self) -> bytes:
        source = self._source
        return source if isinstance(source, bytes) else source.to_bytes()
