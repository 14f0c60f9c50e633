"""Times scikit-learn's Nystroem map with a linear model. The one argument is a Request as JSON."""

import faulthandler
import json
import sys
import time
from typing import Any, Literal, TypedDict

import numpy as np
import sklearn
from sklearn.datasets import load_svmlight_files
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier, SGDClassifier


class Request(TypedDict):
    action: Literal["version", "fit"]
    train: str
    test: str
    landmarks: int
    gamma: float
    cost: float
    linear: Literal["RidgeClassifier", "SGDClassifier"]
    limit: float


BATCH_ROWS = 4096  # Mapping them in batches takes half the memory, and less time.


def mapped(nystroem: Nystroem, rows: Any) -> Any:
    """Returns the rows' features, in float32."""
    features = np.empty((len(rows), len(nystroem.components_)), np.float32)
    for first in range(0, len(rows), BATCH_ROWS):
        features[first : first + BATCH_ROWS] = nystroem.transform(rows[first : first + BATCH_ROWS])
    return features


def linear_model(request: Request, rows: int) -> Any:
    """Returns the model in its quickest form: one Cholesky factorisation, or one averaged epoch."""
    if request["linear"] == "RidgeClassifier":
        return RidgeClassifier(alpha=1 / (2 * request["cost"]), solver="cholesky", copy_X=False)
    return SGDClassifier(alpha=1 / (request["cost"] * rows), max_iter=1, tol=None, average=True, random_state=0)


def measure(request: Request) -> dict[str, float]:
    """Returns the held-out accuracy, and the time of the map and the fit."""
    rows, labels, test_rows, test_labels = load_svmlight_files([request["train"], request["test"]], dtype=np.float32)
    rows, test_rows = rows.toarray(), test_rows.toarray()

    faulthandler.dump_traceback_later(request["limit"], exit=True)
    began = time.perf_counter()
    nystroem = Nystroem(gamma=request["gamma"], n_components=request["landmarks"], random_state=0).fit(rows)
    model = linear_model(request, len(rows)).fit(mapped(nystroem, rows), labels)
    seconds = time.perf_counter() - began
    faulthandler.cancel_dump_traceback_later()

    return {"accuracy": model.score(mapped(nystroem, test_rows), test_labels), "train_seconds": seconds}


if __name__ == "__main__":
    asked: Request = json.loads(sys.argv[1])
    json.dump(sklearn.__version__ if asked["action"] == "version" else measure(asked), sys.stdout)
