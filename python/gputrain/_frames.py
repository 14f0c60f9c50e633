"""The columns of pandas, polars and Arrow tables. None of those packages is imported unless a caller has used it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._columns import Column, coded, from_array, from_objects, from_present, from_texts, from_timestamps, masked, nested


def is_a(value: object, package: str, *names: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in names))


def pandas_columns(frame: Any) -> Iterator[Column]:
    """Yield the columns of a frame, and then those of its index, under the names that `to_parquet` gives them."""
    for name, series in frame.items():
        yield {**from_pandas(series), "Name": str(name)}
    if is_a(frame.index, "pandas", "RangeIndex"):
        return
    for level, name in enumerate(frame.index.names):
        if name is None or name in frame.columns:
            name = f"__index_level_{level}__"
        yield {**from_pandas(frame.index.get_level_values(level)), "Name": str(name), "Index": True}


def from_pandas(series: Any) -> Column:
    """Return the column of a Series, an Index or an extension array."""
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(np.asarray(series))
    array = getattr(series, "array", series)
    if isinstance(dtype, pandas.CategoricalDtype):
        return {**coded(from_pandas(array.categories), array.codes), "Categorical": True}
    if isinstance(dtype, pandas.ArrowDtype):
        return from_arrow(array.__arrow_array__())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return from_timestamps(np.asarray(array.tz_convert(None)), zoned=True)
    if isinstance(dtype, pandas.SparseDtype):
        return from_array(np.asarray(array))
    if dtype.kind in "biuf":
        filled = array.to_numpy(dtype.numpy_dtype, na_value=0)
        return masked(from_array(filled), np.asarray(array.isna()))
    try:
        codes, distinct = array.factorize()
    except TypeError:  # Lists have no hash.
        return from_objects(list(array))
    return coded(from_present(np.asarray(distinct, object).tolist()), codes)


def from_polars(series: Any) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype in (polars.Categorical, polars.Enum):
        return {**from_polars(series.cast(polars.String)), "Categorical": True}
    if dtype == polars.String:
        distinct = series.drop_nulls().unique()
        codes = series.cast(polars.Enum(distinct)).to_physical().cast(polars.Int32).fill_null(-1)
        return coded(from_texts("string", distinct.to_list()), codes.to_numpy())
    if dtype == polars.Datetime:
        return from_timestamps(series.to_numpy(), zoned=dtype.time_zone is not None)
    if dtype == polars.Time:
        return {**from_polars(series.to_physical()), "Kind": "time of day", "PerSecond": 10**9}
    if dtype == polars.Struct:
        return nested()
    if dtype == polars.Null or str(dtype).endswith("Int128"):  # NumPy has no type for these.
        return from_objects(series.to_list())
    if dtype == polars.Boolean or dtype.is_integer():
        return masked(from_array(series.fill_null(strategy="zero").to_numpy()), series.is_null().to_numpy())
    return from_array(series.to_numpy())


def from_arrow(array: Any) -> Column:
    arrow, kind = sys.modules["pyarrow"], array.type
    if isinstance(array, arrow.ChunkedArray):
        array = array.combine_chunks()
    if arrow.types.is_dictionary(kind):
        return {**_from_dictionary(array), "Categorical": True}
    if arrow.types.is_string(kind) or arrow.types.is_large_string(kind):
        return _from_dictionary(array.dictionary_encode())
    if arrow.types.is_timestamp(kind):
        return from_timestamps(array.to_numpy(zero_copy_only=False), zoned=kind.tz is not None)
    if arrow.types.is_integer(kind) or arrow.types.is_boolean(kind):
        filled = array.fill_null(arrow.scalar(0).cast(kind)).to_numpy(zero_copy_only=False)
        return masked(from_array(filled), array.is_null().to_numpy(zero_copy_only=False))
    if arrow.types.is_floating(kind) or arrow.types.is_date(kind) or arrow.types.is_duration(kind):
        return from_array(array.to_numpy(zero_copy_only=False))
    return from_objects(array.to_pylist())


def _from_dictionary(array: Any) -> Column:
    return coded(from_objects(array.dictionary.to_pylist()), array.indices.cast("int32").fill_null(-1).to_numpy())
