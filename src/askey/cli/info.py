"""`askey info`."""

from pathlib import Path
from typing import Any

from ..tables.wording import count, quote, quote_some
from .applying import load_model
from .messages import print_result, printable
from .summary import blend_line, blend_of, summary_lines

_LISTED_FEATURES = 30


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
        lines.append(blend_line(result["blend"]))
    lines.append(f"Features: {result['n_features']:,}{' (LIBSVM)' if schema.sparse_range else ''}")
    for each in sorted(features, key=lambda each: -each.get("weight", 0))[:_LISTED_FEATURES]:
        weight = f", weight {each['weight']:.2f}" if "weight" in each else ""
        lines.append(f"  {quote(each['name'])}: {each['type']}{weight}")
    if len(features) > _LISTED_FEATURES:
        lines.append(f"  and {len(features) - _LISTED_FEATURES:,} more, which --json lists")
    print_result(result, lines, as_json)
