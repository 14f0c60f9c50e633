"""Models that live in the library."""

from __future__ import annotations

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
        return self.from_bytes, (self.to_bytes(),)
