"""What train, cv, tune and predict share: the request, the notices and the report."""

from __future__ import annotations

import numbers
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from ._library import Replier, call
from ._model import ModelHandle
from ._options import check_keywords, encode_options
from ._progress import ProgressPrinter
from ._source import encode_source, is_path


class DataWarning(UserWarning):
    """Some cells or rows were not taken as they stood, such as a category that training never had."""


class Report(dict[str, Any]):
    """The keys of the command's `--json`. It prints as the command's text, and `notices` has the lines before that."""

    def __init__(self, result: Mapping[str, Any]) -> None:
        super().__init__(result["Report"] or {})
        self._lines: list[str] = result["Lines"] or []
        self.notices: list[str] = result.get("Notices", [])

    def __str__(self) -> str:
        return "\n".join(self._lines)


def make_request(function: str, data: Any, label: Any, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """Return a `pipeline.Request`. The label is a column's name, the labels themselves, or None."""
    check_keywords(function, options, known, reads_file=is_path(data))
    if isinstance(label, (str, numbers.Integral)):
        options, label = {**options, "label": label}, None
    return {"Options": encode_options(options, data), "Data": encode_source(data, label)}


def run(
    function: str, request: Mapping[str, Any], verbose: bool, stacklevel: int, cluster: Replier | None = None
) -> dict[str, Any]:
    """Run a job, and add its notices to its result. The stack level is that of `warnings.warn`, from the caller."""
    notices: list[str] = []
    printer = ProgressPrinter()

    def listen(done: float, new: list[str]) -> None:
        notices.extend(new)
        if verbose:
            printer(done, new)

    group = "pipeline" if cluster is None else "cluster"
    result: dict[str, Any] = call(f"{group}.{function}", request, listener=listen, replier=cluster)
    if result.get("Model"):  # It is owned before a warning can become an error.
        result["Model"] = ModelHandle(result["Model"])
    doubts = result["Warnings"] or []
    for doubt in doubts:
        warnings.warn(doubt, DataWarning, stacklevel=stacklevel + 1)
    if verbose:
        print(Report(result), file=sys.stderr)
    return {**result, "Notices": doubts + notices}
