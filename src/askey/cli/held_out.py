"""Score one kernel, untuned, on rows that took no part in training."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

import askey

from ..kernels import Kernel
from ..tables import Dataset

_FOLDS = 5
_CROSS_VALIDATE_UP_TO = 2000  # rows; past this one fold is a steady enough estimate
_MOST_CATEGORIES = 100  # the rarer ones share a column
_DENSE_UP_TO = 1000  # LIBSVM features


class HeldOutScore(NamedTuple):
    metric: str
    score: float
    method: str


def score_held_out(data: Dataset, kernel: Kernel) -> HeldOutScore:
    """Accuracy or R2 of the pooled held-out predictions. Scaling is learned inside each fold."""
    X, y = data.features, data.y
    if not isinstance(X, pd.DataFrame) and X.shape[1] <= _DENSE_UP_TO:
        X = pd.DataFrame(X.toarray())
    if data.schema.task == "classification":
        estimator, splitter, metric, scorer = askey.SVC, StratifiedKFold, "accuracy", accuracy_score
        y = data.targets.iloc[:, 0].cat.codes.to_numpy()
        n_folds = min(_FOLDS, np.sort(np.bincount(y))[-2])  # every fold trains on two classes
    else:
        estimator, splitter, metric, scorer = askey.CoefficientRegressor, KFold, "R2", r2_score
        n_folds = min(_FOLDS, len(y) // 2)
    if n_folds < 2:
        raise ValueError("too few rows to hold some out: it takes two classes of two, or four rows")

    folds = list(splitter(n_folds, shuffle=True, random_state=0).split(X, y))
    method = f"{n_folds}-fold cross-validation"
    if len(y) > _CROSS_VALIDATE_UP_TO:
        folds, method = folds[:1], f"{len(folds[0][1]):,} test rows"
    model = make_pipeline(_encoder(X), estimator(kernel=kernel))
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    predicted = [
        clone(model).fit(rows[train], y[train]).predict(rows[test]) for train, test in folds
    ]
    actual = np.concatenate([y[test] for _, test in folds])
    return HeldOutScore(metric, float(scorer(actual, np.concatenate(predicted))), method)


def _encoder(X: Any) -> Any:
    """Standardised numbers and one-hot categories. Sparse rows are scaled and stay sparse."""
    if not isinstance(X, pd.DataFrame):
        return MaxAbsScaler()
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    categories = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_include="category")),
    )
