"""A grid's candidates as estimators, grouped so that neighbours can share work on a fold."""

from collections.abc import Hashable
from copy import copy
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..models._svm import SupportVectorModel

_PENALTIES = ("C", "nu")  # the SVM parameters that change neither the kernel nor its matrix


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
