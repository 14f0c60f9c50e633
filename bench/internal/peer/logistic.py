"""Times one solver of LogisticRegression to a given objective: a JSON request in, a JSON reply out."""

from __future__ import annotations

import faulthandler
import json
import sys
import time
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import PolynomialFeatures

DENSE_SHARE = 0.05  # from this share of non-zeros, dense rows are tried too
SPARSE_SHARE = 0.3  # and up to this share, sparse ones
TOLERANCES = [10 ** (-half / 2) for half in range(2, 19)]
FREE_INTERCEPT = 10.0  # LIBLINEAR penalises its intercept, which a large constant column makes next to free


class Request(TypedDict):
    action: str
    train: str
    folder: str
    package: str  # sklearn, or sklearnex for oneDAL
    solver: str
    degree: int
    cost: float  # 0 for no penalty
    target: float
    fastest: float  # the seconds of the best solver so far, which a slower one need not be followed past
    repeats: int
    limit: float


class Fit(NamedTuple):
    missed: bool  # the target
    train_seconds: float
    objective: float


def convert(request: Request) -> None:
    """Parses the text once for all fits."""
    rows, labels = load_svmlight_file(request["train"])
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    sparse.save_npz(Path(request["folder"]) / "rows.npz", rows, compressed=False)
    np.save(Path(request["folder"]) / "classes.npy", np.unique(labels, return_inverse=True)[1])


def layouts(rows: Any) -> Iterator[Any]:
    """Yields the rows in each layout that is worth timing."""
    share = rows.nnz / (rows.shape[0] * rows.shape[1])
    if share <= SPARSE_SHARE:
        yield rows
    if share >= DENSE_SHARE:
        yield rows.toarray()


def expand(rows: Any, degree: int) -> Any:
    return rows if degree == 1 else PolynomialFeatures(degree, include_bias=False).fit_transform(rows)


def objective(model: Any, features: Any, classes: Any, cost: float) -> float:
    """Returns H in float64."""
    weights = model.coef_.astype(np.float64)
    scores = features @ weights.T + model.intercept_
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    loss = np.sum(logsumexp(scores, axis=1) - scores[np.arange(len(classes)), classes])
    penalty = np.sum(weights**2) / (2 * cost) if cost else 0.0
    return float(loss + penalty) / len(classes)


def models(request: Request) -> Iterator[Any]:
    """Yields the solver at ever tighter tolerances."""
    if request["package"] == "sklearnex":
        from sklearnex.linear_model import LogisticRegression
    else:
        from sklearn.linear_model import LogisticRegression
    settings: dict[str, Any] = {"solver": request["solver"], "C": request["cost"] or np.inf}
    if request["solver"].startswith("liblinear"):
        settings |= {"solver": "liblinear", "dual": request["solver"].endswith("dual"), "random_state": 0}
        settings |= {"intercept_scaling": 1.0 if settings["dual"] else FREE_INTERCEPT}
    for tolerance in TOLERANCES:
        yield LogisticRegression(tol=tolerance, max_iter=100_000, **settings)


def fit_form(request: Request, exact: Any, classes: Any, precision: str) -> Fit:
    """Tightens the tolerance until a fit reaches the target, or has lost to the fastest solver."""
    rows, features = exact.astype(precision), expand(exact, request["degree"])

    def timed(model: Any) -> float:
        faulthandler.dump_traceback_later(request["limit"], exit=True)
        began = time.perf_counter()
        model.fit(expand(rows, request["degree"]), classes)
        seconds = time.perf_counter() - began
        faulthandler.cancel_dump_traceback_later()
        return seconds

    for number, model in enumerate(models(request)):
        seconds, reached = timed(model), objective(model, features, classes, request["cost"])
        if reached <= request["target"]:
            return Fit(False, min([seconds] + [timed(model) for _ in range(request["repeats"] - 1)]), reached)
        if seconds > request["fastest"] and number > 0:  # The first fit may be slow to warm up.
            break
    return Fit(True, seconds, reached)


def fit(request: Request) -> dict[str, Any]:
    """Returns the fastest fit that reaches the target, or else one that misses it."""
    folder, fits = Path(request["folder"]), []
    classes = np.load(folder / "classes.npy")
    warnings.simplefilter("ignore")
    for exact in layouts(sparse.load_npz(folder / "rows.npz")):
        for precision in ["float64"] if request["solver"].startswith("liblinear") else ["float32", "float64"]:
            fits.append(fit_form(request, exact, classes, precision))
            if not fits[-1].missed:
                request["fastest"] = min(request["fastest"], fits[-1].train_seconds)
            if fits[-1].train_seconds >= request["fastest"]:  # float64 is for where float32 stops short.
                break
    return min(fits)._asdict()


def describe(request: Request) -> str:
    return version({"sklearn": "scikit-learn", "sklearnex": "scikit-learn-intelex"}[request["package"]])


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    json.dump({"convert": convert, "fit": fit, "version": describe}[asked["action"]](asked), sys.stdout)
