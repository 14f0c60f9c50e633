"""Fits gputrain's SGDClassifier in one process or on a cluster, and judges the models. The request is dask.go's."""

from __future__ import annotations

import json
import pickle
import signal
import sys
import time
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import gputrain
import gputrain.dask

PARTITIONS = 8
RIDGE_COLUMNS = 20
Request = dict[str, Any]
LOOPBACK: Request = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # It has a few pages even without a dashboard.
}


def read_part(request: Request, part: int, label: bool | None = None) -> tuple[Any, Any]:
    """Return the rows of one partition, or those of them that have a label."""
    if request["path"]:
        X, y = load_svmlight_file(request["path"])
        rows = np.array_split(np.arange(len(y)), PARTITIONS)[part]
        X, y = X[rows].toarray().astype(np.float32), y[rows] > 0
    else:
        random, count = np.random.default_rng(part), request["rows"] // PARTITIONS
        X = random.standard_normal((count, RIDGE_COLUMNS), np.float32)
        y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3] ** 2 - 1) / 2 + random.normal(0, 0.5, count) > 0
    return (X, y) if label is None else (X[y == label], y[y == label])


def read_all(request: Request) -> tuple[Any, Any]:
    X, y = zip(*(read_part(request, part) for part in range(PARTITIONS)), strict=True)
    return np.concatenate(X), np.concatenate(y)


def read_on_workers(client: Any, request: Request) -> tuple[Any, Any]:
    """Return X and y, with the partitions dealt over the workers in turn."""
    columns = read_part(request | {"rows": PARTITIONS}, 0)[0].shape[1]
    workers, X, y = sorted(client.nthreads()), [], []
    for label in (False, True) if request["sorted"] else (None,):
        for part in range(PARTITIONS):
            home = {"workers": [workers[part % len(workers)]], "allow_other_workers": True}
            both = dask.delayed(read_part, nout=2)(request, part, label)
            pair = [da.from_delayed(both[0], (np.nan, columns), np.float32), da.from_delayed(both[1], (np.nan,), bool)]
            rows, labels = client.persist(pair, **home)
            distributed.wait([rows, labels])  # Dask would move a waiting task to an idle worker.
            X.append(rows)
            y.append(labels)
    return da.concatenate(X, allow_unknown_chunksizes=True), da.concatenate(y, allow_unknown_chunksizes=True)


class Killer(distributed.WorkerPlugin):  # type: ignore[misc]
    """Kills one worker's process at the start of its third round."""

    def __init__(self, victim: str) -> None:
        self.victim, self.answers = victim, 0

    def setup(self, worker: Any) -> None:
        self.doomed = worker.address == self.victim

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        self.answers += finish == "executing" and str(key).startswith("answer")
        if self.doomed and self.answers > PARTITIONS:
            signal.raise_signal(signal.SIGKILL)


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def timed_fit(estimator: Any, X: Any, y: Any) -> Request:
    started = time.perf_counter()
    estimator.fit(X, y)
    return {"seconds": time.perf_counter() - started, "peak_bytes": peak_bytes()}


def load_library() -> None:
    gputrain.SGDRegressor().fit([[0], [1], [2]], [0, 1, 0])


def fit(request: Request) -> Request:
    parameters = request["parameters"] | {"random_state": 0, "device": "cpu", "n_jobs": 2}
    load_library()
    if request["workers"] == 0:
        model = gputrain.SGDClassifier(**parameters)
        result = timed_fit(model, *read_all(request))
    else:
        cluster = distributed.LocalCluster(n_workers=request["workers"], threads_per_worker=1, **LOOPBACK)
        with cluster, distributed.Client(cluster) as client:
            client.run(load_library)
            X, y = read_on_workers(client, request)
            victim = min(client.nthreads())
            if request["killed"]:
                client.register_plugin(Killer(victim))
            estimator = gputrain.dask.SGDClassifier(**parameters)
            result = timed_fit(estimator, X, y) | vars(estimator.traffic_)
            if request["killed"] and victim in client.nthreads():
                raise RuntimeError("the fit ended before a worker could be killed")
            model = estimator.to_local()
    Path(request["model"]).write_bytes(pickle.dumps(model))
    return result


def objective(model: Any, X: Any, y: Any) -> float:
    margins = np.where(y, 1.0, -1.0) * model.decision_function(X)
    losses = np.maximum(0, 1 - margins) if model.loss == "hinge" else np.logaddexp(0, -margins)
    if model.kernel == "linear":
        return float(losses.mean() + model.alpha / 2 * np.sum(model.coef_.astype(float) ** 2))
    weights = model.dual_coef_[0].astype(float)
    kernel = rbf_kernel(model.landmarks_.astype(float), gamma=model._gamma)
    return float(losses.mean() + model.alpha / 2 * weights @ kernel @ weights)


def judge(request: Request) -> list[Request]:
    """Return H of each model, and the H that one process reaches on its landmarks at a tenth of the tolerance."""
    X, y = read_all(request)
    least: dict[bytes, float] = {}
    results = []
    for path in request["models"]:
        model = pickle.loads(Path(path).read_bytes())
        value, landmarks = objective(model, X, y), getattr(model, "landmarks_", np.empty(0)).tobytes()
        if landmarks not in least:
            least[landmarks] = objective(model.set_params(warm_start=True, tol=model.tol / 10).fit(X, y), X, y)
        results.append({"objective": value, "reference": least[landmarks]})
    return results


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    print(json.dumps(judge(asked) if "models" in asked else fit(asked)))
