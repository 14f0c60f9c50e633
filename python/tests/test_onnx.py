"""Runs what `gputrain export` writes under onnxruntime, and compares it with `gputrain predict`."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pd = pytest.importorskip("pandas")

COMMAND = [sys.executable, "-m", "gputrain"]
TRAINING_ROWS = 300


def gputrain(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Exported:
    """A model that is trained on a file and exported beside it."""

    def __init__(self, data, flags=""):
        self.model, self.path = data.with_name("model"), data.with_name("model.onnx")
        gputrain("train", *flags.split(), data, self.model)
        self.report = json.loads(gputrain("export", "--json", self.model, self.path))
        onnx.checker.check_model(self.path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.path, options)

    def run(self, feeds):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, feeds), strict=True))

    def check(self, data, feeds):
        """Asserts that the graph gives for the feeds what predict gives for the file."""
        got = self.run(feeds)
        flags = ["--decision-values"] + ["--probability"] * ("probabilities" in got)
        wanted = pd.read_csv(io.StringIO(gputrain("predict", *flags, data, self.model)), dtype={"prediction": str})
        scores = wanted.filter(regex="^decision_").to_numpy()
        tolerance = 1e-4 * (scores.std() or 1)
        np.testing.assert_allclose(got["scores"], scores, rtol=0, atol=tolerance)
        labels = wanted["prediction"].to_numpy().astype(got["label"].dtype)
        if labels.dtype == float:
            np.testing.assert_allclose(got["label"], labels, rtol=0, atol=tolerance)
        else:
            np.testing.assert_array_equal(got["label"], labels)
        if "probabilities" in got:
            np.testing.assert_allclose(got["probabilities"], wanted.filter(regex="^probability_"), rtol=0, atol=1e-4)
        return got


def noisy_rows(classes):
    """Returns rows with unlike units, and their targets: so many classes, or for 0 a quantity."""
    random = np.random.default_rng(classes)
    x = random.normal(size=(2 * TRAINING_ROWS + 1, 4))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.5 * random.normal(size=len(x))
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return x * [1, 30, 0.01, 1] + [0, 1000, 0, -3], y


def check_arrays(folder, x, y, flags):
    np.savez(folder / "train.npz", X=x[:TRAINING_ROWS], y=y[:TRAINING_ROWS])
    np.savez(folder / "test.npz", X=x[TRAINING_ROWS:], y=y[TRAINING_ROWS:])
    exported = Exported(folder / "train.npz", flags)
    return exported, exported.check(folder / "test.npz", {"X": x[TRAINING_ROWS:]})


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        (2, ""),
        (2, "--probability --scale learned"),
        (2, "--kernel linear --scale minmax"),
        (2, "--kernel poly --coef0 1"),
        (2, "--kernel poly --degree 0"),
        (2, "--kernel sigmoid --coef0 -0.5"),
        (3, "--kernel laplacian --probability"),
        (3, "--kernel exponential --nu 0.4"),
        (3, "--kernel tanimoto"),
        (7, "--probability"),
        (7, "--kernel linear"),
        (2, "--solver sgd"),
        (4, "--solver sgd"),
        (4, "--solver sgd --loss logistic"),
        (4, "--solver sgd --loss hinge"),
        (3, "--solver gd --degree 2"),
        (2, "--solver sgd --kernel rbf --landmarks 50"),
        (4, "--solver sgd --kernel laplacian --landmarks 50 --scale learned"),
        (0, "--solver gd --kernel exponential --landmarks 50"),
        (0, ""),
        (0, "--kernel laplacian --scale learned"),
        (0, "--solver sgd"),
        (0, "--solver gd --degree 5"),
        (2, "--task one-class --nu 0.2 --probability"),
    ],
)
def test_a_model_of_each_kind(tmp_path, classes, flags):
    _, got = check_arrays(tmp_path, *noisy_rows(classes), flags)
    if "--probability" in flags:
        assert "probabilities" in got


def test_ties_go_to_the_first_class(tmp_path):
    x, y = noisy_rows(5)
    _, got = check_arrays(tmp_path, x, np.random.default_rng(0).permutation(y), "--scale auto --gamma 1 --cost 100")
    earlier, later = np.triu_indices(5, 1)
    winners = np.where(got["scores"] >= 0, later, earlier)
    votes = np.sort([np.bincount(row, minlength=5) for row in winners])
    assert (votes[:, -1] == votes[:, -2]).sum() > 10


def test_float64_is_used_where_float32_fails(tmp_path):
    x, y = noisy_rows(2)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    assert check_arrays(tmp_path, x + 1e6, y, "--scale none --gamma 0.3")[0].report["precision"] == "float32"
    x[::2] += 1e4  # No centre is near both clusters.
    assert check_arrays(tmp_path, x, y, "--scale none --gamma 0.3")[0].report["precision"] == "float64"


def test_a_precomputed_kernel(tmp_path):
    x, y = noisy_rows(3)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    check_arrays(tmp_path, (1 + x @ x[:TRAINING_ROWS].T) ** 2, y, "--kernel precomputed")


def write_libsvm(path, x, y):
    lines = (f"{label} " + " ".join(f"{j}:{row[j]}" for j in row.nonzero()[0]) for row, label in zip(x, y, strict=True))
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "tanimoto", "linear"])
def test_a_wide_sparse_model_stays_small(tmp_path, kernel):
    random = np.random.default_rng(0)
    x, y = np.zeros((TRAINING_ROWS + 100, 20_000)), random.integers(3, size=TRAINING_ROWS + 100)
    for row, label in zip(x, y, strict=True):
        row[random.integers(1, len(row), size=random.integers(30))] = random.random()
        row[1 + label + random.integers(2)] = random.integers(2)
    x[0, -1] = 1
    exported = Exported(write_libsvm(tmp_path / "train", x[:TRAINING_ROWS], y[:TRAINING_ROWS]), f"--kernel {kernel}")
    exported.check(write_libsvm(tmp_path / "test", x[TRAINING_ROWS:], y[TRAINING_ROWS:]), {"X": x[TRAINING_ROWS:]})
    assert exported.path.stat().st_size < 1e6  # The vectors alone would take 24 MB in float32.


def orders(rows, seed):
    """Returns a table with a column of each role, and missing cells in each."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sold at": pd.to_datetime(random.integers(1.5e9, 1.6e9, rows), unit="s"),
            "town": random.choice(["Zürich", "New York", "oslo"], rows),
            "zip": random.choice(["10115", "75001", "8001"], rows),
            "scores": random.normal(50, 10, rows),
            "_1": random.normal(size=rows),
            "constant": 7.0,
        }
    )
    signal = table["scores"] + 10 * (table["town"] == "oslo") + table["sold at"].dt.hour - table["sold at"].dt.month
    table = table.mask(random.random(table.shape) < 0.05)
    return table.assign(kind=pd.qcut(signal, 3, labels=["cheap", "fair", "dear"]))


@pytest.mark.parametrize("flags", ["--probability", "--solver sgd", "--kernel laplacian --scale learned"])
def test_a_table(tmp_path, flags):
    train, test = orders(TRAINING_ROWS, 0), orders(TRAINING_ROWS, 1)
    train.loc[0, "scores"], train.loc[1, "town"] = 1e9, "new  york."
    test.loc[:2, "scores"], test.loc[3, "constant"] = [1e12, -1e12, 200], 8
    test.loc[:5, "town"] = ["Lima", "OSLO", "new york", " oslo", "new  york.", "zürich"]
    edges = ["1900-03-01", "1969-12-31 23:59:59", "2000-02-29", "2000-12-31", "2001-01-01", "2096-12-31", "2100-12-31"]
    test.loc[:6, "sold at"] = pd.to_datetime(edges, format="ISO8601")
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    exported = Exported(tmp_path / "train.csv", "--label kind --categorical zip " + flags)

    feeds = {name: test[[name]].fillna("").to_numpy(object) for name in ["town", "zip"]}
    feeds |= {name: test[[name]].to_numpy() for name in ["_1", "constant"]}
    feeds["scores_input"] = test[["scores"]].to_numpy()  # An output has its name.
    feeds["sold at"] = (test["sold at"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()[:, None]
    exported.check(tmp_path / "test.csv", feeds)
    assert json.loads(exported.session.get_modelmeta().custom_metadata_map["classes"]) == ["cheap", "dear", "fair"]


def test_any_number_of_rows(tmp_path):
    x, y = noisy_rows(3)
    exported, got = check_arrays(tmp_path, x, y, "--probability")
    for count in [0, 1, 5003]:
        rows = np.arange(count) % len(got["label"])
        for name, values in exported.run({"X": x[TRAINING_ROWS:][rows]}).items():
            np.testing.assert_allclose(values, got[name][rows], atol=1e-4, strict=True)


def test_rows_that_are_far_or_not_finite(tmp_path):
    x, y = noisy_rows(2)
    x[-1, 0] = 1e100
    exported, _ = check_arrays(tmp_path, x, y, "")
    x[0, 0] = np.inf
    assert np.isnan(exported.run({"X": x[:2]})["scores"][:, 0]).tolist() == [True, False]
