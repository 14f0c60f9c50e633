"""What the scikit-learn estimators share: checking their input, and calling the library."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ._library import call
from ._matrix import encode_matrix
from ._model import ModelHandle
from ._progress import ProgressPrinter

FEATURES: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32), "order": "C"}
"""The arguments of validate_data for the forms of X that the library takes without a copy."""

KERNELS = {"linear", "poly", "rbf", "sigmoid", "laplacian", "exponential", "tanimoto"}

_FEW_ROWS = 8  # A prediction of so many is over before anybody could interrupt it.
_FEW_VALUES = 1 << 17


def set_parameters(estimator: object, arguments: dict[str, Any]) -> None:
    """Store the arguments of a constructor, given its locals()."""
    vars(estimator).update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})


@contextlib.contextmanager
def unchanged_on_failure(estimator: object) -> Iterator[None]:
    """Leave an estimator as it was if its fit fails or is interrupted, and not half of two models."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def find_classes(y: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct labels in order, or raise scikit-learn's error if they are no classes."""
    if y.dtype.kind not in "biuf":
        check_classification_targets(y)
    classes = np.unique(y)
    if y.dtype.kind == "f" and (classes != classes.round()).any():
        check_classification_targets(y)
    if len(classes) < 2:
        raise ValueError(f"The number of classes has to be greater than one; got {len(classes)} class")
    return classes


def is_plain(estimator: Any, X: Any) -> bool:
    """Whether validate_data would pass rows to a fitted estimator as they are. It takes longer than a short call."""
    return (
        type(X) is np.ndarray
        and X.dtype in FEATURES["dtype"]
        and X.ndim == 2
        and 0 < X.size <= _FEW_VALUES
        and X.shape[1] == estimator.n_features_in_
        and not hasattr(estimator, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )


def check_queries(estimator: Any, X: Any) -> Any:
    """Return the rows to predict."""
    return X if is_plain(estimator, X) else validate_data(estimator, X, reset=False, **FEATURES)


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def call_fit(
    function: str, estimator: Any, X: Any, y: Any, weights: Any, *, brief: bool = False, **request: Any
) -> dict[str, Any]:
    """Call a function of capi/fit.go. For a classifier, y holds places in its classes_."""
    request.update(X=encode_matrix(X), Weights=weights, Verbose=bool(estimator.verbose))
    if y is not None:
        request["Y"] = np.asarray(y, np.float64)
    if hasattr(estimator, "classes_"):
        request["Classes"] = [str(label) for label in estimator.classes_.tolist()]
    listener = ProgressPrinter() if estimator.verbose else None
    result: dict[str, Any] = call(function, request, listener=listener, brief=brief)
    result["Model"] = ModelHandle(result["Model"]) if result["Model"] else None
    return result


def score_rows(model: ModelHandle, X: Any, device: str, threads: int, **wanted: bool) -> NDArray[Any]:
    """Return, by row, the place of the class or the value; or else the Scores or the Probabilities."""
    request = {"Model": model, "X": encode_matrix(X), "Device": device, "Threads": threads, **wanted}
    values: NDArray[Any] = call("model.score", request, brief=X.shape[0] <= _FEW_ROWS)
    return values.reshape(X.shape[0], -1) if wanted else values
