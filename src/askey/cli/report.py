"""The report of a fit: one HTML page with its pictures inside it, no script and no link."""

import io
import warnings
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import __version__, plot
from ..persistence.atomic import replacing
from ..tables import Dataset
from ..tables.model import TableModel
from .held_out import HeldOut
from .messages import printable
from .summary import summary_lines

_MOST_ROWS, _MOST_CANDIDATES, _MOST_CLASSES, _MOST_TARGETS = 60, 12, 30, 4
_MOST_POINTS, _MOST_WEIGHTS = 1500, 20

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 58rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h2 {{ margin-top: 2rem; border-bottom: 1px solid #d5dae1 }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }}
th, td {{ padding: .2rem .6rem; text-align: left; border-bottom: 1px solid #e6e9ee }}
.counts td {{ text-align: right }}
.scroll, pre {{ overflow-x: auto }}
pre {{ background: #f4f6f8; padding: 1rem }}
svg {{ max-width: 100%; height: auto }}
.score {{ font-size: 1.3rem; font-weight: 600 }}
.warning {{ background: #fff4d6; padding: .5rem .8rem }}
footer {{ margin-top: 2rem; color: #667 }}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
<footer>Made by askey {version}</footer>
</body>
</html>
"""


def write_report(
    path: Path,
    file_name: str,
    model: TableModel,
    data: Dataset,
    held_out: HeldOut,
    understood: list[str],
    code: str,
) -> None:
    """`understood` is what was said of the file, and `code` rebuilds the model."""
    score, *details = summary_lines(model.summary)
    doubts = [line for line in understood if line.startswith("Warning:")]
    results = _confusion if data.schema.task == "classification" else _residuals
    body = [
        _tag("p", score, 'class="score"'),
        _list(details),
        *(_tag("p", line, 'class="warning"') for line in doubts),
        _tag("h2", "Data"),
        _list([line for line in understood if line not in doubts][:_MOST_ROWS]),
        _features(model),
        _tag("h2", "Held-out results"),
        _tag("p", "Each row was predicted by a model that was tuned and fitted without it."),
        results(data, held_out),
        _tag("h2", "Leaderboard"),
        _leaderboard(model.leaderboard_),
        _tag("h2", "Feature weights"),
        _tag("p", "How much the prediction changes with each column, over that column's spread."),
        _weights(model),
        _tag("h2", "Rebuild the model in Python"),
        f"<pre><code>{escape(code, quote=False)}</code></pre>",
    ]
    if model.estimator.time_budget is not None:
        body.append(_tag("p", "Under a time budget, the result depends on the machine's speed."))
    title = _text(f"askey: {file_name}")
    with replacing(path) as file:
        file.write(_PAGE.format(title=title, body="\n".join(body), version=__version__).encode())


def _text(value: Any) -> str:
    """All text from a file goes through here, or is drawn by Matplotlib, which escapes it too."""
    if not isinstance(value, float):
        return escape(printable(value))
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def _tag(name: str, value: Any, attributes: str = "") -> str:
    return f"<{name} {attributes}".rstrip() + f">{_text(value)}</{name}>"


def _list(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(_tag('li', line) for line in lines)}</ul>"


def _table(header: Iterable[Any], rows: Iterable[str], attributes: str = "") -> str:
    lines = ["".join(_tag("th", name) for name in header), *rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="scroll"><table {attributes}>{body}</table></div>'


def _frame(frame: pd.DataFrame, most: int) -> str:
    rows = frame.head(most).itertuples(index=False)
    table = _table(frame.columns, ("".join(_tag("td", cell) for cell in row) for row in rows))
    return table + (_tag("p", f"The first {most} of {len(frame):,}.") if len(frame) > most else "")


def _picture(draw: Callable[[Axes], Any], width: float, height: float) -> str:
    """An SVG whose text stays text, so that the browser's fonts show any script."""
    figure = Figure((width, height), layout="constrained")
    settings: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure.add_subplot())
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg := io.StringIO(), format="svg", metadata=metadata)
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def _features(model: TableModel) -> str:
    if not model.schema.features:
        return ""
    assert model.profile is not None
    rows = []
    for column, (low, high, blank) in zip(
        model.schema.features, model.profile.to_numpy(), strict=True
    ):
        if column.kind == "category":
            values = ", ".join(column.levels[:6]) + (", ..." if len(column.levels) > 6 else "")
        elif column.kind == "date":
            values = " to ".join(str(np.datetime64(int(day // 1), "D")) for day in (low, high))
        else:
            values = f"{low:g} to {high:g} {column.unit}"
        rows.append((column.name, column.kind, values, f"{blank:.1%}" if blank else ""))
    return _frame(pd.DataFrame(rows, columns=["Feature", "Type", "Values", "Missing"]), _MOST_ROWS)


def _confusion(data: Dataset, held_out: HeldOut) -> str:
    pairs = pd.DataFrame({"Actual": data.y[held_out.rows], "Predicted": held_out.predicted})
    labels = data.schema.targets[0].levels
    if len(labels) > _MOST_CLASSES:
        mistakes = pairs[pairs["Actual"] != pairs["Predicted"]].value_counts()
        return _frame(mistakes.reset_index(name="Rows mistaken"), _MOST_CLASSES)
    counts = pairs.value_counts().unstack(fill_value=0)
    counts = counts.reindex(index=labels, columns=labels, fill_value=0)
    rows = []
    for label, row in counts.iterrows():
        cells = [_tag("th", label)]
        for guess, number in row.items():
            colour = "31 119 180" if guess == label else "214 39 40"
            shade = f"rgb({colour} / {0.5 * np.sqrt(number / max(row.sum(), 1)):.2f})"
            cells.append(_tag("td", f"{number:,}", f'style="background: {shade}"'))
        rows.append(
            "".join(cells) + _tag("td", f"{row[label] / row.sum():.1%}" if row.any() else "")
        )
    header = ["Actual \\ predicted", *labels, "Right"]
    return _tag("h3", "Confusion matrix") + _table(header, rows, 'class="counts"')


def _residuals(data: Dataset, held_out: HeldOut) -> str:
    shown = np.random.default_rng(0).permutation(len(held_out.rows))[:_MOST_POINTS]
    predictions = held_out.predicted.reshape(len(held_out.rows), -1)[shown].T
    parts = []
    for name, predicted in zip(data.targets.columns[:_MOST_TARGETS], predictions, strict=False):
        actual = data.targets[name].to_numpy()[held_out.rows[shown]]
        parts.append(_tag("h3", f"Residuals of {name}"))
        parts.append(_scatter(predicted, actual, "actual", slope=1))
        parts.append(_scatter(predicted, actual - predicted, "actual - predicted", slope=0))
    return "\n".join(parts)


def _scatter(predicted: np.ndarray, values: np.ndarray, name: str, slope: int) -> str:
    def draw(ax: Axes) -> None:
        ends = np.array([predicted.min(), predicted.max()])
        ax.plot(predicted, values, ".", markersize=4, alpha=0.5)
        ax.plot(ends, slope * ends, color="0.3", linewidth=0.8)
        ax.set(xlabel="predicted", ylabel=name)

    return _picture(draw, 4.4, 3.2)


def _leaderboard(board: pd.DataFrame) -> str:
    board = board.iloc[np.argsort(-board["weight"].to_numpy(), kind="stable")]
    board = board.drop(columns=["loss", "error"]).loc[:, (board != "").any()]
    caution = (
        "Those with a weight make up the model. Selection scores come from the rows that chose "
        "among the candidates, so they flatter: quote the held-out score above."
    )
    return _tag("p", caution) + _frame(
        board.rename(columns=lambda c: c.replace("_", " ")), _MOST_CANDIDATES
    )


def _weights(model: TableModel) -> str:
    weights = model.feature_weights_.nlargest(_MOST_WEIGHTS)
    if model.schema.sparse_range:
        weights = weights.rename(lambda index: f"feature {index + model.schema.sparse_range[0]}")
    weights = weights.rename(printable)
    return _picture(lambda ax: plot.feature_weights(weights, ax=ax), 6.4, 0.7 + 0.22 * len(weights))
