"""The commands train, cv and tune, on a data frame, an array or a path."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from ._jobs import Report, make_request, run
from ._library import Replier, call
from ._model import ModelHandle
from ._options import CVOptions, Path, TrainOptions, TuneOptions
from ._source import encode_path, encode_source
from ._trained import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack


class StoppedWarning(UserWarning):
    """Training ended before it converged, as at `time_limit`. The model is the best so far."""


class StoppedError(RuntimeError):
    """A job ended early, as at `time_limit`, before it had anything to return."""


def train(
    data: Any,
    label: Any = None,
    *,
    validation: Any = None,
    resume: Model | Path | None = None,
    verbose: bool = False,
    **options: Unpack[TrainOptions],
) -> Model:
    """Train a model, as `gputrain train` does.

    Args:
        data: A pandas, polars or Arrow table, a dict of columns, an array, a sparse matrix or a path.
        label: The name of the column of labels, or the labels themselves. By default the column is found.
        validation: Rows to calibrate on in place of folds: more data, or a tuple of data and labels.
        resume: A model to continue from. An SVM needs the rows that it was trained on.
        verbose: Write the notices, the progress and the report to standard error.
        **options: The command's flags, such as `cost=8` for `--cost 8`.
    """
    request = make_request("train", data, label, options, TrainOptions)
    if resume is not None:
        request["Resume"] = (resume if isinstance(resume, Model) else load(resume))._handle
    return _fit("train", _with_validation(request, validation), verbose)


def cv(
    data: Any, label: Any = None, *, validation: Any = None, verbose: bool = False, **options: Unpack[CVOptions]
) -> Report:
    """Score a model's settings by cross-validation, as `gputrain cv` does. The arguments are those of `train`."""
    request = make_request("cv", data, label, options, CVOptions)
    result = run("cv", _with_validation(request, validation), verbose, stacklevel=2)
    if result["Stopped"]:
        raise StoppedError(result["Stopped"])
    return Report(result)


def tune(
    data: Any, label: Any = None, *, validation: Any = None, verbose: bool = False, **options: Unpack[TuneOptions]
) -> Model:
    """Search for the best model and train it, as `gputrain tune` does. The arguments are those of `train`.

    The model's `report` has the winner's settings and its cross-validated score.
    """
    request = make_request("tune", data, label, options, TuneOptions)
    return _fit("tune", _with_validation(request, validation), verbose)


def load(path: Path) -> Model:
    """Read a model file, gputrain's or LIBSVM's."""
    return Model(ModelHandle(call("pipeline.load", {"Path": encode_path(path)})))


def _with_validation(request: dict[str, Any], validation: Any) -> dict[str, Any]:
    if validation is None:
        return request
    is_pair = isinstance(validation, tuple) and len(validation) == 2
    data, labels = validation if is_pair else (validation, None)
    return {**request, "Validation": encode_source(data, labels, name="validation")}


def _fit(function: str, request: dict[str, Any], verbose: bool, cluster: Replier | None = None) -> Model:
    result = run(function, request, verbose, stacklevel=3, cluster=cluster)
    if not result["Model"]:
        raise StoppedError(result["Stopped"])
    if result["Stopped"]:
        warnings.warn(f"{result['Stopped']}; the model is the best so far", StoppedWarning, stacklevel=3)
    return Model(result["Model"], Report(result))
