"""Measures what the estimators add to the library: in a long fit, a short one, partial_fit, one prediction, and memory.

    python python/benchmarks/estimators.py DATA [--only a9a,letter] [--repeats 3]

DATA has reference.tsv, a case list of `gputrain bench`, and its files, with heart_scale.train among them.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import linear_model, svm
from sklearn.datasets import load_svmlight_file

import gputrain

DENSE_SHARE = 0.2  # of non-zeros, from which users hold rows as an array
KEYWORDS = {"-c": "C", "-g": "gamma", "-p": "epsilon"}
FLAGS = {"C": "--cost", "gamma": "--gamma", "epsilon": "--epsilon"}


def load(path: Path) -> tuple[Any, Any]:
    rows, labels = load_svmlight_file(str(path))
    return rows.toarray() if rows.nnz >= DENSE_SHARE * rows.shape[0] * rows.shape[1] else rows, labels


def command_seconds(path: Path, task: str, parameters: dict[str, Any]) -> float:
    """Return the train_seconds of `gputrain train`."""
    flags = [f"{FLAGS[name]}={value}" for name, value in parameters.items()]
    with tempfile.TemporaryDirectory() as folder:
        command = ["train", "--json", "--scale=none", f"--task={task}", *flags, str(path), f"{folder}/model"]
        report = subprocess.run([sys.executable, "-m", "gputrain", *command], capture_output=True, check=True).stdout
    return float(json.loads(report)["train_seconds"])


def measure_case(data: Path, case: dict[str, str], repeats: int) -> None:
    words = case["libsvm_flags"].split()
    flags = dict(zip(words[::2], words[1::2], strict=True))
    regresses = flags.pop("-s", "0") == "3"
    parameters: dict[str, Any] = {KEYWORDS[flag]: float(value) for flag, value in flags.items()}
    path = data / f"{case['data']}.train"
    rows, labels = load(path)
    estimator = gputrain.SVR(**parameters) if regresses else gputrain.SVC(**parameters)
    command, fit = [], []
    for _ in range(repeats):
        command.append(command_seconds(path, "regress" if regresses else "classify", parameters))
        fit.append(timeit.timeit(partial(estimator.fit, rows, labels), number=1))
    print(f"| {case['case']} | {min(command):.3g} | {min(fit):.3g} | {min(fit) / min(command):.2f} |", flush=True)


def measure_short_calls(rows: Any, labels: Any) -> None:
    print("\n| heart_scale | fit µs | one row µs |\n|---|--:|--:|")
    for module in gputrain, svm:
        model = module.SVC().fit(rows, labels)
        fit = min(timeit.repeat(partial(model.fit, rows, labels), number=50, repeat=5)) / 50
        row = min(timeit.repeat(partial(model.predict, rows[:1]), number=500, repeat=5)) / 500
        print(f"| {module.__name__} | {fit * 1e6:.0f} | {row * 1e6:.0f} |", flush=True)


def measure_partial_fits() -> None:
    print("\n| partial_fit on 1,000 rows | gputrain ms | scikit-learn ms |\n|---|--:|--:|")
    random = np.random.default_rng(0)
    words = random.zipf(1.2, 80_000) * 7919 % 2**20
    text = scipy.sparse.csr_matrix((np.full(len(words), 0.1), (np.arange(len(words)) // 80, words)), (1000, 2**20))
    for name, rows, classes in [
        ("20 features", random.normal(size=(1000, 20)), 2),
        ("100 features", random.normal(size=(1000, 100)), 2),
        ("784 features, 10 classes", random.normal(size=(1000, 784)), 10),
        ("80 words, hashed into 2²⁰ columns", text, 2),
    ]:
        labels, times = random.integers(classes, size=1000), []
        for module in gputrain, linear_model:
            model = module.SGDClassifier(random_state=0).partial_fit(rows, labels, np.arange(classes))
            times.append(min(timeit.repeat(partial(model.partial_fit, rows, labels), number=10, repeat=5)) / 10)
        print(f"| {name} | {times[0] * 1e3:.2f} | {times[1] * 1e3:.2f} |", flush=True)


def measure_growth(rows: Any, labels: Any, fits: int) -> None:
    """Print the resident memory after each fifth of the fits."""
    print("\n| fits | resident MB |\n|--:|--:|")
    for fit in range(1, fits + 1):
        gputrain.SVC().fit(rows, labels).predict(rows[:1])
        if fit % (fits // 5) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"| {fit} | {pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="speed,short,memory", help="names or uses of cases, short, or memory")
    parser.add_argument("--repeats", type=int, default=3, help="runs, of which the fastest counts")
    parser.add_argument("--fits", type=int, default=10_000, help="fits over which memory is watched")
    arguments = parser.parse_args()
    only, heart = set(arguments.only.split(",")), load(arguments.data / "heart_scale.train")

    lines = [line for line in (arguments.data / "reference.tsv").read_text().splitlines() if not line.startswith("#")]
    cases = [case for case in csv.DictReader(lines, delimiter="\t") if only & {case["case"], case["use"]}]
    if cases:
        print("| case | train_seconds | fit s | ratio |\n|---|--:|--:|--:|")
    for case in cases:
        measure_case(arguments.data, case, arguments.repeats)
    if "short" in only:
        measure_short_calls(*heart)
        measure_partial_fits()
    if "memory" in only:
        measure_growth(*heart, arguments.fits)


if __name__ == "__main__":
    main()
