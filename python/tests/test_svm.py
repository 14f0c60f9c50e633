"""The SVM estimators against scikit-learn's, which solve the same problems."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import gputrain

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter")

X, PLACES = make_classification(260, 6, n_informative=4, n_classes=4, flip_y=0.05, random_state=0)
WORDS = np.array(["pear", "apple", "quince", "fig"])[PLACES]
VALUES = X[:, 0] * X[:, 1] + X[:, 2]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
TASKS = [
    ("SVC", WORDS),
    ("SVC", PLACES > 1),
    ("NuSVC", WORDS),
    ("SVR", VALUES),
    ("NuSVR", VALUES),
    ("OneClassSVM", None),
]


def dense(values):
    return values.toarray() if scipy.sparse.issparse(values) else values


def scores(model, rows):
    return model.decision_function(rows) if hasattr(model, "decision_function") else model.predict(rows)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize(("name", "y"), TASKS)
def test_attributes_are_those_of_scikit_learn(name, y, form):
    parameters = {"tol": 1e-6} | ({"decision_function_shape": "ovo"} if "SVC" in name else {})
    ours, theirs = (getattr(module, name)(**parameters).fit(form(X), y, WEIGHTS) for module in (gputrain, svm))
    for attribute in (key for key in [*vars(theirs), "n_support_"] if key.endswith("_") and key[0] != "_"):
        got, want = getattr(ours, attribute), getattr(theirs, attribute)
        assert type(got) is type(want), attribute
        got, want = np.asarray(dense(got)), np.asarray(dense(want))
        assert (got.shape, got.dtype) == (want.shape, want.dtype), attribute
        if got.dtype.kind == "f":
            assert_allclose(got, want, rtol=2e-3, atol=2e-3, err_msg=attribute)
        elif attribute != "n_iter_":
            assert_array_equal(got, want, err_msg=attribute)
    for rows in X[:1], X + 0.1:
        assert_allclose(scores(ours, form(rows)), scores(theirs, form(rows)), atol=1e-3)
        assert ours.predict(rows).dtype == theirs.predict(rows).dtype


@pytest.mark.parametrize(
    "parameters",
    [
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
        {"gamma": 0.5, "C": 5, "class_weight": {"fig": 3}, "break_ties": True},
        {"kernel": rbf_kernel, "shrinking": False, "cache_size": 1},
    ],
)
def test_parameters_mean_the_same(parameters):
    ours, theirs = (module.SVC(tol=1e-6, **parameters).fit(X, WORDS) for module in (gputrain, svm))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    if hasattr(theirs, "coef_"):
        assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)


def test_a_worked_example_is_exact():
    model = gputrain.SVC(kernel="linear").fit([[0, 0], [2, 2], [3, 5]], [0, 1, 1])
    assert_allclose([*model.coef_[0], *model.intercept_], [0.5, 0.5, -1], rtol=1e-8)


def test_a_further_kernel_equals_its_precomputed_matrix():
    values = laplacian_kernel(X, gamma=0.3)
    named = gputrain.SVR(kernel="laplacian", gamma=0.3, tol=1e-5).fit(X, VALUES)
    given = gputrain.SVR(kernel="precomputed", tol=1e-5).fit(values, VALUES)
    assert_allclose(named.predict(X), given.predict(values), atol=1e-3)
    assert_allclose(named.predict(X[:1]), given.predict(values[:1]), atol=1e-3)


def test_probabilities_follow_from_probA_and_probB():
    model = gputrain.SVC(probability=True, random_state=0).fit(X, PLACES > 1)
    first = 1 / (1 + np.exp(-model._probA * model.decision_function(X) + model._probB))
    assert_allclose(model.predict_proba(X)[:, 0], first, atol=1e-4)
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)
    assert_array_equal([model.predict(row[None])[0] for row in X], model.predict(X))


def test_copies_of_a_row_keep_within_their_own_bounds():
    rows, y, weights = np.tile(X, (2, 1)), np.tile(PLACES > 1, 2), np.repeat([0.1, 3], len(X))
    model = gputrain.SVC().fit(rows, y, weights)
    assert (abs(model.dual_coef_[0]) <= weights[model.support_] * (1 + 1e-12)).all()
    expansion = rbf_kernel(X, rows[model.support_], gamma=model._gamma) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), expansion, atol=1e-4)


@pytest.mark.parametrize("kind", [gputrain.SVC, gputrain.NuSVC])
def test_a_class_without_weight_keeps_its_column_and_never_wins(kind):
    kept = WORDS != "fig"
    model, without = kind(gamma=0.2).fit(X, WORDS, kept), kind(gamma=0.2).fit(X[kept], WORDS[kept])
    assert model.decision_function(X).shape == (len(X), 4)
    assert_array_equal(model.predict(X), without.predict(X))
    assert_array_equal(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("kind", [gputrain.SVC, gputrain.SVR, gputrain.OneClassSVM])
def test_a_square_kernel_of_the_wrong_size_leaves_no_model(kind):
    model = kind(kernel=rbf_kernel).fit(X, PLACES)
    with pytest.raises(ValueError, match="a column for each of 260 rows"):
        model.set_params(kernel=lambda a, b: np.eye(2)).predict(X)
    with pytest.warns(FitFailedWarning, match=r"\(260, 260\), not \(2, 2\)"):
        model.fit(X, PLACES)  # As in scikit-learn, this returns.
    assert not hasattr(model, "dual_coef_")
    with pytest.raises(NotFittedError):
        model.set_params(kernel=rbf_kernel).predict(X)


def test_max_iter_warns_and_leaves_a_model():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = gputrain.SVC(max_iter=3, probability=True).fit(X, WORDS)
    assert (model.n_iter_.tolist(), model.fit_status_) == ([3] * 6, 1)
    assert model.predict_proba(X).shape == (len(X), 4)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (gputrain.SVC(gamma=0), "gamma must be above 0"),
        (gputrain.SVC(max_iter=0), "max_iter must be"),
        (gputrain.SVC(device="tpu"), "device"),
        (gputrain.SVC(C=np.inf, kernel="linear"), "C=inf"),
        (gputrain.SVC(class_weight={"fig": -1}), "class_weight"),
        (gputrain.SVC(kernel=lambda a, b: a), "kernel must return"),
        (gputrain.NuSVC(nu=0.9, class_weight={"fig": 9}), "fig, .* largest feasible nu"),
    ],
)
def test_errors_name_the_parameter(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X[:100], WORDS[:100])
    assert not hasattr(estimator, "classes_")
