"""Stand-ins for the five SVMs of sklearn.svm.

Each has the parameters and attributes of the class that it extends, and `device`: "auto", "cpu", "gpu" or "gpu:N".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn import svm
from sklearn.utils.validation import _num_samples

from ._estimator import set_parameters
from ._svm_base import PROBABILITY_DEFAULT, ClassifierBase, SVMBase, constraints_of

if TYPE_CHECKING:
    from typing_extensions import Self

Kernel = Callable[[Any, Any], Any]


class SVC(ClassifierBase, svm.SVC):
    """C-support vector classification, as sklearn.svm.SVC."""

    _formulation = "c-svc"
    _parameter_constraints = constraints_of(svm.SVC)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = PROBABILITY_DEFAULT,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
    ) -> None:
        super().__init__()
        set_parameters(self, locals())


class NuSVC(ClassifierBase, svm.NuSVC):
    """Support vector classification in which nu bounds the share of margin errors, as sklearn.svm.NuSVC."""

    _formulation = "nu-svc"
    _parameter_constraints = constraints_of(svm.NuSVC)

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = PROBABILITY_DEFAULT,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
    ) -> None:
        super().__init__()
        set_parameters(self, locals())


class SVR(SVMBase, svm.SVR):
    """Support vector regression that ignores errors up to epsilon, as sklearn.svm.SVR."""

    _formulation = "epsilon-svr"
    _parameter_constraints = constraints_of(svm.SVR)

    def __init__(
        self,
        *,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        device: str = "auto",
    ) -> None:
        super().__init__()
        set_parameters(self, locals())


class NuSVR(SVMBase, svm.NuSVR):
    """Support vector regression in which nu bounds the share of rows outside the tube, as sklearn.svm.NuSVR."""

    _formulation = "nu-svr"
    _parameter_constraints = constraints_of(svm.NuSVR)

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        device: str = "auto",
    ) -> None:
        super().__init__()
        set_parameters(self, locals())


class OneClassSVM(SVMBase, svm.OneClassSVM):
    """Outlier detection in which nu bounds the share of outliers, as sklearn.svm.OneClassSVM."""

    _formulation = "one-class"
    _parameter_constraints = constraints_of(svm.OneClassSVM)

    def __init__(
        self,
        *,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        device: str = "auto",
    ) -> None:
        super().__init__()
        set_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. It has no use for y."""
        return super().fit(X, np.zeros(_num_samples(X)), sample_weight)

    def _adopt(self, result: dict[str, Any], X: Any) -> None:
        super()._adopt(result, X)
        self.offset_ = -self.intercept_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Return 1 for each normal row, and -1 for each outlier."""
        return 2 * self._score(X).astype(np.intp) - 1
