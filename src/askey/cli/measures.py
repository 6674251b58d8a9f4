"""Accuracy or R2 with a 95% interval, by a jackknife over units whose errors are unrelated."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..tables import Schema

_UPPER_TAIL = 0.975


def measure(
    schema: Schema, actual: np.ndarray, predicted: np.ndarray, units: Any = None
) -> dict[str, Any]:
    """The score, its interval and the finer figures, NaN where there are too few rows for one.

    Rows that share a value of `units` may have related errors. By default none do.
    """
    units = np.arange(len(actual)) if units is None else pd.factorize(units)[0]
    with np.errstate(all="ignore"):
        if schema.task == "classification":
            return _accuracy(actual, actual == predicted, units)
        shape = (len(actual), len(schema.targets))
        names = [column.name for column in schema.targets]
        return _r2(actual.reshape(shape), predicted.reshape(shape), units, names)


def _accuracy(actual: np.ndarray, is_right: np.ndarray, units: np.ndarray) -> dict[str, Any]:
    """Wilson's interval, on as many independent rows as would vary as much as these units do."""
    p, rows = is_right.mean(), float(len(actual))
    z = ndtri(_UPPER_TAIL)
    if units.max() + 1 < rows:
        margin = _margin(_less_each(is_right, units) / _less_each(np.ones(len(units)), units))
        rows = units.max() + 1 if not margin > 0 else min(rows, p * (1 - p) * (z / margin) ** 2)
    centre = (p + z**2 / (2 * rows)) / (1 + z**2 / rows)
    half = z * np.sqrt(p * (1 - p) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
    return {
        "metric": "accuracy",
        "score": float(p),
        "low": float(np.clip(centre - half, 0, p)),
        "high": float(np.clip(centre + half, p, 1)),
        "balanced_accuracy": float(pd.Series(is_right).groupby(actual).mean().mean()),
    }


def _r2(
    actual: np.ndarray, predicted: np.ndarray, units: np.ndarray, names: list[str]
) -> dict[str, Any]:
    """The mean over the targets. The interval is symmetric in log(1 - R2), which is less skewed."""
    rows, shares, errors = _less_each(np.ones(len(units)), units), [], {}
    for name, y, residuals in zip(names, actual.T, (actual - predicted).T, strict=True):
        y, squares = y - y.mean(), residuals**2
        spreads = _less_each(y**2, units) - _less_each(y, units) ** 2 / rows
        shares.append(_less_each(squares, units) / spreads)
        errors[name] = {
            "r2": float(1 - squares.sum() / (y @ y)) if np.ptp(y) else np.nan,
            "rmse": float(np.sqrt(squares.mean())),
            "mae": float(np.abs(residuals).mean()),
        }
    score = float(np.mean([each["r2"] for each in errors.values()]))
    factor = np.exp(_margin(np.log(np.mean(shares, axis=0))))
    low, high = float(1 - (1 - score) * factor), float(1 - (1 - score) / factor)
    return {"metric": "R2", "score": score, "low": low, "high": high, "errors": errors}


def _less_each(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The sum of the values without each unit in turn."""
    return values.sum() - np.bincount(units, values)


def _margin(estimates: np.ndarray) -> float:
    """Half the width of the interval, from the estimates that each leave a unit out."""
    others = len(estimates) - 1
    return float(stdtrit(others, _UPPER_TAIL) * np.sqrt(others * estimates.var()))


def score_lines(result: dict[str, Any], title: str) -> list[str]:
    """`measure`'s result in words. `title` comes before the metric's name."""
    line = f"{title} {result['metric']}: {result['score']:.4f}"
    if np.isnan(result["score"]):
        line = f"{title} {result['metric']}: undefined, as the true values do not vary"
    elif np.isfinite(result["low"]):
        line += f" (95% interval {result['low']:.4f} to {result['high']:.4f})"
    if "errors" not in result:
        return [line, f"Balanced accuracy: {result['balanced_accuracy']:.4f}"]
    errors = result["errors"].items()
    return [line, *(f"Error in {k!r}: RMSE {e['rmse']:.5g}, MAE {e['mae']:.5g}" for k, e in errors)]
