"""The result of `askey fit`, which `askey info` and the report repeat."""

from typing import Any

from .measures import score_lines
from .messages import printable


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
        blend_line(summary["blend"]),
    ]


def blend_line(blend: list[dict[str, Any]]) -> str:
    members = (f"{each['weight']:.0%} {each['kernel']} {each['model']}" for each in blend)
    return printable(f"Model: {', '.join(members)}")
