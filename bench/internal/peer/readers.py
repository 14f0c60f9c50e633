"""Times the usual Python reader of a file. The one argument is a Request as JSON."""

import faulthandler
import importlib
import json
import sys
import time
from typing import Any, TypedDict


class Request(TypedDict):
    path: str
    limit: float


# By extension: the module, its function, and that function's options.
READERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "svm": ("sklearn.datasets", "load_svmlight_file", {}),
    "csv": ("pandas", "read_csv", {"header": None}),
    "arff": ("scipy.io.arff", "loadarff", {}),
    "parquet": ("pandas", "read_parquet", {}),
    "npy": ("numpy", "load", {}),
}


def main() -> None:
    request: Request = json.loads(sys.argv[1])
    module, function, options = READERS[request["path"].rpartition(".")[2]]
    read = getattr(importlib.import_module(module), function)
    faulthandler.dump_traceback_later(request["limit"], exit=True)
    start = time.perf_counter()
    read(request["path"], **options)
    print(json.dumps({"name": f"{module.partition('.')[0]} {function}", "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
