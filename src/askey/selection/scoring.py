"""The engine's job for any scikit-learn estimator: fit it on a fold, and score it."""

import time
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..models._svm import SupportVectorModel
from ..models.svc import PairwiseClassifier
from .engine import Fold, take
from .sharing import SharedFits

_PENALTIES = ("C", "nu")  # the SVM parameters that change neither the kernel nor its matrix


class Scores(NamedTuple):
    """`test` and `train` are numbers or, for several metrics, dicts of them."""

    test: Any
    train: Any
    score_seconds: float
    chosen: Any  # the estimator's `best_params_`, if it tunes itself


class Setting(NamedTuple):
    """An unfitted `model` after a pipeline's `head`. Equal keys mean equal parts."""

    model: Any
    head: Pipeline | None = None
    name: str = ""  # of the model's step
    head_key: Hashable = None
    model_key: Hashable = None  # of an SVM, apart from its penalty


def plan_paths(
    estimator: Any, candidates: list[dict[str, Any]], split_pipelines: bool
) -> list[dict[int, Setting]]:
    """The candidates by their numbers, in paths: an SVM's rising values of C, or single ones."""
    prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    paths: dict[Hashable, dict[int, Setting]] = {}
    built: dict[Hashable, Any] = {}
    for number, params in enumerate(candidates):
        others = dict(params)
        penalty = {
            name: others.pop(prefix + name) for name in _PENALTIES if prefix + name in params
        }
        key = _key(others)
        if key not in built:
            whole = with_params(estimator, others)
            built[key] = _split(whole) if split_pipelines else (None, whole)
        head, model = built[key]
        if isinstance(model, SupportVectorModel) and penalty.keys() <= vars(model).keys():
            model = copy(model)  # cloning takes as long as a small fit
            for name, value in penalty.items():
                setattr(model, name, value)
            head_key = _key({k: v for k, v in others.items() if not k.startswith(prefix)})
            paths.setdefault(key, {})[number] = Setting(model, head, prefix[:-2], head_key, key)
        else:
            paths[number] = {number: Setting(with_params(estimator, params))}
    return [dict(sorted(path.items(), key=_by_penalty)) for path in paths.values()]


def with_params(estimator: Any, params: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def _key(params: dict[str, Any]) -> Any:
    """Equal for equal numbers and strings, and for the very same other objects."""
    return tuple(
        (name, type(value), value if isinstance(value, Real | str) else id(value))
        for name, value in sorted(params.items())
    )


def _split(estimator: Any) -> tuple[Pipeline | None, Any]:
    if type(estimator) is Pipeline and not get_tags(estimator).input_tags.pairwise:
        return estimator[:-1] if len(estimator) > 1 else None, estimator[-1]
    return None, estimator


def _by_penalty(item: tuple[int, Setting]) -> Any:
    C = getattr(item[1].model, "C", 0)
    return C if isinstance(C, Real) else 0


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

    def __call__(self, fold: Fold) -> "_Trial":
        return _Trial(self, fold)

    def cut(self, params: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
        count = _length(self.X)
        return {k: take(v, rows) if _length(v) == count else v for k, v in params.items()}


def _scores_accuracy(model: Any) -> bool:
    return isinstance(model, PairwiseClassifier) and type(model).score is PairwiseClassifier.score


def _length(data: Any) -> int | None:
    if isinstance(data, list | tuple):
        return len(data)
    return data.shape[0] if len(getattr(data, "shape", ())) else None


class _Trial:
    """Its lists hold the training part and then the test part."""

    def __init__(self, job: Scoring, fold: Fold) -> None:
        self.job, self.fits = job, SharedFits(job.memory)
        self.X = [take(job.X, rows) for rows in fold]
        if job.pairwise:
            self.X = [np.asarray(part)[:, fold.train] for part in self.X]
        self.y = [take(job.y, rows) for rows in fold]
        self.fit_params = job.cut(job.fit_params, fold.train)
        self.groups = {} if job.groups is None else {"groups": take(job.groups, fold.train)}
        self.score_params = [job.cut(job.score_params, rows) for rows in fold]
        self.heads: dict[Hashable, tuple[Pipeline, list[Any]]] = {}

    def __call__(self, setting: Setting) -> Scores:
        head, X = (None, self.X) if setting.head is None else self._through_head(setting)
        if setting.model_key is None:
            grouped = self.groups if has_fit_parameter(setting.model, "groups") else {}
            model = clone(setting.model).fit(X[0], self.y[0], **grouped, **self.fit_params)
        else:
            key = setting.model_key
            model = self.fits.fit(key, setting.model, X[0], self.y[0], **self.fit_params)
        if head is not None and not isinstance(self.job.scoring, str | None):
            model, X = Pipeline([*head.steps, (setting.name, model)]), self.X
        start = time.perf_counter()
        test = self._score(model, X, 1)
        seconds = time.perf_counter() - start
        train = self._score(model, X, 0) if self.job.train_scores else None
        return Scores(test, train, seconds, getattr(model, "best_params_", None))

    def _through_head(self, setting: Setting) -> tuple[Pipeline, list[Any]]:
        if setting.head_key not in self.heads:
            head = clone(setting.head)
            parts = [head.fit_transform(self.X[0], self.y[0]), head.transform(self.X[1])]
            self.heads = {setting.head_key: (head, parts)}
        return self.heads[setting.head_key]

    def _score(self, model: Any, X: list[Any], part: int) -> Any:
        y, params = self.y[part], self.score_params[part]
        accuracy = self.job.scoring is None or self.job.scoring == "accuracy"
        if accuracy and _scores_accuracy(model) and np.ndim(y) == 1:
            # scikit-learn's checks of the labels take longer than a small fit.
            right = np.asarray(model.predict(X[part])) == np.asarray(y)
            return float(np.average(right, weights=params.get("sample_weight")))
        score = self.job.scorer(model, X[part], y, **params)
        return {k: float(v) for k, v in score.items()} if isinstance(score, dict) else float(score)
