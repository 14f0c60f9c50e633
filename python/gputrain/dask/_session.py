"""What one job keeps on a worker between its tasks."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import get_worker

from .._library import Handle, Service, call


def worker_threads() -> int:
    """Return the threads of the worker that runs this task."""
    return int(get_worker().state.nthreads)


class Session:
    """A worker's open services. It is the result of a task, so Dask frees it with the job, even if the client dies.

    It holds nothing that cannot be made again. Its tasks take turns, and each has all of the worker's threads.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._services: dict[int, Service] = {}
        self._device: Handle | None = None
        self._failed = False
        weakref.finalize(self, _close_all, self._services)

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, ()

    def answer(self, number: int, start: Callable[[], Service], query: Sequence[bytes]) -> bytes:
        """Put a query to the service of some number, which is started if need be."""
        with self._turn:
            try:
                return self._ask(number, start, query)
            except CancelledError:
                return b""  # Dask drops the result of a cancelled task, and the job may go on.
            except BaseException:
                self._failed = True
                raise
            finally:
                # Dask leaves the arguments of a failed task to the garbage collector, which an idle worker never runs.
                if self._failed:
                    _close_all(self._services)
                    self._device = None

    def _ask(self, number: int, start: Callable[[], Service], query: Sequence[bytes]) -> bytes:
        _stop_if_cancelled()
        if number not in self._services:
            self._services[number] = start()
        try:
            return self._services[number].answer(query, lambda _done, _notices: _stop_if_cancelled())
        except BaseException:
            self._services.pop(number).close()
            raise

    def device(self, name: str) -> Handle:
        """Return the device that the services share."""
        if self._device is None:
            self._device = Handle(call("cluster.device", {"Device": name, "Threads": worker_threads()}))
        return self._device


def _close_all(services: dict[int, Service]) -> None:
    while services:
        services.popitem()[1].close()


def _stop_if_cancelled() -> None:
    """Dask cannot stop a running task, and only marks it."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise CancelledError
