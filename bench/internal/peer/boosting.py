"""Scores scikit-learn's HistGradientBoosting on a table. The one argument is a Request as JSON."""

import csv
import faulthandler
import json
import sys
import time
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
import sklearn
from scipy.stats import loguniform, randint
from sklearn.datasets import load_svmlight_files
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, RandomizedSearchCV, StratifiedKFold


class Request(TypedDict):
    action: Literal["version", "defaults", "search"]
    train: str
    test: str
    label: str  # empty for LIBSVM text
    group: str
    ignore: list[str] | None
    metric: str
    limit: float


SCORERS = {"accuracy": "accuracy", "log-loss": "neg_log_loss", "rmse": "neg_root_mean_squared_error"}
SETTINGS, FOLDS = 20, 5
DISTRIBUTIONS = {
    "learning_rate": loguniform(0.02, 0.3),
    "max_iter": randint(100, 400),
    "max_leaf_nodes": randint(8, 64),
    "min_samples_leaf": randint(5, 50),
    "l2_regularization": loguniform(1e-3, 10),
}
MOST_CATEGORIES = 255  # that the peer takes in a column
DATE_PARTS = ("year", "month", "day", "dayofweek", "hour")


def read_table(path: str) -> pd.DataFrame:
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    with open(path, encoding="utf-8-sig") as file:
        separator = csv.Sniffer().sniff(file.readline(), ",;\t").delimiter
    return pd.read_csv(path, sep=separator, na_values=[" "])


def encode(table: pd.DataFrame, training_rows: int) -> pd.DataFrame:
    """Returns a table with its dates in parts, and its other text as the categories of the first rows."""
    columns = {}
    for name, cells in table.items():
        if pd.api.types.is_numeric_dtype(cells):
            columns[name] = cells
            continue
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        if dates.count() == cells.count():
            columns[name] = (dates - dates.min()).dt.total_seconds()
            columns.update({f"{name} {part}": getattr(dates.dt, part) for part in DATE_PARTS})
        else:
            known = cells[:training_rows].value_counts().index[:MOST_CATEGORIES]
            columns[name] = cells.where(cells.isin(known)).astype("category")
    return pd.DataFrame(columns)


def read(request: Request) -> tuple[Any, Any, Any, Any, Any]:
    """Returns the training rows and labels, the test rows and labels, and any groups of the training rows."""
    if not request["label"]:
        rows, labels, test_rows, test_labels = load_svmlight_files([request["train"], request["test"]])
        return rows.toarray(), labels, test_rows.toarray(), test_labels, None
    train, test = read_table(request["train"]), read_table(request["test"])
    label, group = request["label"], request["group"]
    left_out = [name for name in [label, group, *(request["ignore"] or [])] if name]
    rows = encode(pd.concat([train, test], ignore_index=True).drop(columns=left_out), len(train))
    return rows[: len(train)], train[label], rows[len(train) :], test[label], train[group] if group else None


def measure(request: Request) -> dict[str, float]:
    """Returns the held-out error and the time of a fit with the defaults, or of a random search."""
    rows, labels, test_rows, test_labels, groups = read(request)
    scorer = get_scorer(SCORERS[request["metric"]])
    regresses = request["metric"] == "rmse"
    model = (HistGradientBoostingRegressor if regresses else HistGradientBoostingClassifier)(random_state=0)
    arguments = {}
    if request["action"] == "search":
        folds = (KFold if regresses else StratifiedKFold)(FOLDS, shuffle=True, random_state=0)
        if groups is not None:
            folds, arguments = GroupKFold(FOLDS), {"groups": groups}
        model = RandomizedSearchCV(model, DISTRIBUTIONS, n_iter=SETTINGS, scoring=scorer, cv=folds, random_state=0)

    faulthandler.dump_traceback_later(request["limit"], exit=True)
    began = time.perf_counter()
    model.fit(rows, np.asarray(labels), **arguments)
    seconds = time.perf_counter() - began
    faulthandler.cancel_dump_traceback_later()

    score = scorer(getattr(model, "best_estimator_", model), test_rows, np.asarray(test_labels))
    return {"error": 1 - score if request["metric"] == "accuracy" else -score, "seconds": seconds}


if __name__ == "__main__":
    asked: Request = json.loads(sys.argv[1])
    json.dump(sklearn.__version__ if asked["action"] == "version" else measure(asked), sys.stdout)
