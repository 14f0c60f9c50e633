"""The estimators as parts of a process: memory, threads, signals, forks and pickles."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gputrain
from gputrain import _library

X = np.random.default_rng(0).normal(size=(300, 4))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)


def test_a_grid_search_in_two_processes_agrees_with_scikit_learn():
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.SVC()), {"svc__C": [0.01, 10]}, cv=2, n_jobs=jobs).fit(X, Y)
        for module, jobs in ((gputrain, 2), (svm, 1))
    )
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.005)


def test_an_unpickled_model_serves_many_threads():
    model = gputrain.SVC().fit(X, Y)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.concatenate(list(pool.map(copy.predict, np.split(X, 100)))), model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", [gputrain.SVC(), gputrain.SGDClassifier()])
def test_contiguous_rows_are_not_copied(estimator, dtype):
    y = np.arange(4000) % 2
    rows = (np.tile(np.random.default_rng(1).normal(size=(20, 200)), (200, 1)) + 5 * y[:, None]).astype(dtype)
    rows.flags.writeable = False
    tracemalloc.start()
    try:
        assert_array_equal(estimator.fit(rows, y).predict(rows), y)
        assert tracemalloc.get_traced_memory()[1] < rows.nbytes / 2
    finally:
        tracemalloc.stop()


def test_ctrl_c_ends_a_fit_and_keeps_the_last_model(press_ctrl_c):
    model = gputrain.SVC(C=1e5).fit(X, Y)
    before = model.predict(X)
    noise = np.random.default_rng(2).normal(size=(200_000, 5))  # It would take hours.
    press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        model.fit(noise, np.arange(len(noise)) % 2)
    assert_array_equal(model.predict(X), before)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_pool_raises_and_does_not_hang():
    kernel_model, linear_model = gputrain.SVC().fit(X, Y), gputrain.SGDClassifier().fit(X, Y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for method, arguments in (kernel_model.predict, (X,)), (gputrain.SVC().fit, (X, Y)):
            with pytest.raises(RuntimeError, match="forked"):
                pool.apply_async(method, arguments).get(60)
        assert_array_equal(pool.apply_async(linear_model.predict, (X,)).get(60), linear_model.predict(X))


@pytest.mark.parametrize("kind", [gputrain.SVC, gputrain.SGDClassifier])
def test_only_verbose_writes(kind, capfd):
    kind().fit(X, Y)
    assert capfd.readouterr() == ("", "")
    kind(verbose=True).fit(X, Y)
    assert "trained in" in capfd.readouterr().err


def test_a_model_is_freed_with_its_estimator():
    model = gputrain.SVC().fit(X, Y)
    number = model._model.number
    del model
    with pytest.raises(ValueError, match="has been freed"):
        _library.call("model.write", {"Model": number})


@pytest.mark.parametrize(
    ("function", "request_", "message"),
    [
        ("svm.fly", {}, "no function"),
        ("svm.fit", {"Typo": 1}, "unknown field"),
        ("svm.fit", {"X": {"Rows": 301, "Columns": 4, "Values": X}}, "do not make 301 rows"),
        ("svm.fit", {"X": {"Rows": 300, "Columns": 4, "Values": X}, "Y": Y}, "must hold float64"),
        ("model.read", {"File": b"no model"}, "not a gputrain"),
    ],
)
def test_a_bad_request_is_an_exception(function, request_, message):
    with pytest.raises(ValueError, match=message):
        _library.call(function, request_)
