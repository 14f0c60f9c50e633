"""Kernel SVMs and SGD models, trained on a GPU or a CPU.

Importing the package does not load the Go library. The first training or prediction does. Nor does it import NumPy or
scikit-learn, which would slow every start of the `gputrain` command: each name is imported when it is first used.
"""

import importlib

TYPE_CHECKING = False  # Type checkers take it for typing's, which is slow to import.
if TYPE_CHECKING:
    from ._jobs import DataWarning as DataWarning
    from ._jobs import Report as Report
    from ._pipeline import StoppedError as StoppedError
    from ._pipeline import StoppedWarning as StoppedWarning
    from ._pipeline import cv as cv
    from ._pipeline import load as load
    from ._pipeline import train as train
    from ._pipeline import tune as tune
    from ._sgd import SGDClassifier as SGDClassifier
    from ._sgd import SGDRegressor as SGDRegressor
    from ._svm import SVC as SVC
    from ._svm import SVR as SVR
    from ._svm import NuSVC as NuSVC
    from ._svm import NuSVR as NuSVR
    from ._svm import OneClassSVM as OneClassSVM
    from ._trained import Model as Model

_NAMES_BY_MODULE = {
    "_jobs": ["DataWarning", "Report"],
    "_pipeline": ["StoppedError", "StoppedWarning", "cv", "load", "train", "tune"],
    "_sgd": ["SGDClassifier", "SGDRegressor"],
    "_svm": ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"],
    "_trained": ["Model"],
}

__all__ = [name for names in _NAMES_BY_MODULE.values() for name in names]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
