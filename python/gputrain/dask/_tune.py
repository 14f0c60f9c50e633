"""A search whose folds and candidates are dealt over the workers."""

from __future__ import annotations

import collections
import concurrent.futures
import os
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask
from distributed import Future

from .._jobs import make_request
from .._library import Service
from .._options import TuneOptions
from .._pipeline import _fit, _with_validation
from .._source import encode_path, is_path
from .._trained import Model
from ._cluster import MOST_LOSSES, POLL_SECONDS, Cluster, release, too_many_losses
from ._partitions import apply_together, check_same_order
from ._session import Session, worker_threads

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OF_THE_CLIENT = ("results", "plot", "time_limit")


def tune(
    data: Any, label: Any = None, *, validation: Any = None, verbose: bool = False, **options: Unpack[TuneOptions]
) -> Model:
    """Search as `gputrain.tune` does, to the same winner, with the fits of the search on the current Client.

    The data may also be a Dask collection. The client and each worker hold all of its rows. A path must name the
    same file on all of them. The winner is fitted on the client.
    """
    with Cluster() as cluster:
        data, label = _at_hand(data, label)
        validation = _at_hand(*validation) if isinstance(validation, tuple) else _at_hand(validation)[0]
        if is_path(options.get("labels")):
            options["labels"] = _absolute(options["labels"])
        data, validation = (_absolute(rows) if is_path(rows) else rows for rows in (data, validation))
        request = _with_validation(make_request("tune", data, label, options, TuneOptions), validation)

        keywords = request["Options"]
        of_workers = {name: value for name, value in keywords.items() if name not in _OF_THE_CLIENT}
        if keywords.get("device", [""])[0].startswith("gpu"):  # The client need not have one.
            keywords["device"] = ["auto"]
        dealer = _Dealer(cluster, request | {"Options": of_workers})
        try:
            return _fit("tune", request, verbose, dealer)
        finally:
            dealer.stop()


def _at_hand(*values: Any) -> tuple[Any, ...]:
    """Compute rows, and their labels if those are given."""
    check_same_order(*values)
    return tuple(apply_together(lambda lazy: dask.compute(*lazy), list(values)))


def _absolute(path: Any) -> str:
    return os.path.abspath(encode_path(path))


@dataclass
class _Task:
    message: bytes
    losses: int = 0  # of the workers that ran it


@dataclass
class _Running:
    task: _Task
    future: Future
    fetching: concurrent.futures.Future[list[Any]]

    def end(self) -> None:
        self.fetching.cancel()
        release([self.future])


class _Dealer:
    """A trainer.Deal. Each worker has one task at a time, and takes the next when it is done."""

    def __init__(self, cluster: Cluster, request: dict[str, Any]) -> None:
        self._cluster = cluster
        (self._request,) = cluster.own([cluster.share(request)])
        self._waiting = collections.deque[_Task]()
        self._running: dict[str, _Running] = {}  # by worker

    def __call__(self, messages: list[bytes]) -> list[bytes]:
        self._waiting.extend(map(_Task, messages))
        workers = self._cluster.workers()
        for lost in self._running.keys() - workers:
            self._take_back(lost)
        for worker in sorted(workers - self._running.keys())[: len(self._waiting)]:
            self._hand_out(worker)
        if not self._running:  # The cluster has no worker yet.
            time.sleep(POLL_SECONDS)
        fetching = [running.fetching for running in self._running.values()]
        concurrent.futures.wait(fetching, POLL_SECONDS, concurrent.futures.FIRST_COMPLETED)
        return self._collect()

    def _hand_out(self, worker: str) -> None:
        cluster, task = self._cluster, self._waiting.popleft()
        arguments = cluster.session(worker), self._request, task.message
        future = cluster.client.submit(score_task, *arguments, workers=[worker], pure=False)
        self._running[worker] = _Running(task, future, cluster.fetch([future]))

    def _take_back(self, worker: str) -> None:
        running = self._running.pop(worker)
        running.end()
        running.task.losses += 1
        if running.task.losses == MOST_LOSSES:
            raise too_many_losses()
        self._waiting.appendleft(running.task)

    def _collect(self) -> list[bytes]:
        outcomes: list[bytes] = []
        for worker, running in list(self._running.items()):
            if not running.fetching.done():
                continue
            failed = running.fetching.cancelled() or running.fetching.exception() is not None
            if failed and worker not in self._cluster.workers():
                self._take_back(worker)
            else:
                outcomes += running.fetching.result()
                self._running.pop(worker).end()
        return outcomes

    def stop(self) -> None:
        for running in self._running.values():
            running.end()


def score_task(session: Session, request: dict[str, Any], task: bytes) -> bytes:
    def start() -> Service:
        options = {"threads": [str(worker_threads())]} | request["Options"]
        return Service("cluster.search", request | {"Options": options})

    return session.answer(0, start, [task])
