"""The engine's job for any scikit-learn estimator: fit it on a fold, and score it."""

import time
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..arrays import spans, to_host
from ..models._scores import Classifier, Regressor
from .engine import Fold, take
from .paths import Setting
from .sharing import SharedFits

_TRAIN, _TEST = 0, 1  # their places in a fold
_GATHERED_ROWS = 16  # of a precomputed matrix, which stay in the processor's cache


class Scores(NamedTuple):
    """`test` and `train` are numbers or, for several metrics, dicts of them."""

    test: Any
    train: Any
    score_seconds: float
    chosen: Any  # the estimator's `best_params_`, if it tunes itself


@dataclass(frozen=True)
class Scoring:
    """Called with a fold, it gives the trial that turns a `Setting` into `Scores`.

    `scoring` is what `scorer` was made from. Parameters with a value for each row are cut to fit.
    """

    X: Any
    y: Any
    scoring: Any
    scorer: Callable[..., Any]
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    groups: Any = None  # for an estimator whose `fit` takes them
    pairwise: bool = False
    train_scores: bool = False
    memory: float = 2**28
    keeps_distances: bool = True

    def __call__(self, fold: Fold) -> "_Trial":
        return _Trial(self, fold)

    def cut(self, params: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
        count = _length(self.X)
        return {k: take(v, rows) if _length(v) == count else v for k, v in params.items()}

    def rows(self, fold: Fold, part: int) -> Any:
        """A new copy of one part of X."""
        if self.pairwise:
            return _submatrix(self.X, fold[part], fold.train)
        return take(self.X, fold[part])


class _Trial:
    """Its lists hold the training part and then the test part.

    Only askey's SVMs share their rows. Other estimators may work in place, so each gets a copy.
    """

    def __init__(self, job: Scoring, fold: Fold) -> None:
        self.job, self.fold = job, fold
        self.fits = SharedFits(job.memory, job.keeps_distances)
        self.y = [take(job.y, rows) for rows in fold]
        self.fit_params = job.cut(job.fit_params, fold.train)
        self.score_params = [job.cut(job.score_params, rows) for rows in fold]
        self.inputs: dict[Hashable, tuple[Pipeline | None, list[Any]]] = {}

    def __call__(self, setting: Setting) -> Scores:
        fit = self._fit_alone if setting.model_key is None else self._fit_sharing
        model, X = fit(setting)
        start = time.perf_counter()
        test = self._score(model, X, _TEST)
        seconds = time.perf_counter() - start
        train = self._score(model, X, _TRAIN) if self.job.train_scores else None
        return Scores(test, train, seconds, getattr(model, "best_params_", None))

    def _fit_alone(self, setting: Setting) -> tuple[Any, None]:
        params = self.fit_params
        if self.job.groups is not None and has_fit_parameter(setting.model, "groups"):
            params = params | {"groups": take(self.job.groups, self.fold.train)}
        X = self.job.rows(self.fold, _TRAIN)
        return clone(setting.model).fit(X, self.y[_TRAIN], **params), None

    def _fit_sharing(self, setting: Setting) -> tuple[Any, list[Any] | None]:
        """The model to score, and its inputs unless those are the rows as they came."""
        if setting.head_key not in self.inputs:
            self.inputs.clear()
            head, X = None, [self.job.rows(self.fold, part) for part in (_TRAIN, _TEST)]
            if setting.head is not None:
                head = clone(setting.head)
                X = [head.fit_transform(X[_TRAIN], self.y[_TRAIN]), head.transform(X[_TEST])]
            self.inputs[setting.head_key] = head, X
        head, X = self.inputs[setting.head_key]
        key, y = setting.model_key, self.y[_TRAIN]
        model = self.fits.fit(key, setting.model, X[_TRAIN], y, **self.fit_params)
        # A user's scorer may look inside the pipeline, and `fit_transform` need not be `transform`.
        if head is None or (isinstance(self.job.scoring, str | None) and not self.job.train_scores):
            return model, X
        return Pipeline([*head.steps, (setting.name, model)]), None

    def _score(self, model: Any, inputs: list[Any] | None, part: int) -> Any:
        X = self.job.rows(self.fold, part) if inputs is None else inputs[part]
        y, params = self.y[part], self.score_params[part]
        if (score := _usual_score(model, X, y, self.job.scoring, **params)) is None:
            score = self.job.scorer(model, X, *([] if y is None else [y]), **params)
        return {k: float(v) for k, v in score.items()} if isinstance(score, dict) else float(score)


def one_scorer(scoring: Any) -> Any:
    """The scorer that `scoring` names or is. None stays None."""
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must name one metric or be one scorer, got {scoring!r}.")
    return get_scorer(scoring)


def takes_weights(scoring: Any) -> bool:
    """Whether `scoring` can be given `sample_weight`. It warns if not."""
    if not callable(scoring) or "sample_weight" in signature(scoring).parameters:
        return True
    warnings.warn(f"The scorer {scoring!r} takes no sample_weight, so it has none.", stacklevel=5)
    return False


def _usual_score(model: Any, X: Any, y: Any, scoring: Any, sample_weight: Any = None) -> Any:
    """Accuracy or R2 of one of askey's models, or None to leave the score to scikit-learn.

    Its checks of the targets take longer than a small fit.
    """
    if np.ndim(y) != 1:
        return None
    method, y = getattr(type(model), "score", None), np.asarray(to_host(y))
    if method is Classifier.score and scoring in (None, "accuracy"):
        return np.average(to_host(model.predict(X)) == y, weights=sample_weight)
    if method is Regressor.score and scoring in (None, "r2") and y.dtype == float:
        mean = partial(np.average, weights=sample_weight)
        if 0 < (variance := mean((y - mean(y)) ** 2)) < np.inf:
            return 1 - mean((y - to_host(model.predict(X))) ** 2) / variance
    return None


def _submatrix(K: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
    if sparse.issparse(K):
        return K[rows][:, columns]
    K = np.asarray(K)
    part = np.empty((len(rows), len(columns)), K.dtype)
    for span in spans(len(rows), _GATHERED_ROWS):
        K[rows[span]].take(columns, 1, part[span], "wrap")  # the default mode buffers its output
    return part


def _length(data: Any) -> int | None:
    if isinstance(data, list | tuple):
        return len(data)
    return data.shape[0] if len(getattr(data, "shape", ())) else None
