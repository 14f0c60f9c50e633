"""The tasks of a fit, each of which runs on one partition."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._estimator import FEATURES
from .._frames import is_a
from .._library import Service, call
from .._matrix import encode_matrix
from .._source import encode_source
from ._partitions import split_columns
from ._session import Session, worker_threads

_MOST_CLASSES = 1000  # as dataset.MaxClasses


@dataclass
class Summary:
    """The size of a partition, and its labels."""

    columns: int
    values: int
    is_table: bool  # It has cells that are missing or are no numbers.
    classes: NDArray[Any]  # For a regression, one class has all the rows.
    rows: NDArray[np.int64]  # by class
    weighted_rows: NDArray[np.int64]


@dataclass
class Encoding:
    """How rows become a part of a request, once all partitions have been seen."""

    is_table: bool
    classes: NDArray[Any] | None = None
    class_weights: NDArray[np.float64] | None = None

    def targets(self, y: Any, weights: Any) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """Return the targets or the places of the classes, and the weights."""
        y, weights = check_labels(y, numeric=self.classes is None), check_weights(weights)
        if self.classes is None:
            return y, weights
        places = self.classes.searchsorted(y)
        if self.class_weights is not None:
            weights = self.class_weights[places] * (1 if weights is None else weights)
        return places.astype(np.float64), weights

    def request(self, X: Any, targets: NDArray[np.float64], weights: NDArray[np.float64] | None) -> dict[str, Any]:
        if self.is_table:
            return {"Table": encode_source(X.reset_index(drop=True), name="X"), "Y": targets, "Weights": weights}
        return {"X": encode_matrix(check_array(X, input_name="X", **FEATURES)), "Y": targets, "Weights": weights}


def check_labels(y: Any, numeric: bool) -> NDArray[Any]:
    checked: NDArray[Any] = check_array(y, ensure_2d=False, dtype=np.float64 if numeric else None, input_name="y")
    return np.asarray(column_or_1d(checked))


def check_weights(weights: Any) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    checked = np.asarray(column_or_1d(check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")))
    if (checked < 0).any():
        raise ValueError("sample_weight must not be negative")
    return checked


def take(X: Any, rows: NDArray[Any]) -> Any:
    if is_a(X, "pandas", "DataFrame"):
        return X.iloc[rows]
    return (X.tocsr() if scipy.sparse.issparse(X) else X)[rows]


@contextlib.contextmanager
def naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in partition {number}: {error}") from error


def summarise(_session: Session, number: int, X: Any, y: Any, weights: Any, classifies: bool) -> Summary:
    X, y, weights = split_columns(X, y, weights)
    with naming_partition(number):
        y, weights = check_labels(y, numeric=not classifies), check_weights(weights)
        classes, places = np.unique(y, return_inverse=True) if classifies else (np.zeros(1), np.zeros(len(y), int))
        if classifies:
            check_classification_targets(np.tile(classes, 3))  # It warns of labels that hardly repeat.
        if len(classes) > _MOST_CLASSES:
            raise ValueError(f"y has more than {_MOST_CLASSES} classes, which is the limit")
    is_table = is_a(X, "pandas", "DataFrame") and (
        any(dtype.kind not in "biuf" for dtype in X.dtypes) or bool(X.isna().any(axis=None))
    )
    rows = np.bincount(places)
    weighted_rows = rows if weights is None else np.bincount(places[weights > 0], minlength=len(rows))
    values = X.nnz if scipy.sparse.issparse(X) else X.shape[0] * X.shape[1]
    return Summary(X.shape[1], values, is_table, classes, rows, weighted_rows)


def sample(
    _session: Session, _number: int, X: Any, y: Any, weights: Any, encoding: Encoding, rows: NDArray[Any]
) -> tuple[Any, Any, Any]:
    """Return some rows, which are counted among those that have weight."""
    X, y, weights = split_columns(X, y, weights)
    targets, weights = encoding.targets(y, weights)
    if weights is None:
        return take(X, rows), targets[rows], None
    rows = np.flatnonzero(weights)[rows]
    return take(X, rows), targets[rows], weights[rows]


def answer(
    session: Session,
    number: int,
    X: Any,
    y: Any,
    weights: Any,
    fit: tuple[Encoding, dict[str, Any]],
    setup: bytes,
    query: bytes,
) -> bytes:
    """Return the partition's answer in one round."""

    def start() -> Service:
        encoding, request = fit
        rows, labels, factors = split_columns(X, y, weights)
        targets, factors = encoding.targets(labels, factors)
        if factors is not None and not factors.all():
            kept = np.flatnonzero(factors)
            rows, targets, factors = take(rows, kept), targets[kept], factors[kept]
        parameters = request["Parameters"] | {"threads": worker_threads()}
        own = {"Parameters": parameters, "Backend": session.device(parameters["device"])}
        return Service("cluster.partition", request | own | encoding.request(rows, targets, factors))

    with naming_partition(number):
        return session.answer(number, start, [setup, query])


def merge_answers(answers: list[bytes]) -> bytes:
    return bytes(call("cluster.merge", {"Answers": answers}, brief=True))
