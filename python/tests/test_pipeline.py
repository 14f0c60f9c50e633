"""What train, cv, tune and their models promise in Python: types, messages, interrupts and files."""

import contextlib
import pickle
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_svmlight_file

import gputrain
from gputrain import _options

PROJECT = Path(__file__).parents[2]

X = np.random.default_rng(0).normal(size=(60, 2))
SIDE = (X[:, 0] > 0).astype(int)
TABLE = {"a": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", "green"), "kind": np.array(["no", "yes"])[SIDE]}


def noise(rows):
    random = np.random.default_rng(1)
    return random.normal(size=(rows, 20)), random.integers(2, size=rows)


@pytest.mark.parametrize(
    "classes",
    [[False, True], [-1, 1], [0.5, 1.5], [2**60, 2**62], ["a", "b"], ["1", "2"], ["01", "1"], ["false", "true"]],
    ids=str,
)
@pytest.mark.parametrize("as_table", [False, True])
def test_labels_keep_their_type(classes, as_table, tmp_path):
    labels = np.array(classes)[SIDE]
    data = ({"a": X[:, 0], "b": X[:, 1], "y": labels}, "y") if as_table else (X, labels)
    model = gputrain.train(*data, task="classify", kernel="linear", cost=1000)
    model.save(tmp_path / "model")
    for copy in model, gputrain.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert repr(copy.classes.tolist()) == repr(classes)
        assert copy.predict(data[0]).tolist() == labels.tolist()


def test_shapes():
    three = gputrain.train(X, np.digitize(X[:, 0], [-0.5, 0.5]), probability=True)
    assert three.decision_function(X[:1]).shape == three.predict_proba(X[:1]).shape == (1, 3)
    assert len(three.score_names) == 3
    regression = gputrain.train(X, X[:, 0] + X[:, 1])
    assert regression.task == "regress" and len(regression.classes) == 0
    assert regression.evaluate(X, X[:, 0])["rmse"] == pytest.approx(
        np.mean((regression.predict(X) - X[:, 0]) ** 2) ** 0.5
    )
    assert set(gputrain.train(X, task="one-class").predict(X)) == {-1, 1}


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"solver": "sgd", "kernel": "rbf"}])
def test_one_call_leaves_nothing_in_the_next(options):
    model = gputrain.train(X, SIDE, probability=True, **options)
    scores, chances = model.decision_function(X), model.predict_proba(X)
    for threads, rows in (1, 1), (1, 8), (None, 9), (3, 60):
        np.testing.assert_array_equal(model.predict(X[:rows], threshold=0.9, threads=threads), chances[:rows, 1] >= 0.9)
        np.testing.assert_allclose(model.decision_function(X[:rows], threads=threads), scores[:rows], atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"solver": "sgd"}, {"nu": 1, "task": "regress"}])
def test_a_model_keeps_nothing_of_the_array(options):
    rows, labels = X.copy(), SIDE.astype(float)
    model = gputrain.train(rows, labels, scale="none", **options)
    before = pickle.dumps(model._handle)
    rows[:], labels[:] = 7, 7
    assert pickle.dumps(model._handle) == before


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((TABLE,), {"C": 1}, TypeError, "Did you mean 'cost'"),
        ((TABLE,), {"cost": 0}, ValueError, "cost cannot be 0: it must be above 0"),
        ((TABLE,), {"cost": [1, 2]}, ValueError, "cost cannot be 1, 2: it takes one value"),
        ((TABLE,), {"kernel": "rfb"}, ValueError, "kernel cannot be rfb: choose from rbf"),
        ((TABLE,), {"probability": "maybe"}, ValueError, "True or False"),
        ((TABLE,), {"lambda_": 0.1}, ValueError, "lambda_"),
        ((TABLE,), {"stream": True}, ValueError, 'solver="sgd"'),
        ((TABLE,), {"weight_column": "w"}, ValueError, 'weight_column "w": there is no such column'),
        ((TABLE,), {"encoding": "latin-1"}, TypeError, "only for data in a file"),
        (({**TABLE, "b": [{}] * 60}, "kind"), {}, ValueError, 'column "b": .* give ignore'),
        (({**TABLE, "b": [1.0]}, "kind"), {}, ValueError, 'in "b", there are 1 cells for 60 rows'),
        (({**TABLE, "b": [1.5] * 59 + [np.inf]}, "kind"), {}, ValueError, 'data, row 60, column 4: in "b"'),
        ((X,), {}, ValueError, "no labels: give them with label"),
        ((X, 1), {}, TypeError, "label takes the name of a column"),
        ((X, SIDE[1:]), {}, ValueError, "each of the 60 rows"),
        ((X, [None, *SIDE[1:]]), {}, ValueError, "missing in 1 of the 60 rows"),
        ((X * np.nan, SIDE), {}, ValueError, "not a finite number"),
        ((X[:0], SIDE[:0]), {}, ValueError, "no rows"),
        ((X[0], SIDE), {}, ValueError, "one dimension"),
        ((None,), {}, TypeError, "data must be a data frame"),
        (("absent.csv",), {}, FileNotFoundError, "absent.csv"),
    ],
)
def test_errors_name_the_parameters(arguments, options, error, message):
    with pytest.raises(error, match=message) as raised:
        gputrain.train(*arguments, **options)
    assert "--" not in str(raised.value)


def test_labels_that_are_also_a_column_are_refused():
    frame = pytest.importorskip("pandas").DataFrame(TABLE)
    with pytest.raises(ValueError, match='label="kind"'):
        gputrain.train(frame, frame["kind"])
    assert gputrain.train(frame, frame["kind"], ignore="kind").columns == ["a", "colour"]


def test_a_copy_of_the_labels_is_refused():
    rows = np.random.default_rng(0).normal(size=(40, 2))
    y = (rows[:, 0] > 0).astype(int)
    words = np.array(["no", "yes"])[y]
    for data, labels, name in [
        ({"a": rows[:, 1], "y": y * 1.0}, y, "y"),
        ({"a": rows[:, 1], "y": words}, words.tolist(), "y"),
        (np.column_stack([rows, y]), y, "column 3"),
    ]:
        with pytest.raises(ValueError, match=f'"{name}" holds the labels'):
            gputrain.train(data, labels)
        assert gputrain.train(data, labels, features=name).evaluate(data, labels)["accuracy"] == 1
        gputrain.train(data, labels, ignore=name)
    assert gputrain.train({"a": rows[:, 1], "b": [*y[:-1], 1 - y[-1]]}, y).columns == ["a", "b"]


def test_sparse_rows_of_another_width_are_refused():
    rows = scipy.sparse.random(40, 6, density=0.5, format="csr", random_state=0)
    model = gputrain.train(rows[:, :5], np.arange(40) % 2)
    assert len(model.predict(rows[:, :5])) == 40
    for width in (4, 6):
        with pytest.raises(ValueError, match=f"have {width} features, but the model has 5"):
            model.predict(rows[:, :width])


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="polars LazyFrame: convert it"):
        gputrain.train(pytest.importorskip("polars").LazyFrame({"a": [1, 2], "y": [0, 1]}), "y")


@pytest.mark.parametrize(
    ("command", "options", "others"),
    [
        ("train", _options.TrainOptions, {"validation", "resume"}),
        ("cv", _options.CVOptions, {"validation"}),
        ("tune", _options.TuneOptions, {"validation"}),
        ("predict", _options.PredictOptions, {"probability", "decision_values", "id_column"}),
    ],
)
def test_every_flag_is_a_keyword(command, options, others):
    usage = subprocess.check_output([sys.executable, "-m", "gputrain", command, "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, )?--([\w-]+)", usage, re.MULTILINE)}
    keywords = {keyword.rstrip("_") for keyword in options.__annotations__}
    assert flags == keywords | others | {"label", "help", "json", "quiet"}


@pytest.mark.parametrize("options", [{}, {"solver": "sgd", "degree": 2}])
def test_features_of_libsvm_text_are_not_shifted(options):
    path = PROJECT / "examples" / "rings.train"
    model = gputrain.train(path, **options)
    with pytest.raises(ValueError, match="n_features=3, zero_based=True"):
        model.predict(load_svmlight_file(path)[0])
    rows, _ = load_svmlight_file(path, n_features=3, zero_based=True)
    np.testing.assert_array_equal(model.predict(rows), model.predict(path))


def test_notices(capfd):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = gputrain.train(TABLE)
    assert capfd.readouterr() == ("", "")
    gputrain.train(TABLE, verbose=True)
    out, err = capfd.readouterr()
    assert out == "" and "support vectors" in err and "60 rows" in err
    assert all(notice in err for notice in model.report.notices)
    with pytest.warns(gputrain.DataWarning, match="blue") as caught:
        model.predict({"a": [1.0], "colour": ["blue"]})
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="needs a label"):
        model.evaluate({"a": [1.0], "colour": ["red"]})
    with pytest.raises(ValueError, match="train a classifier with probability"):
        model.predict_proba(TABLE)


def test_saving_replaces_only_a_model(tmp_path):
    model, other = gputrain.train(TABLE), tmp_path / "notes"
    other.write_text("precious")
    with pytest.raises(ValueError, match="refusing to overwrite"):
        model.save(other)
    assert other.read_text() == "precious"


def test_resuming_and_the_history(tmp_path):
    first = gputrain.train(TABLE, solver="sgd", epochs=2, stream=True, history=tmp_path / "history.csv")
    assert (tmp_path / "history.csv").read_text().startswith("epoch,objective")
    assert gputrain.train(TABLE, resume=first, epochs=50).report["objective"] < first.report["objective"]


def test_a_time_limit_gives_the_model_so_far():
    model, limit = None, 0.1
    with pytest.warns(gputrain.StoppedWarning, match="time limit"):
        while model is None and limit < 100:
            with contextlib.suppress(gputrain.StoppedError):  # A busy machine may not reach the solver in time.
                model = gputrain.train(*noise(2000), solver="sgd", epochs=10**8, time_limit=limit)
            limit *= 4
    assert not model.report["converged"]
    with pytest.raises(gputrain.StoppedError):
        gputrain.cv(*noise(2000), solver="sgd", epochs=10**8, time_limit=0.1)


@pytest.mark.parametrize("function", ["train", "cv", "tune"])
def test_an_interrupt(function, press_ctrl_c):
    press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        getattr(gputrain, function)(*noise(2000), solver="sgd", epochs=10**8)
    assert gputrain.train(TABLE).task == "classify"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_example_runs(page, tmp_path):
    pytest.importorskip("pandas")
    text = (PROJECT / page).read_text().split("## Tables")[-1]
    code = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
