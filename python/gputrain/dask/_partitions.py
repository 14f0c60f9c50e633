"""The partitions of a Dask collection, and tasks that run where they lie."""

from __future__ import annotations

import collections
import concurrent.futures
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
from distributed import Future, as_completed, futures_of
from numpy.typing import NDArray

from .._frames import is_a
from ._cluster import MOST_LOSSES, POLL_SECONDS, Cluster, release, too_many_losses
from ._session import Session

_FAN_IN = 16  # results that one task merges

Task = Callable[..., Any]
"""Takes the worker's Session, the partition's number, its X, y and weights, and then further arguments.

y and the weights may be names of columns of X, which `split_columns` takes out.
"""


def is_frame(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame")


def _is_frame_or_series(value: object) -> bool:
    return is_frame(value) or is_a(value, "dask.dataframe", "Series")


def in_whole_rows(X: Any) -> Any:
    """Return a Dask data frame, or a Dask array whose chunks are whole rows."""
    if is_frame(X):
        return X
    if not is_a(X, "dask.array", "Array"):
        raise TypeError(f"X must be a Dask array or data frame, not a {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, not {X.ndim}")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def apply_together(action: Callable[[list[Any]], Sequence[Any]], values: list[Any]) -> list[Any]:
    """Replace the Dask collections among some values with the results of one persist or compute.

    What they share is then computed once. Two runs of a shuffle would put rows and labels in different orders.
    """
    places_by_kind = collections.defaultdict(list)  # Beside an array, Dask shares nothing between frames.
    for place, value in enumerate(values):
        if dask.is_dask_collection(value):
            places_by_kind[_is_frame_or_series(value)].append(place)
    results: dict[int, Any] = {}
    for places in places_by_kind.values():
        results.update(zip(places, action([values[place] for place in places]), strict=True))
    return [results.get(place, value) for place, value in enumerate(values)]


def check_same_order(rows: Any, *columns: Any) -> None:
    """Refuse labels or weights that Dask would not keep in the order of their rows."""
    for column in columns:
        computed_together = _is_frame_or_series(rows) and _is_frame_or_series(column)
        if column is None or isinstance(column, str) or computed_together:
            continue
        if _disk_shuffles(rows) != _disk_shuffles(column):
            raise ValueError(
                "the rows would not line up with their labels or weights, since Dask's shuffle on disk gives a new "
                "order each time: persist the data frame first, or give it whole with the names of those columns"
            )


def _disk_shuffles(value: Any) -> set[str]:
    """Return a name for each shuffle on disk that computing a value would run. Dask's others keep their order."""
    if not dask.is_dask_collection(value):
        return set()
    names = (key[0] for key in value.__dask_graph__() if isinstance(key, tuple))
    return {name for name in names if name.startswith("zpartd-")}  # the store of one run


def split_columns(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return rows, labels and weights at hand, of which the last two may be given as names of columns."""
    names = [column for column in (y, weights) if isinstance(column, str)]
    y, weights = (X[column] if isinstance(column, str) else column for column in (y, weights))
    return X.drop(columns=names) if names else X, y, weights


class Partitions:
    """Rows with their labels and weights, in the memory of the workers.

    Each task is bound to the worker that has its rows, or Dask would move them to an idle one. Dask computes the
    partitions of a lost worker again, and the tasks are then bound anew.
    """

    def __init__(self, cluster: Cluster, X: Any, y: Any, weights: Any) -> None:
        self._cluster = cluster
        X = in_whole_rows(X)
        if y is None:
            raise ValueError("y must hold the labels, or name their column in a data frame")
        names = [column for column in (y, weights) if isinstance(column, str)]
        if names and not (is_frame(X) and set(names) <= set(X.columns)):
            raise ValueError(f"X must be a data frame that has the columns {names}")
        y, weights = _as_column(y, "y"), _as_column(weights, "sample_weight")
        check_same_order(X, y, weights)
        features, y, weights = apply_together(self._persist, [X, y, weights])

        self.numbers = list(range(len(features)))
        """The partitions that tasks run on."""
        self._features = features
        self._labels = self._weights = [None] * len(features)
        lengths = self.map(_count_rows)
        self._labels = self._cut_like(y, lengths, "y")
        self._weights = self._cut_like(weights, lengths, "sample_weight")
        self.numbers = [number for number in self.numbers if lengths[number] > 0]
        if not self.numbers:
            raise ValueError("X has no rows")

    def _persist(self, lazy: list[Any]) -> list[list[Future]]:
        """Return the futures of each collection's partitions."""
        return [
            self._cluster.own(sorted(futures_of(persisted), key=lambda future: future.key[1:]))
            for persisted in self._cluster.client.persist(lazy)
        ]

    def _cut_like(self, column: Any, lengths: list[int], name: str) -> list[Any]:
        """Return a value for each row, in pieces of the given lengths. Lazy ones come as a list of futures."""
        if column is None or isinstance(column, str):  # A named column stays with its rows, whatever their order.
            return [column] * len(lengths)
        cluster = self._cluster
        own_lengths = [len(column)]
        if isinstance(column, list):
            own_lengths = cluster.client.gather(cluster.own(cluster.client.map(len, column, pure=False)))
        if sum(own_lengths) != sum(lengths):
            raise ValueError(f"X has {sum(lengths)} rows, but {name} has {sum(own_lengths)}")
        bounds = list(itertools.pairwise(itertools.accumulate(lengths, initial=0)))
        if not isinstance(column, list):
            return cluster.own([cluster.share(column[start:stop]) for start, stop in bounds])
        if own_lengths == lengths:
            return column
        starts, pieces = np.cumsum([0, *own_lengths]), []
        for start, stop in bounds:
            first, end = starts.searchsorted(start, "right") - 1, starts.searchsorted(stop)
            skipped = int(start - starts[first])
            pieces.append(cluster.client.submit(_join, column[first:end], skipped, stop - start, pure=False))
        return cluster.own(pieces)

    def map(self, task: Task, *shared: Any, each: Sequence[Any] | None = None) -> list[Any]:
        """Return a task's result on each partition. Its last argument may be one for each of them."""
        return self._run(task, shared, each, merge=None)

    def reduce(self, task: Task, *shared: Any, merge: Callable[[list[Any]], Any]) -> Any:
        """Return the results of a task, merged on the workers in an order that the partitions' numbers decide."""
        return self._run(task, shared, None, merge)[0]

    def _run(self, task: Task, shared: Sequence[Any], each: Sequence[Any] | None, merge: Any) -> list[Any]:
        for _ in range(MOST_LOSSES):
            homes = self._find_homes()
            futures = results = self._submit(task, shared, each, homes)
            try:
                while merge is not None and len(results) > 1:
                    groups = [results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN)]
                    results = self._cluster.client.map(merge, groups, pure=False)
                    futures = futures + results
                values = self._await(results, set(homes))
            finally:
                release(futures)
            if values is not None:
                return values
        raise too_many_losses()

    def _find_homes(self) -> list[str]:
        """Return a worker that holds each partition, once all are in memory."""
        features = [self._features[number] for number in self.numbers]
        while True:
            unfinished = [future for future in features if future.status != "finished"]
            for future in as_completed(unfinished, loop=self._cluster.client.loop):
                if future.status == "error":
                    future.result()
                if future.cancelled():
                    raise RuntimeError(
                        "a partition is gone, and Dask cannot compute it again: it was cancelled, or it was "
                        "scattered to a worker that is lost"
                    )
            holders = self._cluster.client.who_has(features)
            if all(holders.get(future.key) for future in features):
                break
            time.sleep(POLL_SECONDS / 10)  # The client has not yet heard that one is lost.
        homes, load = [], collections.Counter[str]()
        for future in features:
            homes.append(min(sorted(holders[future.key]), key=load.__getitem__))
            load[homes[-1]] += 1
        return homes

    def _submit(self, task: Task, shared: Sequence[Any], each: Sequence[Any] | None, homes: list[str]) -> list[Future]:
        places_by_home = collections.defaultdict(list)
        for place, home in enumerate(homes):
            places_by_home[home].append(place)
        futures: dict[int, Future] = {}
        for home, places in places_by_home.items():
            calls = []
            for place in places:
                number, last = self.numbers[place], [] if each is None else [each[place]]
                rows = self._features[number], self._labels[number], self._weights[number]
                calls.append((self._cluster.session(home), number, *rows, *shared, *last))
            submitted = self._cluster.client.map(task, *zip(*calls, strict=True), workers=[home], pure=False)
            futures.update(zip(places, submitted, strict=True))
        return [futures[place] for place in range(len(homes))]

    def _await(self, results: list[Future], homes: set[str]) -> list[Any] | None:
        """Return the results, or None if one of some workers is lost first."""
        fetching = self._cluster.fetch(results)
        try:
            while True:
                concurrent.futures.wait([fetching], POLL_SECONDS)
                ended = fetching.done()
                succeeded = ended and not fetching.cancelled() and fetching.exception() is None
                if not succeeded and not homes <= self._cluster.workers():
                    return None
                if ended:
                    return fetching.result()
        finally:
            fetching.cancel()


def _as_column(column: Any, name: str) -> Any:
    if column is None or isinstance(column, str):
        return column
    if not dask.is_dask_collection(column):
        column = np.asarray(column)
    if column.ndim == 0:
        raise ValueError(f"{name} must have a value for each row, or be a string that names a column of X")
    return column


def _count_rows(_session: Session, _number: int, X: Any, _y: None, _weights: None) -> int:
    return int(X.shape[0])


def _join(pieces: list[Any], skipped: int, length: int) -> NDArray[Any]:
    filled = [np.asarray(piece) for piece in pieces if len(piece) > 0]
    return np.concatenate(filled)[skipped : skipped + length] if filled else np.empty(0)
