"""Times scikit-learn-intelex's SVMs for `gputrain bench`: a JSON request in, a JSON reply out."""

from __future__ import annotations

import faulthandler
import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
import sklearnex
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_files
from sklearn.metrics.pairwise import pairwise_kernels
from sklearnex import svm

C_SVC, NU_SVC, EPSILON_SVR, NU_SVR = "c-svc", "nu-svc", "epsilon-svr", "nu-svr"
MAX_DENSE_VALUES = 1 << 29
DENSE_FIRST_SHARE = 0.01  # of non-zeros
KERNEL_TILE_VALUES = 1 << 22

Vector: TypeAlias = NDArray[np.float64]


class Params(TypedDict):
    formulation: str
    kernel: dict[str, Any]
    cost: float
    nu: float
    epsilon: float
    tolerance: float
    weights: dict[str, float]


class Request(TypedDict):
    action: str
    train: str
    test: str
    folder: str
    form: str
    params: Params
    threads: int
    cache_mb: int
    limit: float


def convert(request: Request) -> list[str]:
    """Parses the text once for all fits, and lists the input forms to try.

    float64 goes first: its time then bounds the wait for float32, which on some problems never ends.
    """
    folder = Path(request["folder"])
    x, y, test_x, test_y = load_svmlight_files([request["train"], request["test"]])
    for name, rows, labels in (("train", x, y), ("test", test_x, test_y)):
        sparse.save_npz(folder / f"{name}.npz", rows, compressed=False)
        np.save(folder / f"{name}.npy", labels)
    cells = x.shape[0] * x.shape[1]
    layouts = ["dense", "csr"] if x.nnz >= DENSE_FIRST_SHARE * cells else ["csr", "dense"]
    if cells > MAX_DENSE_VALUES:
        layouts = ["csr"]
    return [f"{layout} {width}" for layout in layouts for width in ("float64", "float32")]


def load(request: Request, name: str) -> tuple[Any, Vector]:
    folder = Path(request["folder"])
    layout, width = request["form"].split()
    rows = sparse.csr_matrix(sparse.load_npz(folder / f"{name}.npz")).astype(width)
    return rows.toarray() if layout == "dense" else rows, np.load(folder / f"{name}.npy")


def kernel_options(params: Params) -> dict[str, Any]:
    kernel = params["kernel"]
    return {"gamma": kernel.get("gamma", 1.0), "coef0": kernel.get("coef0", 0.0), "degree": kernel.get("degree", 0)}


def estimator(request: Request) -> Any:
    params = request["params"]
    weights = {float(label): weight for label, weight in params["weights"].items()}
    estimators: dict[str, tuple[Any, dict[str, Any]]] = {
        C_SVC: (svm.SVC, {"C": params["cost"], "class_weight": weights or None}),
        NU_SVC: (svm.NuSVC, {"nu": params["nu"]}),
        EPSILON_SVR: (svm.SVR, {"C": params["cost"], "epsilon": params["epsilon"]}),
        NU_SVR: (svm.NuSVR, {"C": params["cost"], "nu": params["nu"]}),
    }
    kind, options = estimators[params["formulation"]]
    return kind(
        kernel=params["kernel"]["kind"],
        tol=params["tolerance"],
        cache_size=request["cache_mb"],
        n_jobs=request["threads"],
        **kernel_options(params),
        **options,
    )


def kernel_sums(params: Params, targets: Any, sources: Any, weights: Vector) -> Vector:
    """Returns K(targets, sources) @ weights in float64, a tile at a time."""
    step = max(1, KERNEL_TILE_VALUES // sources.shape[0])
    options = {"metric": params["kernel"]["kind"], "filter_params": True, **kernel_options(params)}
    starts = range(0, targets.shape[0], step)
    return np.vstack([pairwise_kernels(targets[at : at + step], sources, **options) @ weights for at in starts])


def objective(params: Params, model: Any, x: Any, y: Vector) -> float:
    """Recomputes the dual as LIBSVM prints it, summed over class pairs: oneDAL does not report it."""
    support = np.asarray(model.support_, dtype=int)
    if support.size == 0:
        return 0.0
    vectors, labels = x[support].astype(np.float64), y[support]
    beta = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    beta = np.asarray(beta, dtype=np.float64).T
    if beta.shape[1] == 1:
        quadratic = float(np.sum(beta * kernel_sums(params, vectors, vectors, beta)))
    else:
        # A vector of class i has its coefficient against class j in column j, or j - 1 past i.
        members = [labels == label for label in model.classes_]
        quadratic = 0.0
        for i, own in enumerate(members):
            sums = kernel_sums(params, vectors, vectors[own], beta[own])
            quadratic += float(np.sum(beta[own] * sums[own]))
            for j, other in enumerate(members):
                if j != i:
                    quadratic += float(beta[other, i - (i > j)] @ sums[other, j - (j > i)])
    size, fit = float(np.abs(beta).sum()), float(labels @ beta[:, 0])
    linear = {C_SVC: size, NU_SVC: 0.0, EPSILON_SVR: fit - params["epsilon"] * size, NU_SVR: fit}
    return quadratic / 2 - linear[params["formulation"]]


def peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def fit(request: Request) -> dict[str, float]:
    params = request["params"]
    x, y = load(request, "train")
    # The first fit in a process loads libraries and starts threads, which is not the peer's work.
    estimator({**request, "params": {**params, "formulation": C_SVC, "cost": 1.0, "weights": {}}}).fit(x[:2], [0, 1])

    model = estimator(request)
    faulthandler.dump_traceback_later(request["limit"], exit=True)
    start = time.perf_counter()
    model.fit(x, y)
    reply = {"train_seconds": time.perf_counter() - start, "peak_bytes": peak_bytes()}
    faulthandler.cancel_dump_traceback_later()
    if not hasattr(model, "_onedal_estimator"):
        sys.exit("scikit-learn-intelex fell back to stock scikit-learn")

    test_x, test_y = load(request, "test")
    start = time.perf_counter()
    predicted = model.predict(test_x)
    reply["predict_seconds"] = time.perf_counter() - start
    if params["formulation"] in (EPSILON_SVR, NU_SVR):
        reply["rmse"] = float(np.sqrt(np.mean((predicted - test_y) ** 2)))
    else:
        reply["accuracy"] = float(np.mean(predicted == test_y))
    return {**reply, "objective": objective(params, model, x, y), "support_vectors": len(model.support_)}


def main() -> None:
    request: Request = json.loads(sys.argv[1])
    if request["action"] == "version":
        reply: object = getattr(sklearnex, "__version__", None) or version("scikit-learn-intelex")
    else:
        reply = convert(request) if request["action"] == "convert" else fit(request)
    print(json.dumps(reply, allow_nan=False))


if __name__ == "__main__":
    main()
