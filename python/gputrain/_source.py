"""Rows as a part of a request: a `source.Request` of capi/internal/source."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import scipy.sparse

from ._columns import Column, from_array, from_objects, from_texts, is_missing, masked
from ._frames import from_arrow, from_pandas, from_polars, is_a, pandas_columns
from ._matrix import encode_matrix


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def encode_path(path: Any) -> str:
    if not is_path(path):
        raise TypeError(f"a path is a str or a Path, not a {type(path).__name__}")
    if not os.fspath(path):
        raise ValueError("the path is empty")
    return os.path.expanduser(os.fsdecode(path))


def encode_source(data: Any, labels: Any = None, name: str = "data") -> dict[str, Any]:
    """Make a frame, an array or a path a part of a request, with any labels that are kept apart from it.

    Contiguous columns and arrays of numbers are not copied. Errors and notices call the rows by the name.
    """
    if is_path(data):
        if labels is not None:
            raise TypeError("for data in a file, label names a column, or labels names a file of labels")
        return {"Path": encode_path(data)}
    source = {"Name": name, **_encode_rows(data, name)}
    if labels is not None:
        source["Labels"] = _encode_labels(labels, source["Rows"])
    return source


def _encode_rows(data: Any, name: str) -> dict[str, Any]:
    if is_a(data, "pandas", "DataFrame"):
        return {"Rows": len(data), "Columns": list(pandas_columns(data))}
    if is_a(data, "polars", "DataFrame"):
        return _encode_named(data.to_dict().items(), name)
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return _encode_named(list(zip(data.schema.names, data.columns, strict=True)), name)
    if isinstance(data, Mapping):
        return _encode_named(data.items(), name)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _encode_named([(key, [row.get(key) for row in data]) for key in keys], name)
    if is_a(data, "polars", "LazyFrame") or hasattr(data, "columns"):  # As an array, it would lose its names and types.
        kind = f"{type(data).__module__.partition('.')[0]} {type(data).__name__}"
        raise TypeError(f"{name} is a {kind}: convert it to a pandas, polars or Arrow table first")
    if scipy.sparse.issparse(data):
        return {"Rows": data.shape[0], "Matrix": encode_matrix(data)}
    return _encode_array(data, name)


def _encode_named(columns: Collection[tuple[Any, Any]], name: str) -> dict[str, Any]:
    for key, cells in columns:
        if isinstance(cells, (str, bytes)) or not hasattr(cells, "__len__"):
            raise TypeError(f"{name}[{key!r}] must hold a cell for each row, such as [{cells!r}]")
    rows = max((len(cells) for _, cells in columns), default=0)
    return {"Rows": rows, "Columns": [{**_encode_column(cells), "Name": str(key)} for key, cells in columns]}


def _encode_array(data: Any, name: str) -> dict[str, Any]:
    if np.ma.is_masked(data):
        raise ValueError(f"{name} has masked cells: an array can have none missing, but a data frame can")
    array = np.asarray(data)
    if array.dtype.names:
        return _encode_named([(field, array[field]) for field in array.dtype.names], name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be a data frame, an array or a path, not a {type(data).__name__}")
    if array.ndim == 1 and array.size > 0:
        raise ValueError(f"{name} has one dimension: give [row] for one row, or .reshape(-1, 1) for one column")
    array = array.reshape(len(array), -1 if array.size else 0)
    if array.dtype.kind in "biuf":
        return {"Rows": len(array), "Matrix": encode_matrix(array)}
    columns = [
        from_texts(
            "untyped", ("" if is_missing(cell) else cell if type(cell) is bytes else str(cell) for cell in cells)
        )
        for cells in array.T.tolist()
    ]
    return {"Rows": len(array), "Columns": columns, "Unnamed": True}


def _encode_column(cells: Any) -> Column:
    if is_a(cells, "pandas", "Series", "Index") or is_a(cells, "pandas.api.extensions", "ExtensionArray"):
        return from_pandas(cells)
    if is_a(cells, "polars", "Series"):
        return from_polars(cells)
    if is_a(cells, "pyarrow", "Array", "ChunkedArray"):
        return from_arrow(cells)
    if np.ma.isMaskedArray(cells):
        return masked(from_array(cells.data), np.ma.getmaskarray(cells))
    if isinstance(cells, (list, tuple)):
        return from_objects(cells)
    return from_array(np.asarray(cells))


def _encode_labels(labels: Any, rows: int) -> Column:
    if not hasattr(labels, "__len__") or isinstance(labels, (Mapping, set)):
        raise TypeError(f"label must name a column or hold a label for each row, and cannot be {labels!r:.40}")
    shape = getattr(labels, "shape", (len(labels),))
    if shape not in ((rows,), (rows, 1)):
        raise ValueError(f"label has the shape {shape}, but must have one label for each of the {rows} rows")
    if len(shape) == 2 and hasattr(labels, "columns"):
        labels = labels[labels.columns[0]]
    elif len(shape) == 2:
        labels = np.asanyarray(labels).reshape(rows)
    column = _encode_column(labels)
    if column.get("Length") or column["Kind"] == "nested":
        raise ValueError("label has a list for each row, but must have one label")
    name = getattr(labels, "name", None)
    return {**column, "Name": name if isinstance(name, str) else ""}
