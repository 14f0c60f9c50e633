"""One job's use of a Client: tasks that are bound to workers, and what to do when one of those is lost."""

from __future__ import annotations

import asyncio
import concurrent.futures
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from distributed import Future, as_completed, get_client

from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Self

POLL_SECONDS = 0.5  # between two looks for lost workers
MOST_LOSSES = 5  # of workers, in one piece of work


@dataclass
class Parcel:
    """A value that Dask does not search for keys and collections."""

    value: Any

    def open(self) -> Any:
        return self.value


def release(futures: Iterable[Future]) -> None:
    """Give up futures now. The traceback of an interrupt would keep them, and their tasks would run on."""
    for future in futures:
        future.release()


def too_many_losses() -> RuntimeError:
    return RuntimeError(
        f"{MOST_LOSSES} workers in a row were lost during the same work: see their logs, and check their memory"
    )


class Cluster:
    """The current Client, and the Session that a job has on each worker. Use it in a `with` statement."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise RuntimeError("gputrain.dask needs a cluster: first make a dask.distributed.Client") from None
        self._sessions: dict[str, Future] = {}
        self._owned: list[Future] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        release([*self._sessions.values(), *self._owned])

    def own(self, futures: list[Future]) -> list[Future]:
        """Keep futures until the job ends."""
        self._owned += futures
        return futures

    def share(self, value: Any) -> Future:
        """Return a future of a value, which each worker fetches once. Unlike scattered data, it cannot be lost."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(Parcel.open, Parcel(value), pure=False)

    def session(self, worker: str) -> Future:
        if worker not in self._sessions:
            self._sessions[worker] = self.client.submit(Session, workers=[worker], pure=False)
        return self._sessions[worker]

    def workers(self) -> set[str]:
        """Return the addresses of the workers that are alive."""
        return set(self.client.nthreads())

    def fetch(self, futures: list[Future]) -> concurrent.futures.Future[list[Any]]:
        """Gather results in the background. That never ends if one is bound to a worker that is lost."""

        async def gather() -> list[Any]:
            async for _ in as_completed(futures, loop=self.client.loop):
                pass  # A gather that is cancelled while it waits leaves errors in the log.
            return list(await self.client.gather(futures, asynchronous=True))

        return asyncio.run_coroutine_threadsafe(gather(), self.client.loop.asyncio_loop)
