"""An estimator's score, pooled over partitions."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ._cluster import Cluster
from ._partitions import Partitions, split_columns
from ._predict import features_of
from ._rows import check_labels, check_weights, naming_partition
from ._session import Session


def score(cluster: Cluster, partitions: Partitions, estimator: Any) -> float:
    """Return the accuracy or R², as the estimator's own method would on all rows."""
    (shared,) = cluster.own([cluster.share(estimator)])
    weights, errors, means, variances = np.transpose(partitions.map(_measure, shared))
    error = float(np.average(errors, weights=weights))
    if is_classifier(estimator):
        return 1 - error
    variance = float(np.average(variances + (means - np.average(means, weights=weights)) ** 2, weights=weights))
    return 1 - error / variance if variance > 0 else float(error == 0)


def _measure(_session: Session, number: int, X: Any, y: Any, weights: Any, estimator: Any) -> list[float]:
    """Return a partition's weight and mean error, and for a regression the mean and the variance of its targets."""
    X, y, weights = split_columns(X, y, weights)
    with naming_partition(number):
        y, weights = check_labels(y, numeric=not is_classifier(estimator)), check_weights(weights)
        predictions = estimator.predict(features_of(X, estimator))
    total = len(y) if weights is None else weights.sum()
    if total == 0:
        return [0, 0, 0, 0]
    if is_classifier(estimator):
        return [total, np.average(predictions != y, weights=weights), 0, 0]
    mean = np.average(y, weights=weights)
    error, variance = np.average([(predictions - y) ** 2, (y - mean) ** 2], axis=1, weights=weights)
    return [total, error, mean, variance]
