"""Training, tuning and predicting on a cluster of dask.distributed, through its current Client."""

try:
    import distributed as _  # noqa: F401
except ImportError as error:
    raise ImportError("gputrain.dask needs Dask: pip install 'gputrain[dask]'") from error

from ._predict import predict
from ._sgd import SGDClassifier, SGDRegressor
from ._tune import tune

__all__ = ["SGDClassifier", "SGDRegressor", "predict", "tune"]
