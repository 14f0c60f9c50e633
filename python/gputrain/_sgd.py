"""Stand-ins for scikit-learn's SGDClassifier and SGDRegressor, which can also fit kernel models."""

from __future__ import annotations

import operator
import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.sparse
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import compute_class_weight
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ._estimator import (
    FEATURES,
    KERNELS,
    call_fit,
    check_queries,
    draw_seed,
    find_classes,
    is_plain,
    score_rows,
    set_parameters,
    unchanged_on_failure,
)
from ._library import default_threads
from ._matrix import decode_matrix, encode_matrix
from ._trained import Model

if TYPE_CHECKING:
    from typing_extensions import Self

_ADDED_CONSTRAINTS = {
    "kernel": [StrOptions(KERNELS)],
    "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="neither")],
    "landmarks": [Interval(Integral, 1, None, closed="left"), None],
    "device": [str],
}
_WEIGHTS = ("coef_", "dual_coef_", "landmarks_", "_model", "_reads_tables")  # the attributes of one kind of model alone
_FEW_PRODUCTS = 10**7  # An epoch of so many is over before anybody could interrupt it.


class _SGDBase(BaseEstimator):
    """Goes before one of scikit-learn's SGD estimators.

    A linear model is its coef_ and intercept_, which users may change. A kernel model lives in the library.
    So does one from gputrain.dask that scales its rows, or that reads tables.
    """

    _task: ClassVar[str]

    def fit(self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model, from zero weights unless others are given or warm_start is set."""
        self._validate_params()
        if not self.fit_intercept and intercept_init is not None and np.any(intercept_init):
            raise ValueError("intercept_init needs fit_intercept=True")
        with unchanged_on_failure(self):
            warm = self.warm_start and hasattr(self, "intercept_")
            X, y = validate_data(self, X, y, reset=not warm, y_numeric=self._task == "regress", **FEATURES)
            if self._task == "classify":
                classes = find_classes(y)
                if warm and not np.array_equal(classes, self.classes_):
                    raise ValueError(f"warm_start needs the classes of the last fit, {self.classes_}, not {classes}")
                self.classes_: NDArray[Any] = classes
            if not warm:
                self._forget()
            self.t_ = 1.0
            self._descend(X, y, sample_weight, self._start(coef_init, intercept_init), partial=False)
        return self

    def _validate_changed_params(self) -> None:
        """Check the parameters unless they are those of the last partial_fit. That takes as long as a thousand rows."""
        parameters = [getattr(self, name, None) for name in self._parameter_constraints]
        checked = getattr(self, "_checked", None)
        if checked is None or not all(map(operator.is_, parameters, checked)):
            self._validate_params()
            self._checked = parameters

    def _partial(self, X: Any, y: Any, sample_weight: Any) -> None:
        first = not hasattr(self, "intercept_")
        if not first and hasattr(self, "coef_") != (self.kernel == "linear"):
            raise ValueError("partial_fit cannot change the model's kernel: call fit, or begin with a new estimator")
        if first or not (is_plain(self, X) and _are_plain_targets(y, len(X))):
            X, y = validate_data(self, X, y, reset=first, y_numeric=self._task == "regress", **FEATURES)
        self.t_ = getattr(self, "t_", 1.0)
        self._descend(X, y, sample_weight, self._start(None, None), partial=True)

    def _descend(self, X: Any, y: Any, sample_weight: Any, start: dict[str, Any], partial: bool) -> None:
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, X, dtype=np.float64)
            if (weights < 0).any():
                raise ValueError("sample_weight must not be negative")
        y, weights = self._encode_targets(y, weights)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight and class_weight leave every row a weight of zero")
        request = {"Parameters": self._parameters() | {"partial": partial}, "Steps": int(self.t_) - 1, **start}
        products = X.shape[0] * X.shape[1] * len(getattr(self, "classes_", [None]))
        brief = partial and self.kernel == "linear" and self.device in ("auto", "cpu") and products <= _FEW_PRODUCTS
        result = call_fit("sgd.fit", self, X, y, weights, brief=brief, **request)
        self._adopt(result, X.dtype)
        self.t_ += self.n_iter_ * X.shape[0]
        if result["Stopped"]:
            warnings.warn(f"The fit did not converge: {result['Stopped']}", ConvergenceWarning, stacklevel=3)

    def _encode_targets(self, y: Any, weights: Any) -> tuple[Any, Any]:
        return y, weights

    def _parameters(self) -> dict[str, Any]:
        """Return the JSON form of sklearn.SGD, in capi/internal/sklearn."""
        if self.early_stopping:
            raise ValueError("early_stopping=True is not supported: a fit ends by tol, at the optimum of its objective")
        if self.average > 1:
            raise ValueError("average must be True or False: the solver decides when averaging starts")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'")
        if self.kernel == "linear" and self.landmarks is not None:
            raise ValueError("landmarks needs a kernel other than 'linear', such as kernel='rbf'")
        names = (
            *("loss", "penalty", "alpha", "l1_ratio", "epsilon", "fit_intercept", "kernel", "gamma", "landmarks"),
            *("max_iter", "tol", "n_iter_no_change", "learning_rate", "eta0", "power_t", "shuffle", "device"),
        )
        return {
            **{name: getattr(self, name) for name in names},
            "task": self._task,
            "average": bool(self.average),
            "seed": draw_seed(self.random_state),
            "threads": self._threads(),
        }

    def _threads(self) -> int:
        jobs = getattr(self, "n_jobs", None)
        return default_threads() if jobs is None else int(effective_n_jobs(jobs))

    def _start(self, coef: Any, intercept: Any) -> dict[str, Any]:
        """Return the part of a request that says where to start: the given weights, or else the model's own."""
        transforms_rows = hasattr(self, "coef_") and hasattr(self, "_model")
        if self.kernel != "linear" or transforms_rows:
            if coef is not None or intercept is not None:
                raise ValueError("coef_init and intercept_init need kernel='linear', and rows that are not scaled")
            return {"Resume": getattr(self, "_model", None)}
        if coef is None:
            coef = getattr(self, "coef_", None)
        if intercept is None and hasattr(self, "coef_"):
            intercept = self.intercept_
        if coef is None and intercept is None:
            return {}
        classes = len(getattr(self, "classes_", ()))
        outputs = classes if classes > 2 else 1
        weights = _as_shape(coef, (outputs, self.n_features_in_), "coef_init or coef_")
        bias = _as_shape(intercept, (outputs,), "intercept_init or intercept_")
        return {"Linear": {"Weights": encode_matrix(weights), "Bias": bias.tolist()}}

    def _forget(self) -> None:
        for name in _WEIGHTS:
            self.__dict__.pop(name, None)

    def _adopt(self, result: dict[str, Any], dtype: Any = np.float64) -> None:
        """Set the attributes from an sgdResult of capi/fit.go, whose Model is a ModelHandle or None."""
        self._forget()
        weights = decode_matrix(result["Weights"])
        weights = (weights.toarray() if scipy.sparse.issparse(weights) else weights).astype(dtype, copy=False)
        self.intercept_, self.n_iter_ = result["Bias"].astype(dtype), result["Epochs"]
        if result["Model"] is not None:
            self._model = result["Model"]
        if result["Landmarks"] is not None:
            self._gamma = result["Gamma"]
            self.dual_coef_, self.landmarks_ = weights, decode_matrix(result["Landmarks"])
        else:
            self.coef_ = weights if self._task == "classify" else weights[0]

    def _scores(self, X: Any) -> NDArray[Any]:
        if not hasattr(self, "intercept_"):
            check_is_fitted(self, "intercept_")
        if hasattr(self, "_reads_tables"):
            return Model(self._model).decision_function(X, device=self.device, threads=self._threads())
        X = check_queries(self, X)
        if hasattr(self, "_model"):
            scores = score_rows(self._model, X, self.device, self._threads(), Scores=True)
        else:
            scores = safe_sparse_dot(X, self.coef_.T, dense_output=True) + self.intercept_
        return scores.ravel() if scores.size == X.shape[0] else scores


def _are_plain_targets(y: Any, rows: int) -> bool:
    return type(y) is np.ndarray and y.shape == (rows,) and y.dtype.kind in "biuf" and bool(np.isfinite(y).all())


def _as_shape(values: Any, shape: tuple[int, ...], name: str) -> NDArray[np.float64]:
    """Return starting weights, which are zeros for None, and may leave out a dimension of 1."""
    if values is None:
        return np.zeros(shape)
    array = np.asarray(values.toarray() if scipy.sparse.issparse(values) else values, np.float64)
    if array.shape != shape and (1, *array.shape) != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but the data calls for {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array.reshape(shape)


class SGDClassifier(_SGDBase, linear_model.SGDClassifier):
    """A linear or kernel classifier, with the parameters of sklearn.linear_model.SGDClassifier.

    A `kernel` other than "linear" gives a model on at most `landmarks` rows, with `gamma` as in SVC.
    `device` is "auto", "cpu", "gpu" or "gpu:N".
    """

    _task = "classify"
    _parameter_constraints = linear_model.SGDClassifier._parameter_constraints | _ADDED_CONSTRAINTS

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        kernel: str = "linear",
        gamma: str | float = "scale",
        landmarks: int | None = None,
        device: str = "auto",
    ) -> None:
        set_parameters(self, locals())

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one epoch over some of the rows. The first call needs all classes."""
        self._validate_changed_params()
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all rows: give partial_fit that of compute_class_weight")
        with unchanged_on_failure(self):
            if hasattr(self, "classes_"):
                if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                    raise ValueError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}")
            elif classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            else:
                self.classes_ = find_classes(np.asarray(classes))
            self._partial(X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Return each row's score for each class, or with two classes for the later one."""
        return self._scores(X)

    def _encode_targets(self, y: Any, weights: Any) -> tuple[Any, Any]:
        places = self.classes_.searchsorted(y)
        unknown = self.classes_.take(places, mode="clip") != y
        if unknown.any():
            raise ValueError(f"y has the label {y[unknown][0]}, which is not in classes")
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            weights = by_class[places] * (1 if weights is None else weights)
        return places, weights


class SGDRegressor(_SGDBase, linear_model.SGDRegressor):
    """A linear or kernel regression, with the parameters of sklearn.linear_model.SGDRegressor.

    `kernel`, `gamma`, `landmarks` and `device` are as in SGDClassifier.
    """

    _task = "regress"
    _parameter_constraints = linear_model.SGDRegressor._parameter_constraints | _ADDED_CONSTRAINTS

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        epsilon: float = 0.1,
        random_state: int | np.random.RandomState | None = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        kernel: str = "linear",
        gamma: str | float = "scale",
        landmarks: int | None = None,
        device: str = "auto",
    ) -> None:
        set_parameters(self, locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one epoch over some of the rows."""
        self._validate_changed_params()
        with unchanged_on_failure(self):
            self._partial(X, y, sample_weight)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the prediction for each row."""
        return self._scores(X)
