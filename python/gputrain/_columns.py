"""Columns as the library takes them, from NumPy arrays and Python's own objects.

A column is a `source.Column` of capi/internal/source. These functions only say what type the cells are stored in.
What a column is for, and how its cells are read, is decided in Go.
"""

from __future__ import annotations

import datetime
import decimal
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = dict[str, Any]

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMBER_TYPES = [np.dtype(name) for name in ("uint8", "int32", "int64", "float32", "float64")]
_LIST_TYPES = (list, tuple, np.ndarray)


def from_array(values: NDArray[Any]) -> Column:
    """Return the column of a 1-D array, or the column of lists that are the rows of a 2-D one."""
    kind = values.dtype.kind
    if values.ndim > 1:
        if values.ndim > 2 or kind not in "biuf" or values.shape[1] == 0:
            return nested()
        return {**from_array(values.reshape(-1)), "Length": values.shape[1]}
    if kind == "b":
        return {"Kind": "boolean", "Values": values.view(np.uint8)}
    if kind in "iuf":
        return _from_numbers(values)
    if kind in "Mm":
        return _from_times(values)
    return from_objects(values.tolist())


def nested() -> Column:
    """Return a column that can be left out, but is no feature."""
    return {"Kind": "nested"}


def _from_numbers(values: NDArray[Any]) -> Column:
    if values.dtype.kind == "f":
        wider = np.dtype(np.float32 if values.itemsize <= 4 else np.float64)
    elif values.dtype.kind == "u" and values.itemsize == 8:
        if values.max(initial=0) > np.iinfo(np.int64).max:
            return from_texts("number", map(str, values.tolist()))
        wider = np.dtype(np.int64)
    else:
        wider = next(held for held in _NUMBER_TYPES if np.can_cast(values.dtype, held))
    return {"Kind": "number", "Values": values.astype(wider, copy=False)}


def _from_times(values: NDArray[Any]) -> Column:
    unit, _ = np.datetime_data(values.dtype)
    kind = "duration" if values.dtype.kind == "m" else "date" if unit in ("Y", "M", "W", "D") else "timestamp"
    if unit not in _TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    return {"Kind": kind, "Values": ticks, "PerSecond": _TICKS_PER_SECOND[unit]}


def from_timestamps(in_utc: NDArray[Any], zoned: bool) -> Column:
    return {**_from_times(in_utc), "Kind": "zoned timestamp" if zoned else "timestamp"}


def from_texts(kind: str, texts: Iterable[str | bytes]) -> Column:
    # Half of a surrogate pair is passed on, for the library to refuse with its place.
    encoded = [text if isinstance(text, bytes) else text.encode(errors="surrogatepass") for text in texts]
    ends = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    return {"Kind": kind, "Values": b"".join(encoded), "Ends": ends}


def coded(values: Column, codes: NDArray[Any]) -> Column:
    """Return the column whose row i is row codes[i] of another, or is missing where that is -1."""
    if "Codes" in values:
        codes = np.append(values["Codes"], -1)[codes]
    return {**values, "Codes": codes.astype(np.int32, copy=False)}


def masked(values: Column, missing: NDArray[np.bool_]) -> Column:
    """Return a column with some of its cells missing."""
    return coded(values, np.where(missing, -1, np.arange(len(missing)))) if missing.any() else values


def from_objects(cells: Sequence[Any]) -> Column:
    """Return the column of Python objects, among which None and NaN are missing."""
    missing = np.fromiter(map(is_missing, cells), bool, len(cells))
    if not missing.any():
        return from_present(cells)
    present = [cell for cell, absent in zip(cells, missing.tolist(), strict=True) if not absent]
    return coded(from_present(present), np.where(missing, -1, np.cumsum(~missing) - 1))


def is_missing(cell: Any) -> bool:
    if isinstance(cell, (str, *_LIST_TYPES)):
        return False
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def from_present(cells: Sequence[Any]) -> Column:
    """Return the column of Python objects, none of which is missing."""
    types = set(map(type, cells))

    def all_are(*wanted: type) -> bool:
        return all(issubclass(found, wanted) for found in types)

    if not types:
        return {"Kind": "empty"}
    if all_are(str, bytes):
        return from_texts("string", cells)
    if all_are(bool, np.bool_):
        return from_array(np.array(cells, bool))
    if all_are(np.datetime64) or all_are(np.timedelta64):
        return from_array(np.array(cells))
    if all_are(numbers.Integral, decimal.Decimal):  # As digits, they lose nothing.
        return from_texts("number", map(str, cells))
    if all_are(numbers.Real, decimal.Decimal):
        return from_array(np.array(cells, np.float64))
    if all_are(datetime.date):
        return _from_dates(cells)
    if all_are(datetime.timedelta):
        return from_array(np.array(cells, "timedelta64[us]"))
    if all_are(datetime.time):
        return _from_clock_times(cells)
    if all_are(*_LIST_TYPES):
        return _from_lists(cells)
    if any(issubclass(found, (dict, set, *_LIST_TYPES)) for found in types):
        return nested()
    return from_texts("untyped", map(str, cells))


def _from_dates(cells: Sequence[Any]) -> Column:
    if not any(isinstance(cell, datetime.datetime) for cell in cells):
        return from_array(np.array(cells, "datetime64[D]"))
    offsets = [cell.utcoffset() if isinstance(cell, datetime.datetime) else None for cell in cells]
    in_utc = [
        cell if offset is None else cell.replace(tzinfo=None) - offset
        for cell, offset in zip(cells, offsets, strict=True)
    ]
    return from_timestamps(np.array(in_utc, "datetime64[us]"), any(offset is not None for offset in offsets))


def _from_clock_times(cells: Sequence[datetime.time]) -> Column:
    first_day = datetime.date(1970, 1, 1)
    return {**_from_dates([datetime.datetime.combine(first_day, cell) for cell in cells]), "Kind": "time of day"}


def _from_lists(cells: Sequence[Any]) -> Column:
    """An empty list is missing, as it is in a Parquet file."""
    present = np.fromiter(map(len, cells), bool, len(cells))
    try:
        lists = np.array([cell for cell in cells if len(cell)])
        if lists.dtype == object:  # Some elements are None.
            lists = lists.astype(np.float64)
    except (TypeError, ValueError):  # They differ in length, or hold no numbers.
        return nested()
    if lists.ndim < 2:
        return nested()
    return coded(from_array(lists), np.where(present, np.cumsum(present) - 1, -1))
