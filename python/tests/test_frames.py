"""A table in memory gives the model that the command makes from the same table in a file."""

import datetime
import decimal
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import gputrain

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ROWS = 120


def command(*arguments):
    run = subprocess.run([sys.executable, "-m", "gputrain", *map(str, arguments), "--json"], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    return json.loads(run.stdout)


def content(path):
    """A model file's header, less the name of the data's format, and its arrays, less the checksum."""
    file = path.read_bytes()
    start = file.index(b'{"')
    return re.sub(rb'"format":"[^"]*"', b"", file[start:-4], count=1)


def assert_same_model(model, path, *flags):
    ours, theirs = path.with_name("ours"), path.with_name("theirs")
    model.save(ours)
    command("train", *flags, path, theirs)
    assert content(ours) == content(theirs)


def untimed(report):
    return {key: value for key, value in report.items() if not key.endswith("seconds")}


@pytest.fixture(scope="module")
def arrow_table():
    """A column of every type, each with some cells missing."""
    random = np.random.default_rng(0)

    def column(values, kind=None):
        return pa.array([None if random.random() < 0.1 else value for value in values], kind)

    def pick(*choices):
        return [choices[k] for k in random.integers(len(choices), size=ROWS)]

    x, small = random.normal(size=ROWS), random.integers(100, size=ROWS).tolist()
    start = datetime.datetime(1969, 6, 1)
    moments = [start + datetime.timedelta(seconds=seconds) for seconds in random.uniform(0, 1e8, ROWS)]
    words = ["crisp", "sweet", "and", "rather", "soft", "très", "sour", "with", "a", "thin", "skin"]
    return pa.table(
        {
            "id": pa.array([2**60 + 3 * k for k in random.permutation(ROWS).tolist()]),
            "double": column(x),
            "single": column(random.normal(size=ROWS), pa.float32()),
            "tiny": column([n - 50 for n in small], pa.int8()),
            "unsigned": column([2**63 + 2**50 * n for n in small], pa.uint64()),
            "flag": column(pick(True, False)),
            "word": column(pick("red", " green ", "NA", "", "é", "e\u0301")),
            "digits": column(pick("1.5", "2", "30", "?")),
            "zip": column(pick("02134", "10001", "00501")),
            "grade": column(pick("NA", "1.10", "1.1")).dictionary_encode(),
            "review": column([" ".join(random.choice(words, 9)) for _ in range(ROWS)]),
            "day": column([moment.date() for moment in moments]),
            "naive": column(moments, pa.timestamp("us")),
            "zoned": column(moments[::-1], pa.timestamp("ns", "America/New_York")),
            "written": column([moment.strftime("%d/%m/%Y") for moment in moments]),
            "clock": column([moment.time() for moment in moments]),
            "wait": column([moment - start for moment in moments], pa.duration("us")),
            "price": column([decimal.Decimal(n) / 10 for n in small], pa.decimal128(9, 2)),
            "vector": column(random.normal(size=(ROWS, 3)).tolist()),
            "nothing": pa.nulls(ROWS),
            "kind": pa.array(np.where(x > 0, "apple", "pear")),
        }
    )


FRAMES = {
    "arrow": pq.read_table,
    "pandas": pd.read_parquet,
    "pandas nullable": lambda path: pd.read_parquet(path, dtype_backend="numpy_nullable"),
    "pandas on arrow": lambda path: pd.read_parquet(path, dtype_backend="pyarrow"),
    "polars": pl.read_parquet,
}


@pytest.mark.parametrize("read", FRAMES.values(), ids=FRAMES)
def test_every_type_of_column(read, arrow_table, tmp_path):
    path = tmp_path / "table.parquet"
    pq.write_table(arrow_table, path)
    frame = read(path)
    if isinstance(frame, pd.DataFrame):  # Some of its types are not the file's.
        frame.to_parquet(path)
    model = gputrain.train(frame, "kind")
    assert_same_model(model, path, "--label", "kind")
    assert set(arrow_table.column_names) - set(model.columns) == {"id", "vector", "nothing", "kind"}
    np.testing.assert_array_equal(model.decision_function(frame), model.decision_function(path))


@pytest.fixture
def fruit():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"size": random.normal(size=ROWS), "farm": random.choice(["east", "west", "hill"], ROWS)})
    return frame.assign(kind=np.where(frame["size"] + random.normal(0, 0.5, ROWS) > 0, "apple", "pear"))


INDEXES = {
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0),
    "named": lambda frame: frame.set_index("farm"),
    "also a column": lambda frame: frame.set_index("farm", drop=False),
    "dates": lambda frame: frame.set_index(pd.date_range("2024-03-01", periods=ROWS, freq="37h", tz="Europe/Paris")),
    "two levels": lambda frame: frame.set_index(["farm", pd.date_range("2024-03-01", periods=ROWS, name="day")]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_indexes(index, fruit, tmp_path):
    index(fruit).to_parquet(tmp_path / "table.parquet")
    assert_same_model(gputrain.train(index(fruit)), tmp_path / "table.parquet")


def test_a_table_longer_than_its_sample(tmp_path):
    random, rows = np.random.default_rng(2), 30_000
    frame = pd.DataFrame({"day": np.arange(rows), "shop": random.integers(9000, size=rows).astype(str)})
    frame = frame.assign(shop="s" + frame["shop"], late=[None] * 20_000 + ["x", "y"] * 5000, y=random.normal(size=rows))
    frame.to_parquet(tmp_path / "table.parquet")
    model = gputrain.train(frame, solver="sgd", epochs=1, threads=1)
    assert_same_model(model, tmp_path / "table.parquet", "--solver", "sgd", "--epochs", 1, "--threads", 1)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, np.float32, scipy.sparse.csc_matrix])
def test_arrays(form, tmp_path):
    x = np.random.default_rng(3).normal(size=(ROWS, 4))
    rows, labels = form(x), np.where(x[:, 0] > 0, "up", "down")
    path = tmp_path / ("x.npz" if scipy.sparse.issparse(rows) else "x.npy")
    (scipy.sparse.save_npz if scipy.sparse.issparse(rows) else np.save)(path, rows)
    np.save(tmp_path / "y.npy", labels)
    model = gputrain.train(rows, labels)
    assert_same_model(model, path, "--labels", tmp_path / "y.npy")
    assert model.evaluate(rows, labels)["accuracy"] == np.mean(model.predict(rows) == labels) > 0.9


def test_columns_of_an_array(tmp_path):
    x = np.random.default_rng(4).integers(4, size=(ROWS, 4))
    np.save(tmp_path / "x.npy", x)
    model = gputrain.train(x, "column 1", categorical="column 3")
    assert_same_model(model, tmp_path / "x.npy", "--label", 1, "--categorical", 3)
    np.testing.assert_array_equal(model.predict(x), model.predict(x[:, 1:]))


def test_other_forms_of_a_table(fruit):
    features, labels = fruit[["size", "farm"]], fruit["kind"]
    expected = gputrain.train(fruit).decision_function(fruit)
    forms = features.to_dict("list"), features.to_dict("records"), features.to_numpy(), features.to_records(index=False)
    for form in features, *forms:
        np.testing.assert_array_equal(gputrain.train(form, labels).decision_function(form), expected)


def test_arrow_columns_of_one_name_are_all_kept(fruit):
    table = pa.table([fruit["size"], fruit["farm"], fruit["kind"]], names=["x", "x", "kind"])
    assert len(gputrain.train(table, "kind").columns) == 2


def test_an_index_takes_no_position(fruit):
    shuffled = fruit.assign(twice=2 * fruit["size"]).sample(frac=1, random_state=0)
    numbers = shuffled[["size", "twice"]]
    model = gputrain.train(numbers.to_numpy(), shuffled["kind"])
    with pytest.warns(gputrain.DataWarning, match="by position"):
        np.testing.assert_array_equal(model.decision_function(numbers), model.decision_function(numbers.to_numpy()))


def test_predictions_and_metrics(fruit, tmp_path):
    path, file, output = tmp_path / "fruit.csv", tmp_path / "model", tmp_path / "predictions.csv"
    fruit.to_csv(path, index=False)
    command("train", "--probability", path, file)
    scores = command("predict", "--probability", "--decision-values", path, file, output)
    expected = pd.read_csv(output, float_precision="round_trip")
    for model in gputrain.load(file), gputrain.train(fruit, probability=True), gputrain.train(path, probability=True):
        for rows in fruit[["farm", "size"]], pl.from_pandas(fruit), path:
            assert list(model.predict(rows)) == list(expected["prediction"])
            np.testing.assert_array_equal(model.predict_proba(rows), expected.filter(like="probability"))
            np.testing.assert_array_equal(model.decision_function(rows), expected.iloc[:, -1])
        assert model.evaluate(fruit)["confusion"] == scores["confusion"]
        assert model.evaluate(fruit[["size", "farm"]], list(fruit["kind"]))["auc"] == scores["auc"]


def test_cv(fruit, tmp_path):
    fruit.to_csv(tmp_path / "fruit.csv", index=False)
    flags = "--metric", "auc", "--group-column", "farm", "--folds", 3, "--class-weight", "pear=2", "--seed", 7
    ours = gputrain.cv(fruit, metric="auc", group_column="farm", folds=3, class_weight={"pear": 2}, seed=7)
    assert untimed(ours) == untimed(command("cv", *flags, tmp_path / "fruit.csv"))


def test_validation_rows(fruit, tmp_path):
    first, second = fruit[:80], fruit[80:]
    first.to_csv(tmp_path / "first.csv", index=False)
    second.to_csv(tmp_path / "second.csv", index=False)
    expected = untimed(command("cv", "--validation", tmp_path / "second.csv", tmp_path / "first.csv"))
    for validation in second, tmp_path / "second.csv", (second[["size", "farm"]], second["kind"].to_numpy()):
        assert untimed(gputrain.cv(first, validation=validation)) == expected


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"costs": [1, 8], "gammas": "0.1:1:2", "scale": "auto"}, ["--costs=1,8", "--gammas=0.1:1:2", "--scale=auto"]),
    ],
)
def test_tune(options, flags, fruit, tmp_path):
    fruit.to_csv(tmp_path / "fruit.csv", index=False)
    expected = command("tune", *flags, tmp_path / "fruit.csv", tmp_path / "theirs")
    model = gputrain.tune(fruit, **options)
    assert model.report["fold_scores"] == expected["fold_scores"]
    np.testing.assert_array_equal(
        model.decision_function(fruit), gputrain.load(tmp_path / "theirs").decision_function(fruit)
    )
