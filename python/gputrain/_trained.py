"""The model that train, tune and load return."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._jobs import Report, make_request, run
from ._library import call
from ._model import ModelHandle
from ._options import CommonOptions, Path, PredictOptions
from ._source import encode_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LABEL_PARSERS: dict[str, Callable[[str], Any]] = {
    "boolean": lambda name: name.lower() == "true",
    "integer": lambda name: int(name) if name.lstrip("+-").isdigit() else int(float(name)),
    "number": float,
}


class Model:
    """A trained model, with the encoding and scaling of its columns. It pickles, and any thread may use it.

    Each method that predicts takes a data frame, an array or a path. Columns are matched with those of training
    by name, or else by position.
    """

    def __init__(self, handle: ModelHandle, report: Report | None = None) -> None:
        self._handle = handle
        self._training = report

    @functools.cached_property
    def _description(self) -> Any:
        return call("pipeline.inspect", {"Model": self._handle}, brief=True)

    @property
    def report(self) -> Report:
        """What `train` or `tune` reported, or for a loaded model what `gputrain inspect` does."""
        return self._training or Report(self._description)

    @property
    def task(self) -> str:
        """One of "classify", "regress" and "one-class"."""
        return str(self._description["Task"])

    @property
    def columns(self) -> list[str] | None:
        """The columns that the model needs, or None if they have no names."""
        names = self._description["Columns"]
        return names and list(names)

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`. A regression has none."""
        names = self._description["Classes"] or []
        parse = _LABEL_PARSERS.get(self._description["LabelType"])
        return np.array(names, object) if parse is None else np.array([parse(name) for name in names])

    @property
    def score_names(self) -> list[str]:
        """What each of the scores of `decision_function` is for."""
        return list(self._description["ScoreNames"])

    def predict(self, data: Any, **options: Unpack[PredictOptions]) -> NDArray[Any]:
        """Return each row's class or value. A one-class model gives -1 to outliers, and 1 to the rest."""
        result = self._run(make_request("predict", data, None, options, PredictOptions))
        predictions: NDArray[Any] = result["Values"] if self.task == "regress" else self.classes[result["Classes"]]
        return predictions

    def predict_proba(self, data: Any, **options: Unpack[CommonOptions]) -> NDArray[np.float64]:
        """Return each row's probability of each of the `classes`."""
        result = self._run(make_request("predict_proba", data, None, options, CommonOptions), "probability")
        probabilities: NDArray[np.float64] = result["Probabilities"].reshape(result["Report"]["rows"], -1)
        return probabilities

    def decision_function(self, data: Any, **options: Unpack[CommonOptions]) -> NDArray[np.float64]:
        """Return each row's score, or its row of scores if there are several `score_names`."""
        result = self._run(make_request("decision_function", data, None, options, CommonOptions), "decision_values")
        scores: NDArray[np.float64] = result["Scores"]
        rows = result["Report"]["rows"]
        return scores if len(scores) == rows else scores.reshape(rows, -1)

    def evaluate(self, data: Any, label: Any = None, **options: Unpack[PredictOptions]) -> Report:
        """Return every metric that applies. By default the labels are in the column that held them in training."""
        request = make_request("evaluate", data, label, options, PredictOptions)
        report = Report(self._run({**request, "Evaluate": True}))
        if report.keys().isdisjoint(["accuracy", "rmse", "outliers"]):
            raise ValueError("every row needs a label to be scored: give label, as a column's name or as the labels")
        return report

    def _run(self, request: Mapping[str, Any], *switches: str) -> dict[str, Any]:
        options = request["Options"] | {switch: ["true"] for switch in switches}
        return run("predict", {**request, "Options": options, "Model": self._handle}, verbose=False, stacklevel=3)

    def save(self, path: Path) -> None:
        """Write the model's file, all at once. It replaces only another model."""
        call("pipeline.save", {"Model": self._handle, "Path": encode_path(path)})

    def __repr__(self) -> str:
        return f"<gputrain.Model: {self._description['Lines'][0]}>"

    def __str__(self) -> str:
        return str(Report(self._description))
