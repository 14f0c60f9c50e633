"""The estimators against scikit-learn's rules for estimators."""

import inspect

import pytest
from sklearn import linear_model, svm
from sklearn.utils.estimator_checks import parametrize_with_checks

import gputrain

ORIGINALS = [svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM]
ORIGINALS += [linear_model.SGDClassifier, linear_model.SGDRegressor]


def expected_failures(estimator):
    """Return those of the checks that scikit-learn's own estimator is expected to fail, which ours fails too."""
    reason = "the two fits agree to the tolerance alone, and gamma='scale' and alpha count rows and not weights"
    failures = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    if isinstance(estimator, svm.NuSVC):
        failures["check_class_weight_classifiers"] = "its class weights leave nu infeasible"
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [getattr(gputrain, original.__name__)() for original in ORIGINALS], expected_failed_checks=expected_failures
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("original", ORIGINALS)
def test_parameters_and_defaults_are_those_of_scikit_learn(original):
    ours = inspect.signature(getattr(gputrain, original.__name__)).parameters
    theirs = inspect.signature(original).parameters
    for name, parameter in theirs.items():
        if (name, parameter.default) != ("eta0", 0):  # SGDClassifier's unused default before version 1.8
            assert (ours[name].default, ours[name].kind) == (parameter.default, parameter.kind)
    assert set(ours) - set(theirs) <= {"device", "kernel", "gamma", "landmarks", "probability"}
