"""Whether one kernel really beats another, by repeated nested cross-validation."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import check_random_state, get_tags, indexable

from ..kernels import Kernel
from ..kernels.validation import checked_number
from ..models._classes import encode_classes
from ..models.kernel_ridge import KernelRidgeCV
from ..models.svc import SVC
from .auto import AutoClassifier, AutoRegressor
from .auto_base import AutoModel
from .comparison import Comparison
from .engine import Fold, Outcome, evaluate, report_failures
from .families import Family
from .paths import Setting
from .scoring import Scoring, one_scorer
from .search import KernelSearchCV
from .splits import ShuffledFolds, check_folds, folds_of, is_time_ordered, sampling_ranks

DEFAULT_KERNELS = (
    "gaussian",
    "exponential",
    "polynomial",
    "aw1-gaussian",
    "aw1-triangular",
    "aw2-gaussian",
    "aw2-triangular",
)
_TINY_ROWS = 350  # an Auto estimator decides for itself whether threads pay on so few
_SURELY_CLASSES, _SURELY_AMOUNTS = 20, 100  # distinct whole numbers in y


def compare(
    X: Any,
    y: Any,
    kernels: Any = None,
    *,
    estimator: Any = None,
    task: str | None = None,
    cv: Any = 5,
    repeats: int = 3,
    inner_cv: Any = 3,
    groups: Any = None,
    scoring: Any = None,
    confidence: float = 0.95,
    max_rows: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Comparison:
    """Tune each kernel inside each training fold, and score it on the rows held out.

    Parameters
    ----------
    kernels : a list of kernels, or a dict from your own names to kernels, grids or estimators.
        A kernel is tuned as by the Auto estimators, on raw tables too, but with no learned
        weights and no blend. A grid is searched over `estimator`, on X as it is. An estimator is
        fitted as it is. Differences are from the first entry.
    estimator : what the grids are for; by default `SVC()` or `KernelRidgeCV()`.
    task : "classification" or "regression", where y leaves that open.
    cv : the number of shuffled outer folds, made `repeats` times; or a splitter or list of splits.
    inner_cv : the number of folds for tuning, which keep the outer folds' groups or time order;
        or a splitter.
    groups : rows of one group are held out together.
    scoring : one scikit-learn scorer; by default accuracy or R2.
    max_rows : use at most this many training rows, and as many test rows, in each fold.
    n_jobs : as for `KernelSearchCV`.
    """
    if not 0 < checked_number("confidence", confidence) < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, got {confidence!r}.")
    X, y, groups = indexable(X, np.asarray(y), groups)
    classify = _is_classification(y, task, estimator)
    seed = int(check_random_state(random_state).randint(2**31))
    if isinstance(cv, Integral):
        cv = ShuffledFolds(int(cv), repeats, classify, seed)
    folds = folds_of(cv, X, y, groups, classify)
    check_folds(folds, groups)
    if len(folds) < 2:
        raise ValueError("An interval needs at least two folds, and cv gave one.")
    if max_rows is not None:
        folds = _limited(folds, y, classify, int(checked_number("max_rows", max_rows, 1)), seed)
    if isinstance(inner_cv, Integral):
        shuffled = ShuffledFolds(int(inner_cv), 1, classify, seed)
        inner_cv = TimeSeriesSplit(inner_cv) if is_time_ordered(folds) else shuffled

    contenders = {
        name: _contender(entry, estimator, classify, inner_cv, scoring, seed)
        for name, entry in _named(kernels).items()
    }
    pairwise = {get_tags(contender).input_tags.pairwise for contender in contenders.values()}
    if len(pairwise) > 1:
        raise ValueError(
            "X is either rows or a precomputed kernel, so the entries cannot mix them."
        )
    trivial = DummyClassifier() if classify else DummyRegressor()
    metric = ("accuracy" if classify else "r2") if scoring is None else scoring
    job = Scoring(X, y, metric, one_scorer(metric), groups=groups, pairwise=pairwise.pop())
    paths = [[Setting(model)] for model in (*contenders.values(), trivial)]
    automatic = all(isinstance(model, AutoModel) for model in contenders.values())
    tiny = automatic and max(len(fold.train) for fold in folds) <= _TINY_ROWS
    *outcomes, baseline = evaluate(job, folds, paths, n_jobs=n_jobs, tiny=tiny)
    report_failures(outcomes)

    records = [
        {"kernel": name, "split": split, **_record(outcome)}
        for name, row in zip(contenders, outcomes, strict=True)
        for split, outcome in enumerate(row)
    ]
    return Comparison(
        pd.DataFrame(records),
        metric if isinstance(metric, str) else getattr(metric, "__name__", "score"),
        float(np.mean([_record(outcome)["score"] for outcome in baseline])),
        float(np.mean([len(fold.test) / len(fold.train) for fold in folds])),
        confidence,
    )


def _is_classification(y: np.ndarray, task: str | None, estimator: Any) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f'task must be "classification" or "regression", got {task!r}.')
    if not y.ndim or pd.isna(y).any():
        raise ValueError("y needs a value for every row.")
    if task or estimator is not None:
        return task == "classification" if task else is_classifier(estimator)
    if y.dtype.kind not in "iuf":
        return True
    distinct = len(np.unique(y))
    if y.size > len(y) or (y % 1).any() or distinct > min(_SURELY_AMOUNTS, len(y) / 2):
        return False
    if distinct > _SURELY_CLASSES:
        raise ValueError(
            f"y holds {distinct} distinct whole numbers, which may be classes or amounts: pass "
            'task="classification" or task="regression".'
        )
    return True


def _limited(folds: list[Fold], y: np.ndarray, classify: bool, count: int, seed: int) -> list[Fold]:
    rng = np.random.default_rng(seed)
    labels = encode_classes(y, np.ones(len(y)))[1] if classify else None
    ranks = sampling_ranks(len(y), labels, rng)
    return [
        Fold(
            np.sort(train[np.argsort(ranks[train])[:count]]), np.sort(rng.permutation(test)[:count])
        )
        for train, test in folds
    ]


def _named(kernels: Any) -> Mapping[str, Any]:
    kernels = DEFAULT_KERNELS if kernels is None else kernels
    if not isinstance(kernels, Mapping):
        listed = kernels if isinstance(kernels, list | tuple) else [kernels]
        kernels = {Family.of(kernel).name: kernel for kernel in listed}
        if len(kernels) < len(listed):
            raise ValueError("Two kernels have the same name: pass a dict with a name for each.")
    if not kernels:
        raise ValueError("kernels is empty.")
    return kernels


def _contender(entry: Any, estimator: Any, classify: bool, cv: Any, scoring: Any, seed: int) -> Any:
    """An estimator that does all its tuning on the rows that it is fitted to."""
    if isinstance(entry, Mapping | list):
        if estimator is None:
            estimator = SVC() if classify else KernelRidgeCV()
        return KernelSearchCV(estimator, entry, cv=cv, scoring=scoring)
    if hasattr(entry, "fit") and not isinstance(entry, Kernel):
        return entry
    if estimator is not None:
        raise ValueError(f"With estimator=, give a grid such as {{'kernel': [{entry!r}], ...}}.")
    Family.of(entry)  # refuses an unknown kernel before any work
    auto = AutoClassifier if classify else AutoRegressor
    scoring = None if scoring in ("accuracy", "r2") else scoring
    options: dict[str, Any] = {"blend": False, "learn_weights": False, "random_state": seed}
    return auto([entry], cv=cv, scoring=scoring, **options)


def _record(outcome: Outcome) -> dict[str, Any]:
    score, params = (np.nan, None) if outcome.error else (outcome.value.test, outcome.value.chosen)
    return {"score": score, "params": params, "seconds": outcome.seconds}
