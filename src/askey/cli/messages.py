"""What commands tell the user. Results go to standard output, and all else to standard error."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import isfinite
from typing import Any

import typer

_MOST_NOTES = 20


def printable(text: object) -> str:
    """On one line, with control codes spelled out, so that a file's text cannot work a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(str(text).split()))


def say(message: object) -> None:
    with suppress(BrokenPipeError):  # the work goes on, though nobody reads of it
        typer.echo(printable(message), err=True)


def say_notes(notes: list[str]) -> None:
    for note in notes[:_MOST_NOTES]:
        say(note)
    if len(notes) > _MOST_NOTES:
        say(f"And {len(notes) - _MOST_NOTES:,} more like these.")


def print_result(result: dict[str, Any], lines: Iterable[str], as_json: bool) -> None:
    """`lines` are the result in words, and already printable."""
    text = json.dumps(_finite(result)) if as_json else "\n".join(lines)
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not isfinite(value) else value


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show each warning once, as one line, and end on bad input with one line and exit status 1."""
    shown = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:  # as under `| head`, which Typer ends quietly
            raise
        except (ValueError, OSError, MemoryError) as error:
            cause = str(error) or "out of memory"
            if isinstance(error, OSError) and error.filename:
                cause = f"{str(error.filename)!r}: {error.strerror}"
            say(f"Error: {cause}")
            raise typer.Exit(1) from error


@contextmanager
def progress(steps: int | None, wanted: bool = True) -> Iterator[Callable[[int, str], None]]:
    """A function of the steps done and the present one's name, which only a terminal shows."""
    if not wanted or not sys.stderr.isatty():
        yield lambda done, doing: None
        return
    from rich import progress as rich
    from rich.console import Console
    from rich.table import Column

    one_line = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    text = rich.TextColumn("{task.description}", markup=False, table_column=one_line)
    with rich.Progress(
        rich.SpinnerColumn(),
        rich.BarColumn(12),
        rich.TimeElapsedColumn(),
        text,
        console=Console(stderr=True),
        refresh_per_second=5,
        transient=True,
        redirect_stdout=False,
        expand=True,
    ) as bar:
        task = bar.add_task("", total=steps)
        yield lambda done, doing: bar.update(task, completed=done, description=printable(doing))
