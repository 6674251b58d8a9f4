"""What the commands that learn from a file share: reading it, and saying what was understood."""

from collections import Counter
from pathlib import Path
from typing import Any

from ..kernels.names import KERNEL_NAMES
from ..tables import Dataset, ReadOptions, read_training
from ..tables.wording import count, quote, quote_some
from .hints import hints
from .messages import say, say_notes
from .options import Columns, Reading, given


def kernel_names(options: list[str] | None) -> list[str]:
    """The names in repeated or comma-separated --kernel options, each of them checked."""
    names = [name.strip().lower() for option in options or () for name in option.split(",")]
    known = [name for name in KERNEL_NAMES if name != "precomputed"]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"--kernel takes {', '.join(known)}; not {quote_some(unknown)}")
    return list(dict.fromkeys(names))


def read(file: Path, reading: Reading, columns: Columns) -> Dataset:
    return read_training(file, ReadOptions(**given(reading)), **given(columns))


def describe(data: Dataset) -> list[str]:
    """Say what was understood of a file, what was left out and what looks suspect; return it."""
    schema, (n_rows, n_features) = data.schema, data.features.shape
    kinds: Counter[str] = Counter(column.kind for column in schema.features)
    types = ", ".join(f"{kind}: {number:,}" for kind, number in kinds.items()) or "LIBSVM"
    classes = f" into {quote_some(schema.targets[0].levels)}" if schema.targets[0].levels else ""
    lines = [
        f"Read {count(n_rows, 'row')} with {count(n_features, 'feature')} ({types}).",
        f"Target {quote_some(column.name for column in schema.targets)}: {schema.task}{classes}.",
    ]
    for kind, title in ("category", "Categories"), ("date", "Dates"):
        if kinds[kind]:
            lines.append(
                f"{title}: {quote_some(c.name for c in schema.features if c.kind == kind)}."
            )
    if data.groups is not None:
        groups = count(data.groups.nunique(), "group")
        lines.append(f"Column {quote(str(data.groups.name))} gives {groups}, each held out whole.")
    if data.times is not None:
        lines.append(f"Column {quote(str(data.times.name))} gives the time order of the splits.")
    warnings = [f"Warning: {hint}" for hint in hints(data)]
    say_notes(lines)
    say_notes(data.notes)
    for warning in warnings:
        say(warning)
    return lines + data.notes + warnings


def outline(data: Dataset) -> dict[str, Any]:
    """The first fields of a JSON result."""
    n_rows, n_features = data.features.shape
    return {"task": data.schema.task, "n_rows": n_rows, "n_features": n_features}
