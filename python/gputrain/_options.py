"""The keywords of train, cv, tune and predict. Each is the command's flag of that name, and is parsed as that is."""

from __future__ import annotations

import datetime
import difflib
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np

from ._frames import is_a
from ._source import encode_path, is_path

Path = str | os.PathLike[str]
Columns = str | Iterable[str]
Values = str | Iterable[float]


class CommonOptions(TypedDict, total=False):
    ignore: Columns
    decimal: Literal["auto", "point", "comma"]
    date_order: Literal["auto", "dmy", "mdy"]
    device: str
    threads: int
    memory: int | str
    time_limit: float | str | datetime.timedelta

    labels: Path
    format: str
    header: bool | Literal["auto", "yes", "no"]
    encoding: str


class PredictOptions(CommonOptions, total=False):
    threshold: float


class ModelOptions(CommonOptions, total=False):
    task: Literal["auto", "classify", "regress", "one-class"]
    solver: str
    scale: str
    kernel: str
    cost: float
    gamma: float
    degree: int
    coef0: float
    nu: float
    epsilon: float
    tol: float
    working_set: int

    landmarks: int
    loss: str
    penalty: str
    lambda_: float
    l1_ratio: float
    batch: int
    sampling: str
    schedule: str
    rate: float
    decay: float
    power: float
    epochs: int
    plain: bool

    class_weight: Literal["balanced"] | Mapping[Any, float]
    weight_column: str
    features: Columns
    categorical: Columns
    text: Columns
    probability: bool
    folds: int
    group_column: str
    time_column: str
    seed: int


class TrainOptions(ModelOptions, total=False):
    stream: bool
    history: Path
    plot: Path


class CVOptions(ModelOptions, total=False):
    metric: str


class TuneOptions(CVOptions, total=False):
    grid: Literal["auto", "libsvm"]
    costs: Values
    gammas: Values
    epsilons: Values
    nus: Values
    lambdas: Values
    degrees: Values
    results: Path
    plot: Path


_OF_FILES = {"labels", "format", "header", "encoding"}
_PATHS = {"labels", "history", "plot", "results"}
_COLUMNS = {"label", "ignore", "features", "categorical", "text", "weight_column", "group_column", "time_column"}
_OTHER_NAMES = {"C": "cost", "y": "label", "target": "label", "random_state": "seed", "n_jobs": "threads"}


def check_keywords(function: str, options: Mapping[str, Any], known: type, reads_file: bool) -> None:
    keywords = known.__annotations__
    for keyword, value in options.items():
        if keyword not in keywords:
            like = _OTHER_NAMES.get(keyword) or next(iter(difflib.get_close_matches(keyword, keywords)), None)
            advice = f". Did you mean {like!r}?" if like else ""
            raise TypeError(f"{function}() got an unexpected keyword argument {keyword!r}{advice}")
        if keyword in _OF_FILES and value is not None and not reads_file:
            advice = ": give the labels as label" if keyword == "labels" else ""
            raise TypeError(f"{keyword} is only for data in a file{advice}")


def encode_options(options: Mapping[str, Any], data: Any) -> dict[str, list[str]]:
    """Write each value as its flag takes it. None stands for the default."""
    return {keyword: _texts(keyword, value, data) for keyword, value in options.items() if value is not None}


def _texts(keyword: str, value: Any, data: Any) -> list[str]:
    if keyword in _PATHS:
        return [encode_path(value)]
    if isinstance(value, Mapping):
        return [f"{name}={weight}" for name, weight in value.items()]
    if isinstance(value, datetime.timedelta):
        return [str(value.total_seconds())]
    if keyword == "header" and isinstance(value, (bool, np.bool_)):
        return ["yes" if value else "no"]
    values = list(value) if isinstance(value, Iterable) and not is_path(value) else [value]
    if keyword in _COLUMNS:
        return [_column_name(keyword, column, data) for column in values]
    return [str(item) for item in values]


def _column_name(keyword: str, column: Any, data: Any) -> str:
    """A bare number is refused, since Python counts from 0 and the library from 1."""
    is_own_name = is_a(data, "pandas", "DataFrame") and column in data.columns
    if isinstance(column, numbers.Number) and not is_own_name:
        raise TypeError(f'{keyword} takes the name of a column, such as "column 1" for the first, and not {column}')
    return str(column)
