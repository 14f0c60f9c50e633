"""What `verbose` shows."""

from __future__ import annotations

import sys
import time

_SECONDS_BETWEEN_LINES = 1.0


class ProgressPrinter:
    """A listener that writes a call's notices, and its progress once a second, to standard error."""

    def __init__(self) -> None:
        self._started = self._shown = time.monotonic()

    def __call__(self, done: float, notices: list[str]) -> None:
        for notice in notices:
            print(notice, file=sys.stderr)
        now = time.monotonic()
        if done > 0 and now - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = now
            print(f"{done:.0%} done after {now - self._started:.0f} s", file=sys.stderr)
