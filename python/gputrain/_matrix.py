"""Rows of numbers, as the library takes and returns them."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

_MOST_COLUMNS = np.iinfo(np.int32).max


def encode_matrix(rows: Any) -> dict[str, Any]:
    """Make a 2-D array or a sparse matrix a part of a request. Contiguous float32 and float64 are not copied."""
    count, columns = rows.shape
    if not scipy.sparse.issparse(rows):
        values = rows if rows.dtype == np.float32 else np.asarray(rows, np.float64)
        return {"Rows": count, "Columns": columns, "Values": values}
    if columns > _MOST_COLUMNS:
        raise ValueError(f"there are {columns} columns, and gputrain takes at most {_MOST_COLUMNS}")
    rows = rows.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return {
        "Rows": count,
        "Columns": columns,
        "Start": np.asarray(rows.indptr, np.int64),
        "Index": np.asarray(rows.indices[: rows.nnz], np.int32),
        "Values": np.asarray(rows.data[: rows.nnz], np.float64),
    }


def decode_matrix(rows: dict[str, Any]) -> Any:
    """Return the array or the CSR matrix of a result."""
    shape = rows["Rows"], rows["Columns"]
    if "Start" in rows:
        return scipy.sparse.csr_matrix((rows["Values"], rows["Index"], rows["Start"]), shape)
    return rows["Values"].reshape(shape)
