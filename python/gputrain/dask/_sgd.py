"""SGDClassifier and SGDRegressor on Dask collections."""

from __future__ import annotations

import copy
import inspect
import warnings
from typing import TYPE_CHECKING, Any, ClassVar

import dask
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _sgd as local
from .._estimator import unchanged_on_failure
from .._library import call
from .._model import ModelHandle
from .._progress import ProgressPrinter
from . import _fit, _rows, _score
from ._cluster import Cluster
from ._partitions import Partitions, split_columns
from ._predict import features_of, predict

if TYPE_CHECKING:
    from typing_extensions import Self

_SCALES = {"scale": [StrOptions({"none", "auto", "standard", "minmax", "learned"}), None]}


class _OnDask(local._SGDBase):
    """Goes before one of the plain estimators."""

    _plain: ClassVar[type[local._SGDBase]]
    scale: str | None

    def __init_subclass__(cls, **options: Any) -> None:
        """Spell out the constructor's **parameters, since scikit-learn reads them from its signature."""
        super().__init_subclass__(**options)
        if "_plain" in vars(cls):
            plain, own = inspect.signature(cls._plain.__init__), inspect.signature(cls.__init__)
            parameters = [*plain.parameters.values(), own.parameters["scale"]]
            vars(cls.__init__)["__signature__"] = plain.replace(parameters=parameters)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Fit the model to a Dask array or data frame, on the current Client.

        `y` and `sample_weight` are Dask collections, arrays, or names of the data frame's columns.
        """
        self._validate_params()
        parameters = self._parameters()
        if self.scale == "learned" and self.kernel == "linear":
            raise ValueError("scale='learned' needs a kernel other than 'linear', such as kernel='rbf'")
        with unchanged_on_failure(self), Cluster() as cluster:
            stopped = self._fit_partitions(cluster, Partitions(cluster, X, y, sample_weight), parameters)
        if stopped:
            warnings.warn(f"The fit did not converge: {stopped}", ConvergenceWarning, stacklevel=2)
        return self

    def _fit_partitions(self, cluster: Cluster, partitions: Partitions, parameters: dict[str, Any]) -> str:
        """Set the model, and return why it did not converge, or nothing."""
        warm = self.warm_start and hasattr(self, "intercept_")
        if not warm:
            self._forget()
        self.t_ = 1.0
        encoding, request, lengths = self._survey(partitions, parameters, warm)
        wanted = call("cluster.sample", request)
        X, targets, weights = _fit.gather_sample(partitions, encoding, lengths, wanted)
        validate_data(self, X, reset=not warm, skip_check_array=True)

        rounds = _fit.Rounds(cluster, partitions, encoding, request)
        own: dict[str, Any] = {"Parameters": parameters | {"device": "cpu" if self.device == "cpu" else "auto"}}
        own |= {"Verbose": bool(self.verbose), **encoding.request(X, targets, weights), **self._start(None, None)}
        result = call(
            "cluster.fit", request | own, listener=ProgressPrinter() if self.verbose else None, replier=rounds
        )
        result["Model"] = ModelHandle(result["Model"]) if result["Model"] else None
        self._adopt(result, np.float64 if encoding.is_table else own["X"]["Values"].dtype)
        if encoding.is_table:
            self._reads_tables = True
        self.t_ += self.n_iter_ * request["AllRows"]
        self.traffic_ = rounds.traffic
        self.traffic_.sample_rows = len(wanted)
        return str(result["Stopped"])

    def _survey(
        self, partitions: Partitions, parameters: dict[str, Any], warm: bool
    ) -> tuple[_rows.Encoding, dict[str, Any], list[int]]:
        """Set the classes, and pass over the partitions that have no weight.

        Return the encoding, a clusterRequest of capi/cluster.go without rows, and each partition's rows with weight.
        """
        classifies = self._task == "classify"
        summaries = partitions.map(_rows.summarise, classifies)
        encoding = _fit.encoding_of(summaries, classifies, getattr(self, "class_weight", None))
        encoding.is_table |= hasattr(self, "_reads_tables")
        lengths = [_fit.count_weighted(summary, encoding) for summary in summaries]
        if not any(lengths):
            raise ValueError("sample_weight and class_weight leave every row a weight of zero")
        partitions.numbers = [number for number, rows in zip(partitions.numbers, lengths, strict=True) if rows > 0]
        rows = sum(int(summary.rows.sum()) for summary in summaries)
        request = {
            "Parameters": parameters,
            "Scale": self.scale or ("auto" if encoding.is_table else "none"),
            "AllRows": rows,
            "WeightedRows": sum(lengths),
            "RowValues": sum(summary.values for summary in summaries) / rows,
        }
        if encoding.classes is not None:
            if warm and not np.array_equal(encoding.classes, self.classes_):
                raise ValueError(
                    f"warm_start needs the classes of the last fit, {self.classes_}, not {encoding.classes}"
                )
            self.classes_ = encoding.classes
            request["Classes"] = [str(label) for label in encoding.classes.tolist()]
        return encoding, request, [rows for rows in lengths if rows > 0]

    def to_local(self) -> Any:
        """Return the plain estimator of the same model, which needs no Dask."""
        check_is_fitted(self, "intercept_")
        plain: Any = self._plain()
        vars(plain).update(vars(self))
        del plain.scale, plain.traffic_
        for name in ("coef_", "intercept_"):  # Users may change these in place.
            if hasattr(self, name):
                setattr(plain, name, copy.copy(getattr(self, name)))
        return plain

    def _apply(self, method: str, X: Any) -> Any:
        plain = self.to_local()
        return (
            predict(plain, X, method) if dask.is_dask_collection(X) else getattr(plain, method)(features_of(X, plain))
        )

    def predict(self, X: Any) -> Any:
        """Return each row's class or value. For a Dask collection, the result is lazy."""
        return self._apply("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R² of a regression."""
        plain = self.to_local()
        if not dask.is_dask_collection(X):
            X, y, sample_weight = split_columns(X, y, sample_weight)
            return float(plain.score(features_of(X, plain), y, sample_weight))
        with Cluster() as cluster:
            return _score.score(cluster, Partitions(cluster, X, y, sample_weight), plain)

    @property
    def partial_fit(self) -> Any:
        raise AttributeError("an estimator of gputrain.dask has no partial_fit: use warm_start=True, or to_local()")


def _has_probabilities(estimator: Any) -> bool:
    return hasattr(estimator._plain(loss=estimator.loss), "predict_proba")


class SGDClassifier(_OnDask, local.SGDClassifier):
    """gputrain.SGDClassifier on a Dask cluster. It has the same parameters, and `scale`.

    By default, rows of numbers are not scaled, and a data frame with other or missing cells is read and scaled as
    `gputrain.train` does. `scale` may be "none", "auto", "standard", "minmax" or "learned" instead.
    """

    _plain = local.SGDClassifier
    _parameter_constraints = local.SGDClassifier._parameter_constraints | _SCALES

    def __init__(self, loss: str = "hinge", *, scale: str | None = None, **parameters: Any) -> None:
        super().__init__(loss, **parameters)
        self.scale = scale

    def decision_function(self, X: Any) -> Any:
        """Return each row's score for each class, or with two classes for the later one."""
        return self._apply("decision_function", X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability of each class."""
        return self._apply("predict_proba", X)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of predict_proba."""
        return self._apply("predict_log_proba", X)


class SGDRegressor(_OnDask, local.SGDRegressor):
    """gputrain.SGDRegressor on a Dask cluster. It has the same parameters, and the `scale` of SGDClassifier."""

    _plain = local.SGDRegressor
    _parameter_constraints = local.SGDRegressor._parameter_constraints | _SCALES

    def __init__(self, loss: str = "squared_error", *, scale: str | None = None, **parameters: Any) -> None:
        super().__init__(loss, **parameters)
        self.scale = scale
