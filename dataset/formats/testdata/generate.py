"""Writes the test files beside it with the formats' own libraries: NumPy, SciPy, PyArrow, pandas and fastparquet."""

import bz2
import datetime
import gzip
import lzma
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse


def main(folder: Path) -> None:
    x = np.array([[1.5, 0, -2], [0, 4, 0.25]])
    y = np.array(["é", "b"])
    np.save(folder / "x.npy", x)
    np.save(folder / "x-fortran.npy", np.asfortranarray(x.astype(">f4")))
    np.save(folder / "x-half.npy", x.astype("f2").reshape(2, 3, 1))
    np.save(folder / "y.npy", y)
    np.savez_compressed(folder / "xy.npz", X=x, y=y)
    np.savez(folder / "split.npz", x_train=x, y_train=y, x_test=x[:1], y_test=y[:1])
    scipy.sparse.save_npz(folder / "x-sparse.npz", scipy.sparse.csr_array(x))

    columns = {"a": x[:, 0], "b": x[:, 1].astype("i1"), "c": x[:, 2].astype("f4"), "label": y}
    pq.write_table(pa.table(columns), folder / "xy.parquet", store_schema=False)
    types = {
        "id": pa.array([2**60 + 1, 5]),
        "flag": pa.array([True, None]),
        "large": pa.array([4_000_000_000, 0], pa.uint32()),
        "price": pa.array([Decimal("-0.10"), Decimal("12.34")], pa.decimal128(20, 2)),
        "half": pa.array(np.array([0.5, np.nan], "f2")),
        "town": pa.array([None, "Bern"]).dictionary_encode(),
        "day": pa.array([datetime.date(2024, 1, 1)] * 2),
        "list": pa.array([[1], [2, 3]]),
        "sold": pa.array([False, True]),
        "__index_level_0__": pa.array([7, 3]),
    }
    pq.write_table(pa.table(types), folder / "types.parquet", compression="zstd", row_group_size=1, store_schema=False)

    text = "a,b,c,label\n1.5,0,-2,é\n0,4,0.25,b\n".encode()
    (folder / "xy.csv.gz").write_bytes(gzip.compress(text, mtime=0))
    (folder / "xy.csv.bz2").write_bytes(bz2.compress(text))
    (folder / "xy.csv.xz").write_bytes(lzma.compress(text))
    (folder / "xy.csv.zst").write_bytes(pa.compress(text, "zstd", asbytes=True))


def write_declared_types(folder: Path) -> None:
    pd.options.future.infer_string = False  # fastparquet cannot write the strings of pandas 3.
    frame = pd.DataFrame(
        {
            "zip": pd.Categorical(["02134", "94110", None]),
            "region": pd.Categorical(["NA", "EU", "NA"]),
            "fee": ["29.85", " ", "1889.5"],
            "town": ["Bern", None, "Chur"],
            "wait": pd.to_timedelta([1.5, None, 3600], unit="s").as_unit("ns"),
            "code": pd.Categorical(["250.10", "250.1", "NA"]),
        },
        index=pd.Index([5339, 2469, 7037], name="parcel"),
    )
    frame.to_parquet(folder / "pandas.parquet")
    frame.to_parquet(folder / "fastparquet.parquet", engine="fastparquet", compression="LZ4")

    columns = {
        "uuid": pa.array([uuid.UUID(int=2**127 + 10).bytes], pa.uuid()),
        "day": pa.array([datetime.date(2024, 3, 1)]),
        "moment": pa.array([datetime.datetime(1969, 12, 31, 23, 59, 58, 500000, datetime.UTC)]),
        "account": pa.array([Decimal("12345678901234567001")]),
        "wait": pa.array([datetime.timedelta(seconds=1.5)], pa.duration("ms")),
        "label": ["NA"],
    }
    pq.write_table(pa.table(columns), folder / "arrow.parquet", write_statistics=False)


if __name__ == "__main__":
    main(Path(__file__).parent)
    write_declared_types(Path(__file__).parent)
