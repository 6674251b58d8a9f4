"""Pictures of fitted models, searches and kernels.

Each function draws on `ax` and returns it. Only without one does it ask pyplot for a figure.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .arrays import to_dense, to_host
from .inspection import KernelReport, inspect_kernel
from .kernels.validation import checked_count

__all__ = [
    "comparison",
    "decision_boundary",
    "feature_weights",
    "leave_one_out",
    "q_and_order",
    "spectrum",
]

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # names may hold $, _ or \
_LONGEST_NAME = 40  # characters; longer ones would squeeze the picture out of the figure
_MOST_LEGEND_CLASSES = 12


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """The regions that a fitted classifier predicts over two features, and the rows X.

    Rows are coloured by y, or else by their prediction, and those that are support vectors are
    ringed. `model` may be a Pipeline, a search or a `OneClassSVM`.
    """
    model, names = _chosen(model), getattr(X, "columns", None)
    if is_regressor(model):
        raise ValueError(f"A decision boundary needs a classifier, got {type(model).__name__}.")
    points = _dense(X)
    if points.shape[1] != 2:
        raise ValueError(f"A decision boundary needs 2 features, but X has {points.shape[1]}.")
    labels = np.ravel(to_host(model.predict(X) if y is None else y))
    if len(labels) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(labels)} labels.")
    count = checked_count("resolution", resolution, least=2)
    across, up = np.meshgrid(*(_padded_range(column, count) for column in points.T))
    grid: Any = np.column_stack([across.ravel(), up.ravel()])
    grid = grid if names is None else pd.DataFrame(grid, columns=names)
    predicted = np.reshape(to_host(model.predict(grid)), across.shape)
    classes = np.union1d(predicted, labels)

    ax, colors = _axes(ax), _class_colors(len(classes))
    tints = (0.8 + 0.2 * colors)[np.searchsorted(classes, predicted)]
    extent = (across.min(), across.max(), up.min(), up.max())
    ax.imshow(tints, origin="lower", extent=extent, aspect=ax.get_aspect())
    if len(getattr(model, "classes_", classes)) == 2 and hasattr(model, "decision_function"):
        scores = np.reshape(to_host(model.decision_function(grid)), across.shape)
        ax.contour(across, up, scores, levels=[0], colors="0.25", linewidths=0.8)

    x1, x2 = points.T
    size = float(np.clip(4000 / len(points), 2, 16))
    ax.scatter(x1, x2, size, colors[np.searchsorted(classes, labels)], lw=0, zorder=3)
    entries = [(_dot(color), label) for color, label in zip(colors, classes, strict=True)]
    entries = entries if len(entries) <= _MOST_LEGEND_CLASSES else []
    if (support := _is_support_vector(model, X)).any():
        rings = ax.scatter(
            x1[support], x2[support], 3 * size, fc="none", ec="0.1", lw=0.45, zorder=4
        )
        entries.append((rings, "support vector"))
    _legend(ax, entries)
    horizontal, vertical = ("feature 1", "feature 2") if names is None else map(_short, names)
    ax.set_xlabel(horizontal, **_PLAIN)
    ax.set_ylabel(vertical, **_PLAIN)
    return ax


def q_and_order(search: Any, *, metric: str = "score", ax: Axes | None = None) -> Axes:
    """A search's score against the kernel's q, with a line for each order.

    `search` is a fitted search or its `cv_results_`. Each point is the best over the other
    parameters, so it shows sensitivity and does not estimate accuracy.
    """
    if not isinstance(search, Mapping | pd.DataFrame):
        check_is_fitted(search, "cv_results_")
    results = getattr(search, "cv_results_", search)
    if f"mean_test_{metric}" not in results:
        scored = [name.removeprefix("mean_test_") for name in results if "mean_test_" in name]
        raise ValueError(f"metric must be one of {scored}, got {metric!r}.")
    table = pd.DataFrame(map(_by_last_name, results["params"]), columns=["q", "order"])
    table["score"] = np.asarray(results[f"mean_test_{metric}"])
    if table.dropna(subset=["q", "score"]).empty:
        raise ValueError("The search has no scores for any q: put kernel__q in its grid.")

    ax = _axes(ax)
    for order, rows in table.dropna(subset="q").groupby("order", dropna=False):
        label = "the estimator's order" if pd.isna(order) else f"order {order:g}"
        ax.plot(rows.groupby("q")["score"].max(), "o-", markersize=4, label=label)
    if table["order"].notna().any():
        ax.legend()
    ax.set_xlabel("q")
    ax.set_ylabel(f"best cross-validated {metric}", **_PLAIN)
    return ax


def leave_one_out(model: Any, *, ax: Axes | None = None) -> Axes:
    """The out-of-sample error at each penalty that a least-squares model tried, and its choice.

    That is leave-one-out for an exact fit, and K-fold for a fit on centres.
    """
    model = _last_step(_chosen(model))
    name = "lam" if hasattr(model, "lam_grid_") else "alpha"
    if len(getattr(model, f"{name}_grid_", ())) < 2:
        raise ValueError(
            "There is no curve to draw: fit a coefficient model with lam='auto', or a "
            "KernelRidgeCV with several alphas."
        )
    grid, scores, choice = (getattr(model, name + end) for end in ("_grid_", "_scores_", "_"))
    ax = _axes(ax)
    ax.loglog(grid, np.where(np.isfinite(scores), scores, np.nan), ".-")
    ax.axvline(choice, color="0.3", linestyle="--", label=f"chosen: {choice:.3g}")
    least = np.nanmin(scores)
    if least > 0 and ax.get_ylim()[1] > (top := 3 * max(1, least)):
        ax.set_ylim(least / 1.3, top)  # errors far above the variance would flatten the minimum
    ax.legend()
    ax.set(xlabel=name, ylabel="out-of-sample error / target's variance")
    return ax


def spectrum(kernel: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """The sizes of a kernel's eigenvalues on the rows X, in descending order, by their sign.

    `kernel` is anything that an estimator takes, or without X the result of `inspect_kernel`.
    Eigenvalues within rounding error of zero are left out.
    """
    if X is None and not isinstance(kernel, KernelReport):
        raise ValueError("A spectrum needs the rows X, or the result of inspect_kernel.")
    report = kernel if isinstance(kernel, KernelReport) else inspect_kernel(kernel, X)
    values = report.eigenvalues[np.argsort(-np.abs(report.eigenvalues))]
    sizes, ranks = np.abs(values), np.arange(1, len(values) + 1)
    rounding = len(values) * np.finfo(float).eps * sizes[0]
    if report.positive_definite:  # so whatever is negative is rounding, perhaps float32's
        rounding = max(rounding, -2 * report.min_eigenvalue)

    ax = _axes(ax)
    for sign, style, name in [(1, "C0o", "positive"), (-1, "C3v", "negative")]:
        if (shown := sign * values > rounding).any():
            ax.semilogy(ranks[shown], sizes[shown], style, ms=3, label=f"{shown.sum():,} {name}")
    if sizes[0] > 0:
        ax.legend()
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    part = "" if report.symmetric else " of the symmetric part"
    ax.set(xlabel=f"rank by size, of {report.n_rows:,}", ylabel=f"|eigenvalue|{part}")
    return ax


def comparison(result: Any, *, against: str | None = None, ax: Axes | None = None) -> Axes:
    """The scores from `compare` with their intervals, best first.

    `against` names a kernel, to show the paired differences from it instead. Those tell whether one
    kernel is better, which overlapping intervals of the scores do not.
    """
    table, interval = result.summary, f"{result.confidence:.0%} interval"
    if against is None:
        middle, low, high = (table[name] for name in ("score", "low", "high"))
        label = f"{result.metric} ({interval}; baseline {result.baseline:.3g})"
    else:
        table = result.differences(against).loc[table.index]
        middle, low, high = (table[f"difference{end}"] for end in ("", "_low", "_high"))
        label = f"{result.metric} minus that of {_short(against)} ({interval})"

    ax, rows = _axes(ax, rows=len(table)), np.arange(len(table))
    if against is not None:
        ax.axvline(0, color="0.6", linewidth=1, zorder=0)
    ax.hlines(rows, low, high)
    ax.plot(middle.to_numpy(), rows, "o")
    _name_rows(ax, [f"{name} (failed)" if pd.isna(at) else name for name, at in middle.items()])
    ax.set_xlabel(label, **_PLAIN)
    return ax


def feature_weights(model: Any, *, top: int | None = 20, ax: Axes | None = None) -> Axes:
    """The `top` largest feature weights as bars, or with None all of them.

    `model` is a fitted Auto estimator, or a Series or dict of weights by name.
    """
    if not isinstance(model, Mapping | pd.Series):
        model = _last_step(_chosen(model))
        if not hasattr(model, "feature_weights_"):
            raise ValueError(
                f"{type(model).__name__} has no feature_weights_: fit an Auto estimator."
            )
        model = model.feature_weights_
    weights = pd.Series(model, dtype=float).sort_values(ascending=False, kind="stable")
    shown = weights if top is None else weights.head(checked_count("top", top))
    ax = _axes(ax, rows=len(shown))
    ax.barh(np.arange(len(shown)), shown.to_numpy())
    _name_rows(ax, shown.index)
    part = f" (the largest {len(shown)} of {len(weights):,})" if len(shown) < len(weights) else ""
    ax.set_xlabel(f"feature weight{part}")
    return ax


def _axes(ax: Axes | None, rows: int | None = None) -> Axes:
    """`ax`, or a new figure's, which is tall enough for `rows` lines of text."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    size = None if rows is None else (6.4, min(1.2 + 0.25 * rows, 100))
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def _short(name: Any) -> str:
    text = " ".join(str(name).split())
    half = _LONGEST_NAME // 2  # both ends, since long names often differ only in the last word
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _name_rows(ax: Axes, names: Iterable[Any]) -> None:
    labels = [_short(name) for name in names]
    ax.set_yticks(np.arange(len(labels)), labels, **_PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def _legend(ax: Axes, entries: list[tuple[Any, Any]]) -> None:
    # The names go in afterwards, since a legend drops those that start with an underscore.
    if entries:
        legend = ax.legend([handle for handle, _ in entries], ["name"] * len(entries), loc="best")
        for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=_short(name), **_PLAIN)


def _dot(color: Any) -> Any:
    return Line2D([], [], color=color, marker="o", markersize=5, linestyle="")


def _class_colors(count: int) -> np.ndarray:
    palette = colormaps["tab10"] if count <= 10 else colormaps["turbo"].resampled(count)
    return palette(np.arange(count))[:, :3]


def _padded_range(column: np.ndarray, count: int) -> np.ndarray:
    padding = 0.07 * np.ptp(column) or 0.5
    return np.linspace(column.min() - padding, column.max() + padding, count)


def _dense(X: Any) -> np.ndarray:
    return to_dense(check_array(to_host(X), accept_sparse=True, dtype=float, input_name="X"))


def _chosen(model: Any) -> Any:
    """A fitted model, or the one that a fitted search chose."""
    check_is_fitted(model)
    return getattr(model, "best_estimator_", model)


def _last_step(model: Any) -> Any:
    return _last_step(_chosen(model[-1])) if isinstance(model, Pipeline) else model


def _is_support_vector(model: Any, X: Any) -> np.ndarray:
    """By value, since X need not be the training rows."""
    if isinstance(model, Pipeline):
        transformed = model[:-1].transform(X) if len(model) > 1 else X
        return _is_support_vector(_chosen(model[-1]), transformed)
    if not hasattr(model, "support_vectors_"):
        return np.zeros(np.shape(X)[0], dtype=bool)
    rows = _dense(X)
    gaps, _ = KDTree(_dense(model.support_vectors_)).query(rows)
    return gaps <= 1e-6 * np.ptp(rows, axis=0).min()  # a transform repeats only up to rounding


def _by_last_name(params: dict[str, Any]) -> dict[str, Any]:
    """A candidate's parameters without their prefixes, those of its kernel objects included."""
    nested: dict[str, Any] = {}
    for value in params.values():
        nested |= value.get_params() if hasattr(value, "get_params") else {}
    return {name.split("__")[-1]: value for name, value in [*nested.items(), *params.items()]}
