"""Writes the test files beside it with the formats' own libraries: NumPy, SciPy and PyArrow."""

import bz2
import datetime
import gzip
import lzma
from decimal import Decimal
from pathlib import Path

import numpy as np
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


if __name__ == "__main__":
    main(Path(__file__).parent)
