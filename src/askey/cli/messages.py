"""What commands tell the user on standard error. Results go to standard output."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..tables import Dataset

_MOST_NOTES = 20


def say(message: object) -> None:
    """Write a message as one line."""
    typer.echo(" ".join(str(message).split()), err=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show a warning as one line, and end on bad input with one line and exit status 1."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            yield
        except (ValueError, MemoryError) as error:
            say(f"Error: {str(error) or 'out of memory'}")
            raise typer.Exit(1) from error


def describe(data: "Dataset") -> None:
    """Say what was understood of a file, and what was left out."""
    from ..tables.options import count, quote_some

    schema = data.schema
    n_rows, n_features = data.features.shape
    kinds = Counter(column.kind for column in schema.features)
    types = ", ".join(f"{kind}: {number:,}" for kind, number in kinds.items()) or "LIBSVM"
    say(f"Read {count(n_rows, 'row')} with {count(n_features, 'feature')} ({types}).")
    levels = schema.targets[0].levels
    classes = f" into {quote_some(levels)}" if levels else ""
    say(f"Target {quote_some(column.name for column in schema.targets)}: {schema.task}{classes}.")
    for note in data.notes[:_MOST_NOTES]:
        say(note)
    if len(data.notes) > _MOST_NOTES:
        say(f"And {count(len(data.notes) - _MOST_NOTES, 'more note')} like these.")
