"""The error that reading raises, and the way in which a file's text stands in a message."""

from collections.abc import Iterable


class TableError(ValueError):
    """A file that cannot be read as asked. The message is one line, written for the user."""


def quote(text: str) -> str:
    """Text from a file as it may stand in a message: short, on one line, no control codes."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def quote_some(texts: Iterable[str], shown: int = 8) -> str:
    """The first few texts, quoted, and a count of the rest."""
    texts = list(texts)
    rest = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(map(quote, texts[:shown])) + rest


def count(number: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
