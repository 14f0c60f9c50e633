"""The SGD estimators against scikit-learn's: at the optimum, and step for step."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.datasets import make_circles, make_classification
from sklearn.exceptions import ConvergenceWarning

import gputrain

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(0.5, 1, (400, 5))
VALUES = X @ [1, -2, 0, 0, 0.5] + 1 + RANDOM.normal(size=len(X))
CLASSES = np.digitize(VALUES, [0, 2])
WEIGHTS = RANDOM.integers(0, 3, len(X))


def weights_of(model):
    return np.append(model.coef_, model.intercept_)


def both(name, **parameters):
    return [getattr(module, name)(**parameters) for module in (gputrain, linear_model)]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_the_optimum_is_that_of_the_elastic_net(l1_ratio, fit_intercept):
    parameters = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "tol": 1e-8}
    ours = gputrain.SGDRegressor(penalty="elasticnet", alpha=0.2, random_state=0, **parameters).fit(
        X, VALUES, None, None, WEIGHTS
    )
    # ElasticNet divides the loss by the sum of the weights, and SGD by the number of rows.
    parameters["l1_ratio"] = max(l1_ratio, 1e-5)
    exact = linear_model.ElasticNet(0.2 / WEIGHTS.mean(), **parameters).fit(X, VALUES, WEIGHTS)
    assert_allclose(weights_of(ours), weights_of(exact), atol=2e-3)


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_the_default_fit_is_near_the_exact_one(loss):
    ours = gputrain.SGDClassifier(loss, alpha=1 / len(X), random_state=0).fit(X, VALUES > 0)
    exact = linear_model.LogisticRegression() if loss == "log_loss" else svm.SVC(kernel="linear")
    assert_allclose(weights_of(ours), weights_of(exact.fit(X, VALUES > 0)), atol=0.1)


@pytest.mark.parametrize(
    ("name", "loss", "learning_rate"),
    [
        ("SGDClassifier", "hinge", "optimal"),
        ("SGDClassifier", "log_loss", "constant"),
        ("SGDClassifier", "modified_huber", "invscaling"),
        ("SGDClassifier", "squared_hinge", "adaptive"),
        ("SGDRegressor", "squared_error", "invscaling"),
        ("SGDRegressor", "huber", "constant"),
        ("SGDRegressor", "epsilon_insensitive", "constant"),
        ("SGDRegressor", "squared_epsilon_insensitive", "invscaling"),
    ],
)
def test_partial_fit_takes_the_same_steps(name, loss, learning_rate):
    models = both(name, loss=loss, learning_rate=learning_rate, alpha=0.05, eta0=0.01, shuffle=False)
    y, extra = (CLASSES, {"classes": [0, 1, 2]}) if name == "SGDClassifier" else (VALUES, {})
    rows = X.copy()
    rows[100:300, 1] = 0
    for model in models:
        for part in np.split(np.arange(len(X)), [1, 100, 300]):
            model.partial_fit(rows[part], y[part], **extra)
    ours, theirs = models
    assert (ours.t_, ours.n_iter_, ours.coef_.shape) == (theirs.t_, theirs.n_iter_, theirs.coef_.shape)
    # Ours shrinks the weights within a step, and scikit-learn before it. That shows at the first, long steps.
    assert_allclose(weights_of(ours), weights_of(theirs), atol=0.15 if learning_rate == "optimal" else 1e-3)


def test_partial_fit_remembers_words_that_a_batch_lacks():
    words = scipy.sparse.identity(2000, format="csr")
    model = gputrain.SGDClassifier(random_state=0, alpha=1e-6, learning_rate="constant")
    model.partial_fit(words[:1000], np.arange(1000) % 2, classes=[0, 1])
    first = model.coef_[0, :1000].copy()
    model.partial_fit(words[1000:], np.arange(1000) % 2)
    assert first.all()
    assert_allclose(model.coef_[0, :1000], first, rtol=1e-3)


@pytest.mark.parametrize("penalty", ["l2", None])
@pytest.mark.parametrize(("name", "y"), [("SGDClassifier", CLASSES), ("SGDRegressor", VALUES)])
def test_partial_fit_takes_the_same_steps_on_wide_sparse_rows(name, y, penalty):
    """Most columns are empty in each call. On sparse rows, the intercept steps at a hundredth of the rate."""
    rows = scipy.sparse.random(len(y), 5000, 0.002, "csr", random_state=0)
    models = both(name, loss="squared_error", penalty=penalty, alpha=0.1, learning_rate="constant", shuffle=False)
    for model in models:
        for part in np.split(np.arange(len(y)), 4):
            model.partial_fit(rows[part], y[part], **({"classes": [0, 1, 2]} if y is CLASSES else {}))
    ours, theirs = models
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-3)
    assert_allclose(ours.coef_, theirs.coef_, atol=0.01 * abs(theirs.coef_).max())


@pytest.mark.parametrize(("penalty", "expected"), [("l2", [0.99**10, -2 * 0.99**10]), ("l1", [0.9, -1.9])])
def test_partial_fit_penalises_the_columns_that_it_lacks(penalty, expected):
    rows = scipy.sparse.csr_matrix(np.tile([0.0, 1, 0], (10, 1)))
    model = gputrain.SGDRegressor(penalty=penalty, alpha=0.1, learning_rate="constant", eta0=0.1)
    model.partial_fit(rows, np.ones(10)).coef_[::2] = [1, -2]
    assert_allclose(model.partial_fit(rows, np.ones(10)).coef_[::2], expected, rtol=1e-5)


def test_a_later_partial_fit_checks_what_it_is_given():
    model = gputrain.SGDRegressor().partial_fit(X, VALUES).partial_fit(X, VALUES)
    for rows, y, message in [
        (X * np.nan, VALUES, "X contains NaN"),
        (X, VALUES * np.nan, "y contains NaN"),
        (X[:, 1:], VALUES, "expecting 5 features"),
        (X, VALUES[1:], "inconsistent numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(rows, y)
    with pytest.raises(ValueError, match="cannot change the model's kernel"):
        model.set_params(kernel="rbf").partial_fit(X, VALUES)
    with pytest.raises(ValueError, match="'alpha' parameter"):
        model.set_params(kernel="linear", alpha=-1).partial_fit(X, VALUES)
    assert model.t_ == 2 * len(X) + 1


def test_a_start_for_an_absent_intercept_is_refused():
    with pytest.raises(ValueError, match="needs fit_intercept=True"):
        gputrain.SGDRegressor(fit_intercept=False).fit(X, VALUES, intercept_init=[1])


def test_a_start_is_used_and_left_unchanged():
    best = gputrain.SGDRegressor(random_state=0).fit(X, VALUES)
    start = best.coef_.copy()
    slow = {"learning_rate": "constant", "eta0": 1e-7, "max_iter": 1, "tol": None}
    resumed = gputrain.SGDRegressor(**slow).fit(X, VALUES, start, best.intercept_)
    assert_allclose(weights_of(resumed), weights_of(best), atol=1e-3)
    assert_array_equal(start, best.coef_)
    assert_allclose(best.set_params(warm_start=True, **slow).fit(X, VALUES).coef_, start, atol=1e-3)


def test_a_linear_model_is_its_attributes():
    model = gputrain.SGDClassifier("modified_huber", random_state=0).fit(X.astype(np.float32), CLASSES)
    assert model.coef_.dtype == np.float32
    assert_allclose(model.sparsify().predict_proba(X).sum(axis=1), 1)
    model.intercept_[1] = 1e6
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_a_kernel_model_learns_rings_and_outlives_its_rows(form):
    rows, y = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    given = form(rows)
    model = gputrain.SGDClassifier("log_loss", kernel="rbf", landmarks=40, random_state=0).fit(given, y)
    (given.data if scipy.sparse.issparse(given) else given)[:] = 0
    assert model.score(rows, y) > 0.98
    assert model.landmarks_.shape[0] == model.dual_coef_.shape[1] <= 40
    assert not hasattr(model, "coef_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows), model.predict_proba(rows))
    assert model.partial_fit(rows[:300], y[:300]).score(rows, y) > 0.98
    assert model.set_params(kernel="linear", landmarks=None).fit(rows, y).score(rows, y) < 0.8


def test_partial_fit_of_a_kernel_model_remembers_earlier_rows():
    rows, y = make_circles(3000, noise=0.08, factor=0.5, random_state=0)
    model = gputrain.SGDClassifier(kernel="rbf", landmarks=40, random_state=0)
    with pytest.raises(ValueError, match="at least 40 rows"):
        model.partial_fit(rows[:5], y[:5], classes=[0, 1])
    for part in np.split(np.arange(len(y)), 10):
        model.partial_fit(rows[part], y[part], classes=[0, 1])
    assert model.partial_fit(rows[:30], 1 - y[:30]).score(rows, y) > 0.98


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_partial_fit_of_a_kernel_model_learns_from_later_rows(loss):
    rows, y = make_classification(2000, 6, n_informative=4, n_classes=3, random_state=0)
    model = gputrain.SGDClassifier(loss, kernel="rbf", landmarks=50, random_state=0)
    with pytest.raises(ValueError, match="has none of 2"):
        model.partial_fit(rows[y < 2], y[y < 2], classes=[0, 1, 2])
    first = model.partial_fit(rows[:100], y[:100], classes=[0, 1, 2]).score(rows[1000:], y[1000:])
    assert model.partial_fit(rows[100:1000], y[100:1000]).score(rows[1000:], y[1000:]) > first + 0.03
    assert (model.n_iter_, model.t_) == (1, 1001)

    before = model.dual_coef_
    with pytest.warns(ConvergenceWarning, match="one class"):
        model.partial_fit(rows[y == 0], y[y == 0])
    assert_array_equal(model.dual_coef_, before)
    model.partial_fit(rows[y < 2], y[y < 2])
    assert (model.dual_coef_ != before).any(axis=1).tolist() == [True, True, False]


def test_a_kernel_regression_on_every_row_is_near_svr():
    rows, y = X[:, :2].copy(), np.sin(2 * X[:, 0]) * X[:, 1]
    model = gputrain.SGDRegressor(
        "epsilon_insensitive", alpha=1 / len(X), kernel="rbf", landmarks=len(X), random_state=0
    )
    model.fit(rows, y)
    rows[:] = 0
    assert np.std(model.predict(X[:, :2]) - svm.SVR().fit(X[:, :2], y).predict(X[:, :2])) < 0.02


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert gputrain.SGDClassifier(max_iter=2).fit(X, CLASSES).n_iter_ == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"early_stopping": True}, "early_stopping"),
        ({"average": 10}, "average"),
        ({"loss": "perceptron"}, "loss='perceptron'"),
        ({"landmarks": 10}, "landmarks"),
        ({"kernel": "rbf", "penalty": "l1"}, "penalty='l2'"),
        ({"kernel": "rbf", "fit_intercept": False}, "fit_intercept"),
        ({"kernel": "rbf", "learning_rate": "constant"}, "learning_rate"),
        ({"loss": "squared_error", "learning_rate": "constant", "eta0": 100}, "smaller eta0"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(parameters, message):
    with pytest.raises(ValueError, match=message):
        gputrain.SGDClassifier(**parameters).fit(X, CLASSES)
