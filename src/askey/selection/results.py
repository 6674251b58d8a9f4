"""The outcomes of a search in the form of scikit-learn's `cv_results_`."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .engine import Outcome


def cv_results(
    candidates: list[dict[str, Any]],
    outcomes: list[list[Outcome]],
    metrics: list[str],
    parts: tuple[str, ...],
    error_score: float,
) -> dict[str, Any]:
    """`parts` are "test" and perhaps "train". A lone metric is called "score"."""
    results: dict[str, Any] = {}

    def summarise(name: str, values: np.ndarray) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(1), values.std(1)

    scoring = np.array([[0 if o.error else o.value.score_seconds for o in row] for row in outcomes])
    summarise("fit_time", np.array([[o.seconds for o in row] for row in outcomes]) - scoring)
    summarise("score_time", scoring)
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = candidates
    for metric in metrics:
        for part in parts:
            values = np.array(
                [[_score(o, part, metric, error_score) for o in row] for row in outcomes]
            )
            for split, column in enumerate(values.T):
                results[f"split{split}_{part}_{metric}"] = column
            summarise(f"{part}_{metric}", values)
            if part == "test":
                means = np.where(np.isnan(values.mean(1)), -np.inf, values.mean(1))
                results[f"rank_test_{metric}"] = rankdata(-means, "min").astype(np.int32)
    return results


def _score(outcome: Outcome, part: str, metric: str, error_score: float) -> float:
    value = error_score if outcome.error else getattr(outcome.value, part)
    return float(value[metric] if isinstance(value, dict) else value)


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> np.ma.MaskedArray:
    """Masked where a candidate lacks the parameter, and numeric if all its values are."""
    values = {at: params[name] for at, params in enumerate(candidates) if name in params}
    numeric = all(isinstance(value, Real) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(candidates), dtype)
    for at, value in values.items():
        column[at] = value
    return column
