"""The client's side of a fit: it gathers the classes and the sample, and carries the library's rounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from distributed import Future
from numpy.typing import NDArray
from sklearn.utils import compute_class_weight

from .._estimator import find_classes
from .._frames import is_a
from . import _rows
from ._cluster import Cluster, release
from ._partitions import Partitions
from ._rows import Encoding, Summary


@dataclass
class Traffic:
    """What a fit sent, without Dask's own messages."""

    partitions: int = 0  # that had rows
    sample_rows: int = 0  # that came to the client
    rounds: int = 0
    sent_bytes: int = 0  # to each worker, over all rounds
    answer_bytes: int = 0  # of the merged answers, over all rounds; each partition gives about as many


def encoding_of(summaries: list[Summary], classifies: bool, class_weight: Any) -> Encoding:
    widths = {summary.columns for summary in summaries}
    if len(widths) > 1:
        raise ValueError(f"the partitions of X have from {min(widths)} to {max(widths)} columns")
    encoding = Encoding(is_table=any(summary.is_table for summary in summaries))
    if not classifies:
        return encoding
    labels = np.concatenate([summary.classes for summary in summaries])
    classes = encoding.classes = find_classes(np.tile(np.unique(labels), 3))  # It warns of labels that hardly repeat.
    if class_weight == "balanced":
        rows = np.bincount(classes.searchsorted(labels), np.concatenate([summary.rows for summary in summaries]))
        encoding.class_weights = rows.mean() / rows
    elif class_weight is not None:
        encoding.class_weights = compute_class_weight(class_weight, classes=classes, y=classes)
    return encoding


def count_weighted(summary: Summary, encoding: Encoding) -> int:
    """Return how many of a partition's rows have weight."""
    if encoding.classes is None or encoding.class_weights is None:
        return int(summary.weighted_rows.sum())
    has_weight = encoding.class_weights[encoding.classes.searchsorted(summary.classes)] != 0
    return int(summary.weighted_rows[has_weight].sum())


def gather_sample(
    partitions: Partitions, encoding: Encoding, lengths: list[int], wanted: NDArray[np.int32]
) -> tuple[Any, Any, Any]:
    """Return X, the targets and the weights of some rows, which are counted through all partitions."""
    rising, starts = np.sort(wanted), np.cumsum([0, *lengths[:-1]])
    by_partition = np.split(rising, rising.searchsorted(starts[1:]))
    own_rows = [rows - start for rows, start in zip(by_partition, starts, strict=True)]
    pieces, targets, weights = zip(*partitions.map(_rows.sample, encoding, each=own_rows), strict=True)
    order = rising.searchsorted(wanted)
    X = _rows.take(_stack(list(pieces)), order)
    return X, np.concatenate(targets)[order], None if weights[0] is None else np.concatenate(weights)[order]


def _stack(pieces: list[Any]) -> Any:
    first = pieces[0]
    if is_a(first, "pandas", "DataFrame"):
        import pandas

        # Columns whose partitions list different categories would become plain ones.
        categorical = first.select_dtypes("category").columns
        return pandas.concat([piece for piece in pieces if len(piece) > 0]).astype(
            dict.fromkeys(categorical, "category")
        )
    return scipy.sparse.vstack(pieces, "csr") if any(map(scipy.sparse.issparse, pieces)) else np.concatenate(pieces)


class Rounds:
    """Replies to the library's questions with the merged answers of the partitions."""

    def __init__(self, cluster: Cluster, partitions: Partitions, encoding: Encoding, request: dict[str, Any]) -> None:
        self.traffic = Traffic(partitions=len(partitions.numbers))
        self._cluster, self._partitions = cluster, partitions
        (self._fit,) = cluster.own([cluster.share((encoding, request))])
        self._setups: dict[bytes, Future] = {}

    def __call__(self, question: list[bytes]) -> list[bytes]:
        setup, query = question
        if setup not in self._setups:
            (self._setups[setup],) = self._cluster.own([self._cluster.share(setup)])
            self.traffic.sent_bytes += len(setup)
        shared = self._cluster.share(query)
        try:
            arguments = self._fit, self._setups[setup], shared
            answer = self._partitions.reduce(_rows.answer, *arguments, merge=_rows.merge_answers)
        finally:
            release([shared])
        self.traffic.rounds += 1
        self.traffic.sent_bytes += len(query)
        self.traffic.answer_bytes += len(answer)
        return [answer]
