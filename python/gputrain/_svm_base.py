"""The methods that replace those of scikit-learn's SVMs."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.sparse
import sklearn.svm
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.utils import check_array, check_consistent_length, column_or_1d, compute_class_weight
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ._estimator import (
    FEATURES,
    KERNELS,
    call_fit,
    check_queries,
    draw_seed,
    find_classes,
    score_rows,
    unchanged_on_failure,
)
from ._library import default_threads
from ._model import ModelHandle

if TYPE_CHECKING:
    from typing_extensions import Self

# Programs and scikit-learn's tests tell its errors apart by their words, so ours contain those.
_NO_WEIGHTS = "Invalid input - all samples have zero or negative weights."
_ONE_WEIGHTED_CLASS = "Invalid input - all samples with positive weights belong to the same class"


def constraints_of(original: Any) -> dict[str, Any]:
    """Return the checks on the parameters of one of scikit-learn's SVMs, and on those that we add."""
    inherited = original._parameter_constraints
    kernels = [StrOptions(KERNELS | {"precomputed"}), callable]
    return {**inherited, "kernel": kernels, "device": [str]}


class SVMBase(BaseEstimator):
    """Goes before one of scikit-learn's SVMs, and fills its attributes from the library.

    Those with a leading underscore are what the inherited coef_, n_support_, probA_ and probB_ read.
    """

    _formulation: ClassVar[str]
    _model: ModelHandle

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's sample_weight multiplies its C, and one of 0 or less leaves it out."""
        self._validate_params()
        with unchanged_on_failure(self):
            X, y = self._check_training_rows(X, y)
            if X.shape[0] != len(y):
                self._leave_unfitted(f"kernel must return a matrix of the shape {(len(y), len(y))}, not {X.shape}")
                return self
            y, weights = self._encode_targets(y, _check_weights(sample_weight, X.shape[0]))
            result = call_fit("svm.fit", self, X, y, weights, Parameters=self._parameters())
            self._adopt(result, X)
        self._warn_of_early_end(result)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the prediction for each row."""
        return self._score(X)

    def _decision_function(self, X: Any) -> NDArray[np.float64]:
        return self._score(X, Scores=True)

    def _check_training_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the features or the kernel matrix, and the labels. A callable kernel may take any objects."""
        if self.kernel == "precomputed" and scipy.sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        if callable(self.kernel):
            check_consistent_length(X, y)
            self._training_rows = X
            self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
            X, y = self._call_kernel(X), column_or_1d(y, warn=True)
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"kernel must return a matrix of the shape {(len(y), len(y))}, not {X.shape}")
        else:
            X, y = validate_data(self, X, y, **FEATURES)
            self.shape_fit_ = X.shape
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix. X has the shape {X.shape}.")
        return X, y

    def _call_kernel(self, X: Any) -> NDArray[Any]:
        values = self.kernel(X, self._training_rows)
        if scipy.sparse.issparse(values):
            values = values.toarray()
        matrix: NDArray[Any] = check_array(values, dtype=FEATURES["dtype"], order="C", input_name="kernel")
        return matrix

    def _leave_unfitted(self, reason: str) -> None:
        """Drop any earlier model, so that every prediction fails.

        Given a square kernel matrix of the wrong size, scikit-learn's fit returns, and only its predict raises.
        """
        warnings.warn(f"{reason}, so there is no model", FitFailedWarning, stacklevel=3)
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)

    def _encode_targets(self, y: Any, weights: Any) -> tuple[Any, Any]:
        return y, weights

    def _parameters(self) -> dict[str, Any]:
        """Return the JSON form of sklearn.SVM, in capi/internal/sklearn."""
        names = ("gamma", "degree", "coef0", "nu", "epsilon", "tol", "cache_size", "max_iter", "device")
        return {
            **{name: getattr(self, name) for name in names},
            "formulation": self._formulation,
            "kernel": "precomputed" if callable(self.kernel) else self.kernel,
            "C": None if math.isinf(self.C) else self.C,
            "threads": default_threads(),
        }

    def _adopt(self, result: dict[str, Any], X: Any) -> None:
        """Set the attributes, in LIBSVM's signs."""
        self._model, self._gamma, self._sparse = result["Model"], result["Gamma"], scipy.sparse.issparse(X)
        self.support_, self._n_support = result["Rows"], result["ClassSizes"]
        self._intercept_ = result["Intercepts"]
        self._dual_coef_ = result["Coefficients"].reshape(max(1, len(self._n_support) - 1), len(self.support_))
        if self._sparse:
            as_array = sklearn.get_config().get("sparse_interface") == "sparray"
            csr = scipy.sparse.csr_array if as_array else scipy.sparse.csr_matrix
            self.support_vectors_, self._dual_coef_ = csr(X[self.support_], dtype=np.float64), csr(self._dual_coef_)
        elif callable(self.kernel) or self.kernel == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        else:
            self.support_vectors_ = X.take(self.support_, axis=0).astype(np.float64, copy=False)
        self.dual_coef_, self.intercept_ = self._dual_coef_, self._intercept_.copy()
        self._probA = self._probB = np.empty(0)
        self.n_iter_: Any = int(result["Steps"][0])

    def _warn_of_early_end(self, result: dict[str, Any]) -> None:
        message = result["Stopped"]
        if 0 < self.max_iter <= result["Steps"].max():
            message = (
                f"Solver terminated early (max_iter={self.max_iter}).  "
                "Consider pre-processing your data with StandardScaler or MinMaxScaler."
            )
        self.fit_status_ = int(bool(message))
        if message:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _score(self, X: Any, **wanted: bool) -> NDArray[Any]:
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        if callable(self.kernel):
            X, rows = self._call_kernel(X), self.shape_fit_[0]
            if X.shape[1] != rows:
                raise ValueError(f"kernel must return a column for each of {rows} rows, not {X.shape[1]}")
        else:
            X = check_queries(self, X)
        if not self._sparse and scipy.sparse.issparse(X):
            raise ValueError(f"cannot use sparse input in {type(self).__name__!r} trained on dense data")
        return score_rows(self._model, X, self.device, default_threads(), **wanted)


def _check_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape {(rows,)}, not {weights.shape}")
    if not (weights > 0).any():
        raise ValueError(_NO_WEIGHTS)
    positive: NDArray[np.float64] = np.maximum(weights, 0)
    return positive


def _gives_probabilities(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == "deprecated":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


PROBABILITY_DEFAULT: bool | str = getattr(sklearn.svm.SVC(), "probability", False)
"""That of the installed scikit-learn. It is "deprecated", which means False, from version 1.9."""


class ClassifierBase(SVMBase):
    """What SVC and NuSVC add."""

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row: the one that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(getattr(self, "classes_", ())) > 2:
            places = self.decision_function(X).argmax(axis=1)
        else:
            places = self._score(X)
        return np.asarray(self.classes_.take(places))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return, for each row, the probability of each of classes_."""
        check_is_fitted(self, "_model")
        if not self._probA.size:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._score(X, Probabilities=True)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithms of predict_proba."""
        logarithms: NDArray[np.float64] = np.log(self.predict_proba(X))
        return logarithms

    def _decision_function(self, X: Any) -> NDArray[np.float64]:
        # Our scores favour the later class of a pair. scikit-learn's do only if there are two classes.
        scores = self._score(X, Scores=True)
        return scores.ravel() if len(self.classes_) == 2 else np.negative(scores, out=scores)

    def _encode_targets(self, y: Any, weights: Any) -> tuple[Any, Any]:
        self.classes_ = find_classes(y)
        places = self.classes_.searchsorted(y)
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            if not (np.isfinite(self.class_weight_) & (self.class_weight_ >= 0)).all():
                raise ValueError(f"class_weight must be finite and not negative, not {self.class_weight}")
            weights = self.class_weight_[places] * (1 if weights is None else weights)
        if weights is not None and np.count_nonzero(np.bincount(places, weights)) < 2:
            consequence = ", so the specified nu is infeasible." if self.nu else "."
            raise ValueError(_ONE_WEIGHTED_CLASS + consequence)
        return places, weights

    def _parameters(self) -> dict[str, Any]:
        if PROBABILITY_DEFAULT == "deprecated" and self.probability != "deprecated":
            warnings.warn(
                "The `probability` parameter is deprecated in scikit-learn. It goes on working in gputrain, "
                "and CalibratedClassifierCV(..., ensemble=False) works with both.",
                FutureWarning,
                stacklevel=3,
            )
        parameters = super()._parameters()
        if self.probability and self.probability != "deprecated":
            parameters.update(probability=True, seed=draw_seed(self.random_state))
        return parameters

    def _adopt(self, result: dict[str, Any], X: Any) -> None:
        super()._adopt(result, X)
        self.n_iter_ = result["Steps"].astype(np.int32)
        if result["Slopes"] is not None:
            self._probA, self._probB = -result["Slopes"], result["Offsets"]
        if len(self.classes_) == 2:
            self.dual_coef_, self.intercept_ = -self.dual_coef_, -self.intercept_
