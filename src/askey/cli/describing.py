"""A model in words: the result of `askey fit`, and `askey info`."""

from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..persistence import load
from ..tables.model import TableModel
from ..tables.options import count, quote, quote_some
from .messages import print_result, printable
from .scores import score_lines

_LISTED_FEATURES = 30


def load_model(path: Path) -> TableModel:
    """A model from `askey fit`, or a fitted estimator from `askey.save`, ready to read files."""
    model = load(path)
    if isinstance(model, TableModel):
        return model
    try:
        check_is_fitted(model)
        if hasattr(model, "predict"):
            return TableModel.around(model)
    except (NotFittedError, TypeError):
        pass
    raise ValueError(f"{str(path)!r} holds a {type(model).__name__} that is not fitted to predict")


def blend_of(estimator: Any) -> list[dict[str, Any]]:
    """The candidates that an Auto estimator uses, the heaviest first."""
    used = estimator.leaderboard_.query("weight > 0").sort_values("weight", ascending=False)
    return used[["kernel", "model", "parameters", "weight"]].to_dict("records")


def summary_lines(summary: dict[str, Any]) -> list[str]:
    """The result of `askey fit`."""
    first, *details = score_lines(summary, "Held-out")
    trivial = "the commonest class" if summary["task"] == "classification" else "the mean"
    return [
        first,
        f"Baseline {summary['metric']}: {summary['baseline']:.4f} (always {trivial})",
        *details,
        f"Held out: {summary['validation']}",
        _blend_line(summary["blend"]),
    ]


def _blend_line(blend: list[dict[str, Any]]) -> str:
    members = (f"{each['weight']:.0%} {each['kernel']} {each['model']}" for each in blend)
    return printable(f"Model: {', '.join(members)}")


def run_info(path: Path, as_json: bool) -> None:
    model = load_model(path)
    schema, estimator = model.schema, model.estimator
    features: list[dict[str, Any]] = [
        {"name": column.name, "type": column.kind} for column in schema.features
    ]
    if hasattr(estimator, "feature_weights_") and features:
        for feature, weight in zip(features, estimator.feature_weights_, strict=True):
            feature["weight"] = weight
    result: dict[str, Any] = {
        "estimator": printable(repr(estimator)),
        "task": schema.task,
        "n_features": estimator.n_features_in_,
        "classes": list(schema.targets[0].levels),
        "features": features,
    }
    lines = [result["estimator"], f"Task: {schema.task}"]
    if result["classes"]:
        lines[-1] += f" into {quote_some(result['classes'])}"
    if model.summary:
        result |= model.summary
        targets = quote_some(result["targets"])
        lines.append(f"Trained on {count(result['n_rows'], 'row')} to predict {targets}")
        lines += summary_lines(model.summary)
    elif hasattr(estimator, "leaderboard_"):
        result["blend"] = blend_of(estimator)
        lines.append(_blend_line(result["blend"]))
    lines.append(f"Features: {result['n_features']:,}{' (LIBSVM)' if schema.sparse_range else ''}")
    for each in sorted(features, key=lambda each: -each.get("weight", 0))[:_LISTED_FEATURES]:
        weight = f", weight {each['weight']:.2f}" if "weight" in each else ""
        lines.append(f"  {quote(each['name'])}: {each['type']}{weight}")
    if len(features) > _LISTED_FEATURES:
        lines.append(f"  and {len(features) - _LISTED_FEATURES:,} more, which --json lists")
    print_result(result, lines, as_json)
