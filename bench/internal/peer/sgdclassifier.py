"""Times scikit-learn's SGDClassifier. The argument is a JSON request, for a fit or for the version."""

import faulthandler
import json
import sys
import time
from typing import Any

import numpy as np
import sklearn
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier

DENSE_SHARE = 0.2  # from this share of non-zeros, dense rows are tried too


def forms(rows: Any) -> list[Any]:
    """Returns the input forms worth timing."""
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    narrow = rows.astype(np.float32)
    if rows.nnz >= DENSE_SHARE * rows.shape[0] * rows.shape[1]:
        return [narrow.toarray(), narrow]
    return [narrow, rows]


def train(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the fastest fit, with a weight for each index of the file."""
    rows, labels = load_svmlight_file(request["train"], zero_based=True)
    fits = []
    for form in forms(rows) * request["repeats"]:
        model = SGDClassifier(
            "log_loss",
            alpha=request["alpha"],
            max_iter=request["epochs"],
            tol=None,
            n_jobs=request["threads"],
            random_state=0,
        )
        faulthandler.dump_traceback_later(request["limit"], exit=True)
        began = time.perf_counter()
        model.fit(form, labels)
        fits.append((time.perf_counter() - began, model))
        faulthandler.cancel_dump_traceback_later()
    seconds, model = min(fits, key=lambda fit: fit[0])
    return {
        "seconds": seconds,
        "labels": model.classes_[-len(model.intercept_) :].tolist(),
        "weights": model.coef_.tolist(),
        "bias": model.intercept_.tolist(),
    }


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    json.dump(train(asked) if asked["action"] == "fit" else sklearn.__version__, sys.stdout)
