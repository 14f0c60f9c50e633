"""Times two exports of one SVM under onnxruntime. The one argument is a Request as JSON."""

import faulthandler
import json
import sys
import timeit
from typing import Any, Literal, TypedDict

import numpy as np
import onnxruntime
import skl2onnx
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC


class Request(TypedDict):
    action: Literal["version", "run"]
    onnx: str
    libsvm: str
    test: str
    rows: int
    threads: int
    repeats: int
    limit: float


ONE_ROW_REPEATS = 20


def read_svc(path: str, width: int) -> Any:
    """Returns a scikit-learn SVC with the vectors and coefficients of a LIBSVM model."""
    with open(path) as file:
        head, body = file.read().split("\nSV\n")
    header = {key: values for key, *values in map(str.split, head.splitlines())}
    classes, lines = np.array(header["label"], dtype=int), [line.split() for line in body.splitlines()]
    rivals, vectors = len(classes) - 1, np.zeros((len(lines), width))
    for vector, words in zip(vectors, lines, strict=True):
        for entry in words[rivals:]:
            column, value = entry.split(":")
            vector[int(column)] = float(value)

    parameters = {name: float(header[name][0]) for name in ("gamma", "coef0") if name in header}
    kernel = header["kernel_type"][0].replace("polynomial", "poly")
    svc = SVC(kernel=kernel, degree=int(header.get("degree", ["3"])[0]), decision_function_shape="ovo", **parameters)
    svc.fit(vectors[: len(classes)], classes)  # This sets the attributes that are not replaced.
    svc.classes_, svc.support_vectors_, svc._n_support = classes, vectors, np.array(header["nr_sv"], dtype=np.int32)
    svc._dual_coef_ = np.array([words[:rivals] for words in lines], dtype=float).T
    svc._intercept_ = -np.array(header["rho"], dtype=float)
    sign = -1 if rivals == 1 else 1  # as scikit-learn shows them
    svc.dual_coef_, svc.intercept_ = sign * svc._dual_coef_, sign * svc._intercept_
    return svc


def open_session(model: str | bytes, request: Request) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def measure(session: Any, rows: Any, request: Request) -> dict[str, Any]:
    """Returns the fastest times for all rows and for one, and the outputs."""
    outputs = []
    faulthandler.dump_traceback_later(request["limit"], exit=True)
    one = timeit.repeat(lambda: session.run(None, {"X": rows[:1]}), number=1, repeat=ONE_ROW_REPEATS)
    every = timeit.repeat(lambda: outputs.append(session.run(None, {"X": rows})), number=1, repeat=request["repeats"])
    faulthandler.cancel_dump_traceback_later()
    labels, scores = (output.ravel().tolist() for output in outputs[0][:2])
    return {"Seconds": min(every), "RowSeconds": min(one), "Labels": labels, "Scores": scores}


def compare(request: Request) -> list[dict[str, Any]]:
    ours = open_session(request["onnx"], request)
    width = ours.get_inputs()[0].shape[1]
    sparse = load_svmlight_file(request["test"], zero_based=True)[0][: request["rows"]]
    sparse.resize(sparse.shape[0], width)
    rows, singles = sparse.toarray(), sparse.toarray().astype(np.float32)
    exported = skl2onnx.to_onnx(read_svc(request["libsvm"], width), singles[:1], options={"zipmap": False})
    theirs = open_session(exported.SerializeToString(), request)
    return [measure(ours, rows, request), measure(theirs, singles, request)]


if __name__ == "__main__":
    asked: Request = json.loads(sys.argv[1])
    version = f"{onnxruntime.__version__}, with skl2onnx {skl2onnx.__version__}"
    json.dump(version if asked["action"] == "version" else compare(asked), sys.stdout)
