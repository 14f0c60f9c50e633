"""Predictions on the partitions of a Dask collection."""

from __future__ import annotations

import copy
import uuid
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from .._library import default_threads
from .._trained import Model
from ._cluster import Parcel
from ._partitions import in_whole_rows, is_frame

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def predict(model: Any, X: Any, method: str = "predict") -> Any:
    """Apply a model to each partition of a Dask array or data frame, lazily.

    Args:
        model: A `gputrain.Model`, or any of gputrain's fitted estimators.
        X: The rows.
        method: "predict", "predict_proba", "predict_log_proba" or "decision_function".

    Returns:
        For an array, an array. For a data frame, a series with its index, or a data frame if each row has several
        values.
    """
    X = in_whole_rows(X)
    model = model.to_local() if hasattr(model, "to_local") else copy.copy(model)  # A later fit must not change it.
    if method not in _METHODS or not hasattr(model, method):
        raise ValueError(f"method must be one of {[name for name in _METHODS if hasattr(model, name)]}, not {method!r}")
    X = features_of(X, model)
    predictor = _Predictor(model, method, _no_predictions(model, method))
    name = f"gputrain-model-{uuid.uuid4().hex}"
    shared = dask.delayed(Parcel.open)(dask.delayed(Parcel(predictor), name=name, traverse=False))
    if is_frame(X):
        return X.map_partitions(_on_frame, shared, meta=_on_frame(X._meta, predictor), enforce_metadata=False)
    empty = predictor.empty
    if empty.ndim == 1:
        return X.map_blocks(_on_array, shared, drop_axis=1, meta=empty)
    return X.map_blocks(_on_array, shared, chunks=(X.chunks[0], empty.shape[1:]), meta=empty)


def features_of(X: Any, model: Any) -> Any:
    """Leave out the columns of a data frame that an estimator was not fitted on, such as the labels."""
    names = list(getattr(model, "feature_names_in_", ()))
    return X[names] if names and set(names) < set(getattr(X, "columns", ())) else X


@dataclass
class _Predictor:
    model: Any
    method: str
    empty: NDArray[Any]  # the result for no rows


def _no_predictions(model: Any, method: str) -> NDArray[Any]:
    if isinstance(model, Model):
        classes, scores = model.classes, len(model.score_names)
    else:
        check_is_fitted(model)
        classes = getattr(model, "classes_", np.empty(0, float if is_regressor(model) else int))
        by_class = getattr(model, "decision_function_shape", None) == "ovr" and len(classes) > 2
        scores = len(classes) if by_class else len(model.intercept_)
    if method == "predict":
        return np.empty(0, classes.dtype)
    width = scores if method == "decision_function" else len(classes)
    return np.empty((0, width) if width > 1 else 0)


def _on_array(X: Any, predictor: _Predictor) -> NDArray[Any]:
    if X.shape[0] == 0:
        return predictor.empty
    # A worker runs a task on each of its threads. The estimators, too, keep to its OMP_NUM_THREADS.
    options = {"threads": default_threads()} if isinstance(predictor.model, Model) else {}
    return np.asarray(getattr(predictor.model, predictor.method)(X, **options), predictor.empty.dtype)


def _on_frame(X: Any, predictor: _Predictor) -> Any:
    import pandas

    values = _on_array(X, predictor)
    if values.ndim == 1:
        return pandas.Series(values, X.index, dtype=object if values.dtype.kind in "OU" else None, name="prediction")
    return pandas.DataFrame(values, X.index)
