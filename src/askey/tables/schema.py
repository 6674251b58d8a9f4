"""What was understood of a training file, for a model file to carry."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Column:
    """How a column is read: a number less its `unit`, a date, or one of the `levels`.

    `has_words` says that many of its training cells held no number or date, as "<0.5" does not.
    """

    name: str
    kind: Kind
    unit: str = ""
    day_first: bool | None = None
    levels: tuple[str, ...] = ()
    has_words: bool = False


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on.

    `layout` names every column of the training file in order, dropped ones too, so that a file
    without a header can be matched. A LIBSVM file has no `features`: `sparse_range` holds its
    first feature index and one past its last. `from_file` is False for an estimator that was
    fitted in Python, which knows neither a file's format nor its targets' names.
    """

    task: str
    features: tuple[Column, ...]
    targets: tuple[Column, ...]
    layout: tuple[str, ...]
    has_header: bool
    sparse_range: tuple[int, ...] = ()
    from_file: bool = True
