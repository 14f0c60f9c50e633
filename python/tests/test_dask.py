"""gputrain.dask on a cluster of two worker processes, beside one process and scikit-learn."""

import contextlib
import gc
import os
import pickle
import signal
import time

import numpy as np
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import gputrain

distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")

import dask  # noqa: E402
import dask.array as da  # noqa: E402

import gputrain.dask  # noqa: E402
from gputrain.dask import _fit, _tune  # noqa: E402

UNEVEN = (9000, 0, 1, 14000, 2999, 0, 4000)
ROWS = sum(UNEVEN)


@pytest.fixture(scope="module", autouse=True)
def client():
    # Without a dashboard, the scheduler still has a few pages, which would be on every interface.
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),  # for a killed worker to start again
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def seeded():
    """An estimator without a random_state draws its seed, and so its sample, from NumPy's global generator."""
    np.random.seed(0)


def ridge(rows=ROWS, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + random.normal(0, 0.5, rows)


def by_class(X, y):
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def split(X, y, lengths=UNEVEN):
    return da.from_array(X, chunks=(lengths, -1), asarray=False), da.from_array(y, chunks=(lengths,))


LOSSES = {
    "hinge": lambda s, y: np.maximum(0, 1 - y * s),
    "squared_hinge": lambda s, y: np.maximum(0, 1 - y * s) ** 2,
    "log_loss": lambda s, y: np.logaddexp(0, -y * s),
    "modified_huber": lambda s, y: np.where(y * s < -1, -4 * y * s, np.maximum(0, 1 - y * s) ** 2),
    "squared_error": lambda s, y: (s - y) ** 2 / 2,
    "huber": lambda s, y: np.where(abs(s - y) < 0.1, (s - y) ** 2 / 2, 0.1 * abs(s - y) - 0.005),
    "epsilon_insensitive": lambda s, y: np.maximum(0, abs(s - y) - 0.1),
    "squared_epsilon_insensitive": lambda s, y: np.maximum(0, abs(s - y) - 0.1) ** 2,
}


def objective(model, X, y):
    """H, from the model's attributes alone."""
    if model.kernel == "linear":
        weights = np.atleast_2d(model.coef_)
        ratio = {"l1": 1, "elasticnet": model.l1_ratio}.get(model.penalty, 0)
        penalty = ratio * abs(weights).sum() + (1 - ratio) * (weights**2).sum() / 2 if model.penalty else 0
    else:
        weights, landmarks = model.dual_coef_, model.landmarks_
        X = rbf_kernel(X, landmarks, gamma=model._gamma)
        penalty = np.sum(weights @ rbf_kernel(landmarks, gamma=model._gamma) * weights) / 2
    y = y[:, None]
    if hasattr(model, "classes_"):
        y = np.where(y == model.classes_[-len(weights) :], 1, -1)
    return LOSSES[model.loss](X @ weights.T + model.intercept_, y).sum(axis=1).mean() + model.alpha * penalty


@pytest.mark.parametrize(
    ("loss", "penalty", "classes"),
    [
        ("hinge", "l2", 2),
        ("hinge", "l1", 3),
        ("log_loss", "elasticnet", 3),
        ("squared_hinge", None, 2),
        ("modified_huber", "l2", 2),
        ("squared_error", "l1", 0),
        ("huber", "l2", 0),
        ("epsilon_insensitive", "l2", 0),
        ("squared_epsilon_insensitive", "elasticnet", 0),
    ],
)
def test_a_linear_model_reaches_the_optimum_of_one_process(loss, penalty, classes):
    X, y = ridge()
    X, y = by_class(X, np.digitize(y, [0, 1][: classes - 1]) if classes else y)
    name, parameters = "SGDClassifier" if classes else "SGDRegressor", {"penalty": penalty, "alpha": 0.003}
    fitted = getattr(gputrain.dask, name)(loss, **parameters).fit(*split(X, y))
    alone = getattr(gputrain, name)(loss, tol=1e-5, **parameters).fit(X, y)
    assert objective(fitted, X, y) == pytest.approx(objective(alone, X, y), rel=1e-3)
    most_rounds = 80 if (loss, penalty) == ("hinge", "l1") else 30  # Kinks in both take about 45, and the others 10.
    assert fitted.traffic_.rounds < most_rounds and fitted.traffic_.sample_rows < ROWS


def test_the_lasso_has_the_zeros_of_scikit_learn():
    X, y = ridge()
    fitted = gputrain.dask.SGDRegressor(penalty="l1", alpha=0.05, tol=1e-6).fit(*split(X, y))
    expected = linear_model.Lasso(alpha=0.05).fit(X, y).coef_
    np.testing.assert_array_equal(fitted.coef_ == 0, expected == 0)
    np.testing.assert_allclose(fitted.coef_, expected, atol=1e-3)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_wide_sparse_rows(penalty):
    random = np.random.default_rng(1)
    X = scipy.sparse.random(6000, 3000, 0.005, "csr", random_state=1)
    y = X @ random.standard_normal(3000) > random.logistic(size=6000) / 2
    parameters = {"loss": "log_loss", "penalty": penalty}
    fitted = gputrain.dask.SGDClassifier(**parameters).fit(*split(X, y, (100, 5000, 900)))
    alone = gputrain.SGDClassifier(tol=1e-5, **parameters).fit(X, y)
    assert objective(fitted, X, y) == pytest.approx(objective(alone, X, y), rel=1e-3)


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "squared_error"])
def test_one_process_gains_nothing_on_the_same_landmarks(loss):
    X, y = ridge()
    name, y = ("SGDRegressor", y + 100) if loss == "squared_error" else ("SGDClassifier", np.where(y > 0, "up", "down"))
    X, y = by_class(X, y)
    fitted = getattr(gputrain.dask, name)(loss, kernel="rbf", landmarks=64, random_state=0).fit(*split(X, y))
    alone = fitted.to_local().set_params(warm_start=True, tol=1e-5).fit(X, y)
    np.testing.assert_array_equal(alone.landmarks_, fitted.landmarks_)
    assert fitted._gamma == pytest.approx(1 / (X.shape[1] * X.var()))
    assert objective(fitted, X, y) == pytest.approx(objective(alone, X, y), rel=1e-3)
    assert fitted.traffic_.rounds < 50 and fitted.traffic_.sample_rows < ROWS


def test_weights_and_labels_need_not_be_cut_as_the_rows_are():
    X, y = ridge()
    X, y = by_class(X, np.digitize(y, [0, 2]))
    weights = np.random.default_rng(2).integers(0, 3, ROWS) * (np.arange(ROWS) >= 9000)
    parameters = {"loss": "log_loss", "class_weight": "balanced", "alpha": 0.01, "tol": 1e-7}
    rows, labels = da.from_array(X, chunks=(UNEVEN, 4)), da.from_array(y, chunks=7001)
    fitted = gputrain.dask.SGDClassifier(**parameters).fit(rows, labels, sample_weight=weights)
    alone = gputrain.SGDClassifier(**parameters).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(fitted.coef_, alone.coef_, atol=2e-3)
    assert fitted.score(rows, labels, weights) == pytest.approx(fitted.to_local().score(X, y, weights))


def test_scaling_comes_from_all_partitions():
    X, y = ridge()
    X[-1, 0] = 3000  # It is most of its column's variance.
    fitted = gputrain.dask.SGDRegressor(scale="standard", alpha=0.5, tol=1e-8).fit(*split(X, y))
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = linear_model.Ridge(alpha=0.5 * ROWS).fit(scaled, y)
    np.testing.assert_allclose(fitted.to_local().predict(X), expected.predict(scaled), atol=1e-2)
    assert fitted.score(*split(X, y)) == pytest.approx(expected.score(scaled, y), abs=1e-4)


def shop(rows=70_000):
    random = np.random.default_rng(3)
    table = pd.DataFrame({"price": random.normal(5000, 900, rows), "city": random.choice(["Oslo", "Lima"], rows)})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 800, rows), "D")
    merit = (table.price - 5000) / 900 + (table.city == "Oslo") + random.normal(0, 0.5, rows)
    table["sold"] = np.where(merit > 0, "yes", "no")
    table.loc[::50, "price"] = np.nan
    table.loc[[5, 6], "price"] = 1e9
    table.loc[rows - 40 :, "city"] = [f"town {i}" for i in range(40)]
    return table.sort_values("sold").reset_index(drop=True)


def test_a_table_is_encoded_as_train_does():
    table = shop()
    frame = dd.from_pandas(table, npartitions=5)
    fitted = gputrain.dask.SGDClassifier("log_loss", alpha=1e-3, tol=1e-7).fit(frame, "sold")
    alone = gputrain.train(table, "sold", solver="sgd", lambda_=5e-4, tol=1e-8)
    probabilities = fitted.predict_proba(frame).compute()
    np.testing.assert_allclose(probabilities, alone.predict_proba(table), atol=2e-3)
    plain = pickle.loads(pickle.dumps(fitted.to_local()))
    assert type(plain) is gputrain.SGDClassifier
    assert list(plain.predict(table)) == list(fitted.predict(frame).compute())


def test_a_frame_of_numbers_gives_the_plain_estimator():
    X, y = ridge(2000)
    table = pd.DataFrame(10 * X, columns=list("abcdef")).assign(y=y)
    frame = dd.from_pandas(table, npartitions=3)
    estimator = gputrain.dask.SGDRegressor(alpha=5, tol=1e-8)
    assert repr(clone(estimator)) == "SGDRegressor(alpha=5, tol=1e-08)"
    expected = linear_model.Ridge(alpha=5 * 2000).fit(10 * X, y)
    np.testing.assert_allclose(estimator.fit(frame, "y").coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(estimator.predict(frame).compute(), expected.predict(10 * X), atol=1e-3)


def keyed_table():
    X, _ = ridge(4000, 4)
    return pd.DataFrame(X, columns=list("abcd")).assign(y=X[:, 0] > 0, key=np.arange(4000) % 50)


def test_labels_stay_with_rows_that_dask_shuffles():
    table = keyed_table()
    shuffled = dd.from_pandas(table, npartitions=8).shuffle("key", shuffle_method="disk")  # Each run has its own order.
    rows, weights = shuffled[list("abcd")], shuffled.key + 1
    for arguments in (shuffled[list("abcdy")], "y"), (rows, shuffled.y):
        fitted = gputrain.dask.SGDClassifier().fit(*arguments, weights)
        assert fitted.score(table, "y") > 0.95
        assert fitted.score(shuffled, "y") == pytest.approx(fitted.score(table, "y"))
    assert gputrain.dask.tune(rows, shuffled.y, kernel="linear", costs=[1]).report["accuracy"] > 0.95


@pytest.mark.parametrize("method", ["p2p", "tasks", "disk"])
def test_arrays_from_a_shuffled_frame_line_up_or_are_refused(method):
    table = keyed_table()
    shuffled = dd.from_pandas(table, npartitions=8).shuffle("key", shuffle_method=method)
    rows = shuffled[list("abcd")]
    if method == "disk":
        for X, y in (rows.values, shuffled.y.values), (rows, shuffled.y.values), (rows, shuffled.y.compute()):
            with pytest.raises(ValueError, match="persist the data frame"):
                gputrain.dask.SGDClassifier().fit(X, y)
            with pytest.raises(ValueError, match="persist the data frame"):
                gputrain.dask.tune(X, y)
        shuffled = shuffled.persist()
    fitted = gputrain.dask.SGDClassifier().fit(shuffled[list("abcd")].values, shuffled.y.values)
    assert fitted.score(table[list("abcd")].values, table.y) > 0.95


def test_learned_scaling_finds_the_columns_that_matter():
    X, y = ridge(columns=20)
    estimator = gputrain.dask.SGDClassifier("log_loss", kernel="rbf", landmarks=128, alpha=1e-5, random_state=0)
    rows = split(X, y > 0)
    learned = clone(estimator).set_params(scale="learned").fit(*rows)
    assert learned.score(*rows) > estimator.fit(*rows).score(*rows) + 0.03


def test_warm_start_goes_on_from_the_last_fit():
    X, y = ridge()
    rows = split(X, y)
    fitted = gputrain.dask.SGDRegressor(kernel="rbf", landmarks=32, warm_start=True).fit(*rows)
    landmarks, before = fitted.landmarks_, objective(fitted, X, y)
    np.testing.assert_array_equal(fitted.fit(*rows).landmarks_, landmarks)
    assert objective(fitted, X, y) <= before * (1 + 1e-6)


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
def test_predict_maps_any_model_over_partitions(method):
    X, y = ridge(300)
    y = np.array(["a", "b", "c", "d"])[np.digitize(y, [-1, 0, 1])]
    rows = da.from_array(X, chunks=((100, 0, 200), 3))
    for model in gputrain.train(X, y, probability=True), gputrain.SGDClassifier("log_loss").fit(X, y):
        predictions, expected = gputrain.dask.predict(model, rows, method), getattr(model, method)(X)
        assert predictions.shape == expected.shape
        if method == "predict":
            np.testing.assert_array_equal(predictions.compute(), expected)
        else:
            np.testing.assert_allclose(predictions.compute(), expected, atol=1e-4)


def test_partitions_stay_where_they_are(client):
    def bytes_sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    X = da.random.default_rng(0).standard_normal((800_000, 6), chunks=(100_000, 6))
    rows = client.persist([X, X[:, 0] * X[:, 1] > 0], workers=[min(client.nthreads())])  # The other worker is idle.
    distributed.wait(rows)
    before = bytes_sent()
    gputrain.dask.SGDClassifier(kernel="rbf", landmarks=64).fit(*rows)
    assert 0 < bytes_sent() - before < X.blocks[0].nbytes  # The sample is a sixth of that.
    assert_workers_become_free(client)
    assert {future.status for future in distributed.futures_of(rows)} == {"finished"}
    assert rows[1].sum().compute() > 0


def open_calls(client):
    return sum(client.run(lambda: len(__import__("gputrain._library")._library._running)).values())


def wait_until(condition):
    """It counts its tries and reads no clock, so a slow machine gets more time."""
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("the cluster did not reach the awaited state")


def assert_workers_become_free(client):
    wait_until(lambda: open_calls(client) == 0 and not any(client.processing().values()))


@pytest.fixture
def without_garbage_collection(client):
    """An idle worker collects none, so the freeing of its rows must not wait for that."""
    client.run(gc.disable)
    yield
    client.run(gc.enable)


def processes(client):
    return set(client.run(os.getpid).values())


@contextlib.contextmanager
def before_reply(monkeypatch, replier, number, action):
    """Act once, when the library asks its question of some number."""
    reply, count = replier.__call__, iter(range(1, 10**6))

    def counting(self, question):
        if next(count) == number:
            action()
        return reply(self, question)

    with monkeypatch.context() as patch:
        patch.setattr(replier, "__call__", counting)
        yield
    assert next(count) > number


def kill_a_busy_worker(client):
    """Make a worker's process die in the middle of its next task of gputrain's."""

    def arm():
        import gputrain._library

        gputrain._library.Service.answer = lambda *_: signal.raise_signal(signal.SIGKILL)

    held = client.has_what()
    client.run(arm, workers=[max(held, key=lambda worker: len(held[worker]))])


def test_a_dead_worker_changes_no_fit(client, monkeypatch):
    X, y = ridge()
    estimator = gputrain.dask.SGDClassifier(kernel="rbf", landmarks=64, random_state=0)
    rows, workers = split(X, y > 0, (1500,) * 20), processes(client)
    expected = clone(estimator).fit(*rows)
    with before_reply(monkeypatch, _fit.Rounds, 4, lambda: kill_a_busy_worker(client)):
        estimator.fit(*rows)
    client.wait_for_workers(2, timeout=600)
    assert processes(client) != workers
    np.testing.assert_array_equal(estimator.dual_coef_, expected.dual_coef_)
    assert_workers_become_free(client)


def outcome(model):
    return {
        key: model.report.get(key) for key in ("candidates", "kernel", "scale", "cost", "gamma", "accuracy", "rmse")
    }


def test_tune_has_the_winner_of_one_machine_though_a_worker_dies(client, monkeypatch):
    X, y = ridge(300)
    workers = processes(client)
    with before_reply(monkeypatch, _tune._Dealer, 5, lambda: kill_a_busy_worker(client)):
        dealt = gputrain.dask.tune(*split(X, y > 0, (100, 200)), kernel="rbf")
    client.wait_for_workers(2, timeout=600)
    alone = gputrain.tune(X, y > 0, kernel="rbf")
    assert processes(client) != workers
    assert outcome(dealt) == outcome(alone)
    np.testing.assert_allclose(dealt.decision_function(X), alone.decision_function(X), atol=1e-6)
    assert_workers_become_free(client)


def test_tune_scores_a_grid_on_every_worker(client, tmp_path, monkeypatch):
    table = shop(400)
    options = {"costs": [0.5, 2, 8], "gammas": [0.1, 1], "scale": "auto", "folds": 3}
    hand_out, used = _tune._Dealer._hand_out, set()

    def noting(dealer, worker):
        used.add(worker)
        hand_out(dealer, worker)

    monkeypatch.setattr(_tune._Dealer, "_hand_out", noting)
    gputrain.dask.tune(table, "sold", results=tmp_path / "dealt.csv", **options)
    gputrain.tune(table, "sold", results=tmp_path / "alone.csv", **options)
    dealt, alone = (sorted((tmp_path / name).read_text().splitlines()) for name in ("dealt.csv", "alone.csv"))
    assert dealt == alone
    assert used == set(client.nthreads())


@pytest.mark.usefixtures("without_garbage_collection")
def test_an_interrupt_frees_the_workers(client, monkeypatch):
    def interrupt_busy_workers():
        wait_until(lambda: open_calls(client) >= 2)
        signal.raise_signal(signal.SIGINT)

    X, y = ridge(100_000)
    with before_reply(monkeypatch, _tune._Dealer, 2, interrupt_busy_workers), pytest.raises(KeyboardInterrupt):
        gputrain.dask.tune(X, y > 0, costs=[1e5, 1e6], gammas=[1], scale="none")  # Each fit would take many minutes.
    assert_workers_become_free(client)

    estimator = gputrain.dask.SGDClassifier()
    with before_reply(monkeypatch, _fit.Rounds, 3, interrupt_busy_workers), pytest.raises(KeyboardInterrupt):
        estimator.fit(*split(X, y > 0, (50_000, 50_000)))
    assert not hasattr(estimator, "classes_")
    assert_workers_become_free(client)


@pytest.mark.usefixtures("without_garbage_collection")
def test_errors_name_their_cause(client):
    X, y = ridge()

    def unreadable(_):
        raise OSError("the disk is gone")

    rows, labels = split(X, y > 0)
    with pytest.raises(OSError, match="the disk is gone"):
        gputrain.dask.SGDClassifier().fit(rows.map_blocks(unreadable, meta=X[:0]), labels)
    with pytest.raises(ValueError, match=r"every step takes all rows.*learning_rate"):
        gputrain.dask.SGDClassifier(learning_rate="constant").fit(rows, labels)
    with pytest.raises(ValueError, match=r"in partition \d: .*gpu:99"):
        gputrain.dask.SGDClassifier(device="gpu:99").fit(rows, labels)
    with pytest.raises(ValueError, match="X has 30000 rows, but y has 29999"):
        gputrain.dask.SGDClassifier().fit(rows, labels[1:])
    with pytest.raises(ValueError, match="Unknown label type"):
        gputrain.dask.SGDClassifier().fit(*split(X, y))
    with pytest.raises(TypeError, match="must be a Dask array"):
        gputrain.dask.SGDClassifier().fit(X, y > 0)
    with pytest.raises(ValueError, match="sample_weight must have a value for each row"):
        gputrain.dask.SGDClassifier().fit(rows, labels, 2)
    X, y = ridge(400_000, 4)
    X[190_000, 2] = np.nan  # It is not in the sample, and its worker has opened other partitions when it is found.
    with pytest.raises(ValueError, match=r"in partition 9: .*X contains NaN"):
        gputrain.dask.SGDClassifier(random_state=0).fit(*split(X.astype("float32"), y > 0, (20_000,) * 20))
    assert_workers_become_free(client)
