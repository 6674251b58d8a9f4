"""scikit-learn's estimator checks, on Auto estimators with a short list of kernels."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import askey


@parametrize_with_checks(
    [askey.AutoClassifier("linear", cv=2), askey.AutoRegressor("linear", cv=2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)
